"""D3PU's Table 1: the distance to truth before and after unfolding, for matched jets.

python benchmarks/table1.py samples [--paper-steps N]
"""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from common import (
    SEEDS,
    distance,
    floor,
    header,
    parser,
    read,
    row,
    selected,
    spread,
    trained,
    unfold,
    universal,
)

from unsmear.physics.kinematics import cartesian, squared_mass
from unsmear.physics.ragged import Array, Ragged
from unsmear.unfold.data import Simulated
from unsmear.unfold.recipes import BATCH_JETS

# Each test sample, with the training sample of its dedicated model.
TESTS = {
    "graviton": None,
    "mixture.txt": "ttbar",
    "ttbar": "ttbar",
    "leptoquark": "leptoquark",
    "wjets": "wjets",
}
DIRECTIONS = np.random.default_rng(0).normal(size=(4, 16))
DIRECTIONS /= np.linalg.norm(DIRECTIONS, axis=0)
PAPER_JETS = 2500  # its sampler is too slow for more
AXES = ("px", "py", "pz", "energy")


def four_vectors(jets: Ragged) -> Array:
    sampled = [jets[axis] for axis in AXES] if "energy" in jets.columns else cartesian(jets)
    return np.column_stack(sampled) @ DIRECTIONS


METRICS: dict[str, Callable[[Ragged], Array]] = {"pT": lambda jets: jets.pt, "sliced": four_vectors}


def scores(
    sample: Simulated, metric: str, levels: list[Ragged]
) -> tuple[float, float, list[float]]:
    """The floor, the detector's distance, and that of each level."""
    values, weight = METRICS[metric], sample.observed.weight
    truth = selected(sample.partners(), sample.matched)
    chosen = (selected(jets, sample.matched) for jets in (sample.observed.jets, *levels))
    true = values(truth), weight[truth.event]
    detector, *others = (distance(values(jets), weight[jets.event], *true) for jets in chosen)
    return floor(values(truth), truth.event, weight), detector, others


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--paper-steps", type=int, help="train the paper's recipe this long")
    args = arguments.parse_args()
    folder = args.samples
    if args.paper_steps:
        return paper(folder, args.paper_steps)
    models = [universal(folder, seed) for seed in SEEDS]
    header(
        "Sample",
        "Matched jets",
        "W1 [GeV]",
        "Floor",
        "Detector",
        "Default",
        "Factor",
        "Over floor",
        "Dedicated",
    )
    for name, like in TESTS.items():
        sample = read(folder / "test" / name)
        own = (
            [trained(folder, f"dedicated-{like}", [folder / "train" / like], dedicated=True)]
            if like
            else []
        )
        levels = [unfold(model, sample.observed, seed) for seed, model in enumerate(models + own)]
        for metric in METRICS:
            lowest, detector, found = scores(sample, metric, levels)
            default, dedicated = found[: len(SEEDS)], found[len(SEEDS) :] or ["-"]
            factor, over = f"{detector / np.mean(default):.0f}", float(np.mean(default) / lowest)
            label, n = name.removesuffix(".txt"), f"{sample.matched.sum():,}"
            row(label, n, metric, lowest, detector, spread(default), factor, over, *dedicated)


def paper(folder: Path, steps: int) -> None:
    training = sorted((folder / "train").iterdir())
    model = trained(folder, f"paper-{steps}", training, recipe="paper", steps=steps)
    print(f"{steps * BATCH_JETS / (5000 * 1.8e6):.2%} of the paper's training")
    header("Sample", "W1 [GeV]", "Floor", "Detector", "Paper's recipe", "Default", "Negative m²")
    for name in TESTS:
        whole = read(folder / "test" / name)
        share = PAPER_JETS / whole.observed.jets.size
        part = whole.take(np.flatnonzero(np.random.default_rng(0).random(len(whole)) < share))
        levels = [
            unfold(m, part.observed, whole=whole.observed) for m in (model, universal(folder, 0))
        ]
        negative = np.mean(squared_mass(*(levels[0][axis] for axis in AXES)) < 0)
        for metric in METRICS:
            lowest, detector, found = scores(part, metric, levels)
            row(name.removesuffix(".txt"), metric, lowest, detector, *found, f"{negative:.0%}")


if __name__ == "__main__":
    main()
