"""Leave out each of four Delphes processes in turn: unsmear, OmniFold and iterative Bayes.

python benchmarks/peers.py samples DELPHES_FOLDER ~/omnifold/bin/python
"""

import subprocess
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
)

from unsmear.physics.observables import is_fiducial
from unsmear.physics.ragged import Array, Ragged
from unsmear.unfold.binned import iterative_bayes
from unsmear.unfold.data import Simulated

PROCESSES = ("ttbar", "wjets", "dijet", "leptoquark")


def pairs(sample: Simulated) -> tuple[Ragged, Ragged]:
    return sample.observed.jets.where(sample.matched), sample.partners().where(sample.matched)


def omnifold(simulation: Simulated, data: Simulated, python: Path, stem: Path, seed: int) -> Array:
    """A weight for each matched jet of the simulation."""
    inputs, output = stem.with_suffix(".npz"), stem.with_name(f"{stem.name}-{seed}.npy")
    if not output.exists():
        levels = zip(("reco", "truth", "data"), (*pairs(simulation), pairs(data)[0]), strict=True)
        stem.parent.mkdir(parents=True, exist_ok=True)
        np.savez(inputs, **{k: np.c_[np.log(j.pt), j.eta, np.log1p(j.mass)] for k, j in levels})
        script = Path(__file__).with_name("omnifold_peer.py")
        subprocess.run([python, script, inputs, str(seed), output], check=True, capture_output=True)
    return np.load(output)


def bayes(simulation: Simulated, data: Simulated, name: str) -> list[Array]:
    """Weights for the simulation's matched jets from 60 bins and 4 iterations, for two binnings.

    Keeping the simulated shape within each bin spares the result the error of the binning itself.
    """
    reco, truth = pairs(simulation)
    values, results = selected(truth)[name], []
    even = np.sinh(np.linspace(np.arcsinh(values.min()), np.arcsinh(values.max()), 61))
    for edges in (even, np.quantile(values, np.linspace(0, 1, 61))):
        rows, columns, observed = (
            np.where(is_fiducial(jets), np.searchsorted(edges[1:-1], jets[name]), 60)
            for jets in (reco, truth, pairs(data)[0])
        )
        counts = np.bincount(rows * 61 + columns, minlength=61**2).reshape(61, 61) * 1.0
        unfolded = iterative_bayes(np.bincount(observed, minlength=61)[:60], counts)
        results.append(np.append(unfolded / np.maximum(counts.sum(0)[:60], 1), 0)[columns])
    return results


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("delphes", type=Path, help="the folder of cms_ttbar.root and the others")
    arguments.add_argument("python", type=Path, help="a Python that has omnifold")
    args = arguments.parse_args()
    files = {process: args.delphes / f"cms_{process}.root" for process in PROCESSES}
    header(
        "Left out",
        "W1 [GeV]",
        "Floor",
        "Detector",
        "OmniFold",
        "Iterative Bayes",
        "unsmear",
        "Over the better peer",
    )
    ratios: dict[str, list[float]] = {"pt": [], "mass": []}
    for process, file in files.items():
        others = [path for path in files.values() if path != file]
        simulation, data = read(others), read(file)
        stem = args.samples / "omnifold" / process
        peer = [omnifold(simulation, data, args.python, stem, seed) for seed in SEEDS]
        models = [
            trained(args.samples, f"no-{process}-{seed}", others, seed=seed) for seed in SEEDS
        ]
        ours = [selected(unfold(m, data.observed, s), data.matched) for s, m in enumerate(models)]
        detector, truth = map(selected, pairs(data))
        prior = pairs(simulation)[1]
        for name in ratios:

            def score(
                jets: Ragged,
                weight: Array | None = None,
                truth: Array = truth[name],
                name: str = name,
            ) -> float:
                return distance(
                    jets[name], is_fiducial(jets) * (1 if weight is None else weight), truth, None
                )

            theirs = [score(prior, weight) for weight in peer]
            binned = min(score(prior, weight) for weight in bayes(simulation, data, name))
            mine = [score(jets) for jets in ours]
            ratios[name].append(np.mean(mine) / min(np.mean(theirs), binned))
            lowest = floor(truth[name], truth.event, data.observed.weight)
            row(
                process,
                name,
                lowest,
                score(detector),
                spread(theirs),
                binned,
                spread(mine),
                ratios[name][-1],
            )
    for name, values in ratios.items():
        print(f"Geometric mean over the better peer, {name}: {np.exp(np.log(values).mean()):.2f}")


if __name__ == "__main__":
    main()
