"""Generate the samples of campaign.toml. Run it again to go on after an interruption.

python generation/campaign.py samples [--only train] [--part 0/4]
"""

import argparse
import tomllib
from pathlib import Path

import unsmear

CAMPAIGN = tomllib.loads(Path(__file__).with_suffix(".toml").read_text())


def files(folder: Path, split: str, name: str) -> list[Path]:
    return [folder / split / name / f"{i:02}.root" for i in range(CAMPAIGN[split][name]["files"])]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", choices=["train", "test"])
    parser.add_argument("--part", default="0/1", help="I/N: make every Nth file, for batch job I")
    parser.add_argument("--workers", type=int)
    args = parser.parse_args()
    part, n_parts = map(int, args.part.split("/"))
    jobs = [
        (i, path, sample)
        for split in ([args.only] if args.only else ["train", "test"])
        for name, sample in CAMPAIGN[split].items()
        for i, path in enumerate(files(args.folder, split, name))
    ]
    for i, path, sample in jobs[part::n_parts]:
        if not path.exists():  # outputs are atomic, so a file that exists is complete
            options = {"seed": sample["seed"] + i, "set": sample.get("set", [])}
            made = unsmear.generate(
                sample["process"], sample["events"], path, workers=args.workers, **options
            )
            print(made, flush=True)
    mixture = [
        str(path.relative_to(args.folder / "test"))
        for name, n_files in CAMPAIGN["mixture"].items()
        for path in files(args.folder, "test", name)[:n_files]
    ]
    (args.folder / "test").mkdir(parents=True, exist_ok=True)
    (args.folder / "test" / "mixture.txt").write_text("\n".join(mixture) + "\n")


if __name__ == "__main__":
    main()
