"""A bump that no training sample has: 5% of the jets above 30 GeV, as wide as the resolution.

python benchmarks/bump.py samples
"""

from dataclasses import replace

import numpy as np
from common import SEEDS, header, parser, read, row, selected, spread, unfold, universal
from scipy.ndimage import gaussian_filter1d
from scipy.stats import norm

from unsmear.physics.ragged import Array, Ragged
from unsmear.unfold.data import Simulated


def bump(sample: Simulated, centre: float) -> tuple[Ragged, float]:
    """The truth jets, each with the `extra` weight that makes the bump, and its width in GeV."""
    truth, partners = sample.truth, sample.partners()
    near = sample.matched & (np.abs(partners.pt / centre - 1) < 0.05)
    response = (sample.observed.jets.pt / partners.pt)[near]
    width = centre * response.std() / response.mean()
    counts, edges = np.histogram(truth.pt, np.arange(10, 3 * centre, 0.5))
    density = np.interp(truth.pt, edges[1:] - 0.25, gaussian_filter1d(counts / 0.5, 6))
    n_bump = 0.05 / 0.95 * np.sum(truth.pt > 30)
    return truth.replace(extra=n_bump * norm.pdf(truth.pt, centre, width) / density), float(width)


def inside(jets: Ragged, weight: Array, centre: float, width: float) -> float:
    return float(weight[jets.event] @ (np.abs(jets.pt - centre) < width))


def main() -> None:
    folder = parser(__doc__).parse_args().samples
    models, sample = [universal(folder, seed) for seed in SEEDS], read(folder / "test" / "ttbar")
    truth, smooth = selected(sample.partners(), sample.matched), sample.observed.weight
    header(
        "Centre [GeV]", "Width [GeV]", "Recovered excess [%]", "Excess where there is no bump [%]"
    )
    for centre in (60, 100):
        jets, width = bump(sample, centre)
        weight = smooth * (1 + jets.sum(jets["extra"]))
        # The bump's own jets count, not the smooth rise that the rest of their events brings.
        jets = selected(jets)
        excess = jets["extra"] @ (np.abs(jets.pt - centre) < width)
        columns = []
        for weights, injected in ((weight, 100), (smooth, 0)):
            data = replace(sample.observed, weight=weights)
            levels = [selected(unfold(m, data, s), sample.matched) for s, m in enumerate(models)]
            true, *found = (inside(jets, weights, centre, width) for jets in (truth, *levels))
            columns.append(spread((injected + 100 * (n - true) / excess for n in found), 0))
        row(centre, f"{width:.1f}", *columns)


if __name__ == "__main__":
    main()
