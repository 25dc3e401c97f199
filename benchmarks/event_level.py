"""Event observables after unfolding, and whether MET can mislead a model trained on dijets.

python benchmarks/event_level.py samples DELPHES_FOLDER
"""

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
from peers import PROCESSES

from unsmear.learn.loop import seeded
from unsmear.learn.model_file import read_model
from unsmear.physics.kinematics import cartesian, collider
from unsmear.physics.observables import hadronic_recoil
from unsmear.physics.ragged import Array, Ragged
from unsmear.unfold.data import Simulated
from unsmear.unfold.model import Unfolder
from unsmear.unfold.training import train
from unsmear.workflows.running.models import save_model


def observables(jets: Ragged) -> dict[str, tuple[Array, Array]]:
    """Values with their events. The dijet mass needs two jets."""
    everyone, ordered = np.arange(len(jets)), jets.by_falling_pt()
    leading = ordered.where(ordered.position < 2)
    mass = collider(*map(leading.sum, cartesian(leading)))["mass"]
    return {
        "recoil": (hadronic_recoil(jets), everyone),
        "HT": (jets.sum(jets.pt), everyone),
        "dijet mass": (mass[jets.counts > 1], everyone[jets.counts > 1]),
        "jet pT": (jets.pt, jets.event),
    }


def compare(sample: Simulated, levels: list[Ragged], matched: bool) -> dict[str, list[float]]:
    """For each observable: the floor, the detector's distance, and that of each level."""
    keep, weight = sample.matched if matched else True, sample.observed.weight
    truth = observables(selected(sample.partners() if matched else sample.truth, keep))
    others = [observables(selected(jets, keep)) for jets in (sample.observed.jets, *levels)]
    return {
        name: [floor(values, event, weight)]
        + [distance(o[name][0], weight[o[name][1]], values, weight[event]) for o in others]
        for name, (values, event) in truth.items()
    }


def split(sample: Simulated) -> tuple[Simulated, Simulated]:
    """Even events to train on, and odd ones to test."""
    return sample.take(np.arange(0, len(sample), 2)), sample.take(np.arange(1, len(sample), 2))


def trained_on(samples: list[Simulated], folder: Path, seed: int) -> Unfolder:
    path = folder / "models" / f"delphes-halves-{seed}.safetensors"
    if not path.exists():
        with seeded(seed):
            model = Unfolder("default", dedicated=False, uses_met=True)
        train(samples, model, model.recipe.steps(sum(s.matched.sum() for s in samples)), seed)
        save_model(path, model.state_dict(), {"kind": "unfold", **model.settings})
    return Unfolder.load(read_model(path))


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("delphes", type=Path, help="the folder of cms_ttbar.root and the others")
    args = arguments.parse_args()
    folder = args.samples
    header(
        "Sample",
        "W1 [GeV]",
        "Floor",
        "Detector",
        "Unfolded",
        "Detector, all jets",
        "Unfolded, all jets",
    )
    halves = {name: split(read(args.delphes / f"cms_{name}.root")) for name in PROCESSES}
    first = [half for half, _ in halves.values()]
    on_halves, cases = [trained_on(first, folder, seed) for seed in SEEDS], {}
    for process in ("dijet", "ttbar"):
        models = [universal(folder, seed) for seed in SEEDS]
        cases[f"atlas-jets {process}"] = read(folder / "test" / process), models
    for process in ("dijet", "ttbar"):
        cases[f"Delphes {process}"] = halves[process][1], on_halves
    for label, (sample, models) in cases.items():
        levels = [unfold(model, sample.observed, seed) for seed, model in enumerate(models)]
        matched, everything = compare(sample, levels, True), compare(sample, levels, False)
        for name in ("recoil", "HT", "dijet mass"):
            (lowest, detector, *found), (_, raw, *unmatched) = matched[name], everything[name]
            row(label, name, lowest, detector, spread(found), raw, spread(unmatched))

    print()
    header("Gravitons, dijet-trained", "Floor", "Detector", "With MET", "Without MET")
    sample, dijets = read(folder / "test" / "graviton"), sorted((folder / "train").glob("dijet*"))
    models = [trained(folder, f"dijets-{seed}", dijets, seed=seed, steps=2000) for seed in SEEDS]
    data = (sample.observed, sample.observed.without_met())
    levels = [unfold(model, d, seed) for d in data for seed, model in enumerate(models)]
    for name, (lowest, detector, *found) in compare(sample, levels, True).items():
        row(name, lowest, detector, spread(found[: len(SEEDS)]), spread(found[len(SEEDS) :]))


if __name__ == "__main__":
    main()
