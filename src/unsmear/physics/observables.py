"""The fiducial region, and what is measured in it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from unsmear.physics.kinematics import transverse_sum
from unsmear.physics.ragged import Array, Ragged

MIN_PT, MAX_ETA = 30.0, 2.5
N_BINS = 60


def is_fiducial(jets: Ragged) -> Array:
    return (jets.pt > MIN_PT) & (np.abs(jets.eta) < MAX_ETA)


def hadronic_recoil(jets: Ragged) -> Array:
    """The magnitude of each event's vector pT sum."""
    return np.abs(transverse_sum(jets))


@dataclass(frozen=True)
class Observable:
    values: Callable[[Ragged], Array]
    scale: Callable[[Array], Array]  # maps 0 to 1 onto the range of its histograms
    per_event: bool = False

    def edges(self, n_bins: int = N_BINS) -> Array:
        return self.scale(np.linspace(0, 1, n_bins + 1))

    def bin(self, jets: Ragged) -> Array:
        """The bin of each value; the outermost bins take what lies beyond them."""
        return np.searchsorted(self.edges()[1:-1], self.values(jets), side="right")


OBSERVABLES = {
    "pt": Observable(lambda jets: jets.pt, lambda u: MIN_PT * (7000 / MIN_PT) ** u),
    "eta": Observable(lambda jets: jets.eta, lambda u: MAX_ETA * (2 * u - 1)),
    "phi": Observable(lambda jets: jets.phi, lambda u: np.pi * (2 * u - 1)),
    "mass": Observable(lambda jets: jets.mass, lambda u: 10 * np.sinh(6 * u)),
    "recoil": Observable(hadronic_recoil, lambda u: 40 * np.sinh(6 * u), per_event=True),
}
