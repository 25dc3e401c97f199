"""The fiducial region, and what is measured in it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from unsmear.physics.kinematics import transverse_sum
from unsmear.physics.ragged import Array, Ragged

MIN_PT, MAX_ETA = 30.0, 2.5
N_BINS = 60


def hadronic_recoil(jets: Ragged) -> Array:
    """The magnitude of each event's vector pT sum."""
    return np.abs(transverse_sum(jets))


@dataclass(frozen=True)
class Observable:
    title: str
    unit: str
    values: Callable[[Ragged], Array]
    scale: Callable[[Array], Array]  # maps 0 to 1 onto the range of its histograms
    per_event: bool = False

    @property
    def label(self) -> str:
        return f"{self.title} [{self.unit}]" if self.unit else self.title

    def edges(self, n_bins: int = N_BINS) -> Array:
        return self.scale(np.linspace(0, 1, n_bins + 1))

    def bin(self, jets: Ragged) -> Array:
        """The bin of each value; the outermost bins take what lies beyond them."""
        return np.searchsorted(self.edges()[1:-1], self.values(jets), side="right")


@dataclass(frozen=True)
class Region:
    """The fiducial jets. Each level is cut on its own values."""

    min_pt: float = MIN_PT
    max_eta: float = MAX_ETA

    def __str__(self) -> str:
        return rf"$p_\mathrm{{T}} > {self.min_pt:g}$ GeV, $|\eta| < {self.max_eta:g}$"

    def contains(self, jets: Ragged) -> Array:
        return (jets.pt > self.min_pt) & (np.abs(jets.eta) < self.max_eta)

    @cached_property
    def observables(self) -> dict[str, Observable]:
        low, edge = self.min_pt, self.max_eta
        return {
            "pt": Observable(
                r"Jet $p_\mathrm{T}$",
                "GeV",
                lambda jets: jets.pt,
                lambda u: low * (7000 / low) ** u,
            ),
            "eta": Observable(
                r"Jet $\eta$", "", lambda jets: jets.eta, lambda u: edge * (2 * u - 1)
            ),
            "phi": Observable(
                r"Jet $\phi$", "rad", lambda jets: jets.phi, lambda u: np.pi * (2 * u - 1)
            ),
            "mass": Observable(
                "Jet mass", "GeV", lambda jets: jets.mass, lambda u: 10 * np.sinh(6 * u)
            ),
            "recoil": Observable(
                "Hadronic recoil", "GeV", hadronic_recoil, lambda u: 40 * np.sinh(6 * u), True
            ),
        }


USUAL = Region()
OBSERVABLES, is_fiducial = USUAL.observables, USUAL.contains
