"""What judges a pileup method beyond its spectra: resolutions, MET and the width of jets."""

from dataclasses import dataclass, field
from typing import Any

import hist
import numpy as np
from hist import Hist

from unsmear.physics.kinematics import scaled, wrap
from unsmear.physics.observables import Region
from unsmear.physics.ragged import Array, Ragged
from unsmear.results.comparison import RESPONSES, pairs, summary
from unsmear.results.distances import quantiles

_MIN_JETS = 30  # effective, for a resolution
_NEAR_ZERO = np.sinh(np.linspace(-6, 6, 601))  # fine in the middle, with long tails


@dataclass
class Performance:
    """Histograms by level and name, and the particles of the first event. Chunks add up."""

    region: Region
    histograms: dict[tuple[str, str], Hist] = field(default_factory=dict)
    display: dict[str, Ragged] = field(default_factory=dict)

    def __add__(self, other: "Performance") -> "Performance":
        sums = {key: h + other.histograms[key] for key, h in self.histograms.items()}
        return Performance(self.region, sums or other.histograms, self.display or other.display)

    def of(self, name: str) -> dict[str, Hist]:
        return {level: h for (level, key), h in self.histograms.items() if key == name}

    def _fill(self, level: str, name: str, weight: Array, *axes: tuple[Any, Array]) -> None:
        """Each axis is its edges and the values."""
        if (level, name) not in self.histograms:
            made = (hist.axis.Variable(edges, flow=False) for edges, _ in axes)
            self.histograms[level, name] = Hist(*made, storage=hist.storage.Weight())
        self.histograms[level, name].fill(*(values for _, values in axes), weight=weight)

    def fill_responses(
        self, level: str, jets: Ragged, truth: Ragged, partner: Array, weight: Array, mu: Array
    ) -> None:
        jets, true = pairs(jets, truth, partner)
        against = {
            "pt": (self.region.min_pt * 1.5 ** np.arange(14), true.pt),
            "eta": (np.linspace(0, self.region.max_eta, 6), np.abs(true.eta)),
            "mu": (np.arange(0, 1201, 15), mu[true.event]),
        }
        for name in RESPONSES:
            keep = self.region.contains(true) & (true[name] > 0)
            edges = np.exp(0.02 * _NEAR_ZERO)
            ratio = np.clip(jets[name][keep] / true[name][keep], edges[1], edges[-2])
            for variable, (bins, values) in against.items():
                axes = (bins, values[keep]), (edges, ratio)
                self._fill(level, f"{name} by {variable}", weight[true.event[keep]], *axes)

    def fill_met(self, level: str, error: Array, weight: Array) -> None:
        """`error` is MET minus the truth's, as px + i py. Both components count."""
        values = np.concatenate([error.real, error.imag])
        self._fill(level, "met", np.tile(weight, 2), (10 * _NEAR_ZERO, values))

    def fill_particles(
        self, level: str, particles: Ragged, jets: Ragged, radius: float, weight: Array
    ) -> None:
        """The leading jet's width: the pT-weighted mean distance of the particles near its axis.

        Each particle counts by its `share`.
        """
        if len(particles) and level not in self.display:
            first = particles.take(np.arange(1))
            self.display[level] = scaled(first, first["share"]).only("pt", "eta", "phi")
        axis = np.full((2, len(jets)), 99, np.float32)
        jets = jets.where(self.region.contains(jets)).leading()
        axis[:, jets.event] = jets.eta, jets.phi
        near = particles.where(np.abs(particles.eta - axis[0].repeat(particles.counts)) < radius)
        particles = scaled(near, near["share"])
        eta, phi = axis[:, particles.event]
        distance = np.hypot(particles.eta - eta, wrap(particles.phi - phi))
        pt = particles.pt * (distance < radius)
        width = particles.sum(pt * distance) / np.maximum(particles.sum(pt), 1e-9)
        edges = np.linspace(0, 0.75 * radius, 26)
        self._fill(level, "width", weight[jets.event], (edges, width[jets.event]))

    def resolutions(self, name: str, variable: str) -> dict[str, tuple[Array, Array]]:
        """For each level, the edges and the resolution in each bin; NaN where jets are few."""
        found = {}
        for level, histogram in self.of(f"{name} by {variable}").items():
            rows: list[Any] = [histogram[i, :] for i in range(histogram.axes[0].size)]
            values = [
                summary(row)["resolution"]
                if row.values().sum() ** 2 > _MIN_JETS * row.variances().sum()
                else np.nan
                for row in rows
            ]
            found[level] = histogram.axes[0].edges, np.array(values)
        return found

    def met_resolutions(self) -> dict[str, float]:
        """In GeV: the width of the Gaussian that has a component's interquartile range."""
        quartiles = {level: quantiles(h, [0.25, 0.75]) for level, h in self.of("met").items()}
        return {level: (high - low) / 1.349 for level, (low, high) in quartiles.items()}
