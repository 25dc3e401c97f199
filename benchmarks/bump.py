"""A bump that no training sample has: 5% of the fiducial jets, as wide as the resolution.

python benchmarks/bump.py samples
"""

from dataclasses import replace

import numpy as np
from common import SEEDS, header, parser, read, row, selected, spread, unfold, universal
from scipy.stats import gaussian_kde, norm

from unsmear.physics.ragged import Array, Ragged
from unsmear.unfold.data import Simulated


def with_bump(sample: Simulated, centre: float) -> tuple[Array, float]:
    """Event weights that add the bump, and its width in GeV.

    An event's other jets gain weight too, which only raises the smooth part of the spectrum.
    """
    truth = selected(sample.partners(), sample.matched)
    near = sample.matched & (np.abs(sample.partners().pt / centre - 1) < 0.05)
    response = (sample.observed.jets.pt / sample.partners().pt)[near]
    width = centre * response.std() / response.mean()
    grid = np.linspace(30, 3 * centre, 200)
    density = np.interp(truth.pt, grid, gaussian_kde(truth.pt[:30_000], 3 / truth.pt.std())(grid))
    extra = truth.sum(0.05 / 0.95 * norm.pdf(truth.pt, centre, width) / density)
    return sample.observed.weight * (1 + extra), float(width)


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
        weight, width = with_bump(sample, centre)
        # The bump's own jets, without the smooth rise that their neighbours bring.
        excess = 0.05 / 0.95 * smooth[truth.event].sum() * (2 * norm.cdf(1) - 1)
        columns = []
        for weights, injected in ((weight, 100), (smooth, 0)):
            data = replace(sample.observed, weight=weights)
            levels = [selected(unfold(m, data, s), sample.matched) for s, m in enumerate(models)]
            true, *found = (inside(jets, weights, centre, width) for jets in (truth, *levels))
            columns.append(spread((injected + 100 * (n - true) / excess for n in found), 0))
        row(centre, f"{width:.1f}", *columns)


if __name__ == "__main__":
    main()
