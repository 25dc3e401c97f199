"""Generate the samples of campaign.toml. Run it again to go on after an interruption.

python generation/campaign.py samples [--only train test] [--part 0/4]
"""

import argparse
import tomllib
from collections.abc import Sequence
from pathlib import Path

import unsmear

HERE = Path(__file__).parent
CAMPAIGN = tomllib.loads((HERE / "campaign.toml").read_text())
MIXTURE = CAMPAIGN.pop("mixture")


def files(folder: Path, group: str, name: str) -> list[Path]:
    n = CAMPAIGN[group][name].get("files", 1)
    return [folder / group / name / f"{i:02}.root" for i in range(n)]


def produce(folder: Path, groups: Sequence[str], part: str = "0/1", **options: object) -> None:
    """Make the files of these groups that are missing. Outputs are atomic, so none is partial."""
    jobs = [
        (i, path, sample)
        for group in groups
        for name, sample in CAMPAIGN[group].items()
        for i, path in enumerate(files(folder, group, name))
    ]
    first, stride = map(int, part.split("/"))
    for i, path, sample in jobs[first::stride]:
        if not path.exists():
            settings = {key: value for key, value in sample.items() if key != "files"}
            settings["seed"] += i
            if settings.get("detector", "").endswith(".toml"):
                settings["detector"] = HERE / settings["detector"]
            print(unsmear.generate(output=path, **settings, **options), flush=True)
    if "test" in groups:
        mixture = [
            f"{path.relative_to(folder / 'test')}\n"
            for name, n_files in MIXTURE.items()
            for path in files(folder, "test", name)[:n_files]
        ]
        (folder / "test").mkdir(parents=True, exist_ok=True)
        (folder / "test" / "mixture.txt").write_text("".join(mixture))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", nargs="+", choices=list(CAMPAIGN), default=list(CAMPAIGN))
    parser.add_argument("--part", default="0/1", help="I/N: make every Nth file, for batch job I")
    parser.add_argument("--workers", type=int)
    args = parser.parse_args()
    produce(args.folder, args.only, args.part, workers=args.workers)
