"""Weighted sums over the observed jets, which add up over chunks and files."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any

import numba
import numpy as np

from unsmear.physics.kinematics import transverse_sum
from unsmear.physics.ragged import Array
from unsmear.unfold.coordinates import mass_shape
from unsmear.unfold.data import Observed


@dataclass(frozen=True)
class Axis:
    start: float
    step: float
    size: int

    @property
    def points(self) -> Array:
        return self.start + self.step * np.arange(self.size)

    @property
    def edges(self) -> Array:
        """Of the bins around the points."""
        return self.start + self.step * (np.arange(self.size + 1) - 0.5)

    def nearest(self, values: Array) -> Array:
        return np.rint(self.position(values)).astype(np.intp)

    def position(self, values: Array) -> Array:
        """Values in grid steps, held inside the grid."""
        return np.clip((values - self.start) / self.step, 0, self.size - 1.001).astype(np.float32)


LOG_PT = Axis(1.0, 0.025, 320)  # 2.7 GeV to 8 TeV
SHAPE = Axis(-3.55, 0.1, 40)
TRAITS = ("|eta|", "pT share", "log jet count", "jet balance", "jet imbalance")
MET_TRAITS = ("MET along a jet", "MET squared along a jet", "MET squared across a jet")
N_TRAITS = len(TRAITS) + len(MET_TRAITS)
N_MOMENTS = 6


@dataclass(frozen=True)
class Surroundings:
    """Where each jet lies on the context's grid, and what its event looks like from it."""

    event: Array
    has_jets: Array  # for each event
    pt: Array
    row: Array
    column: Array
    traits: Array  # (jets, N_TRAITS), all of order 1

    @classmethod
    def of(cls, data: Observed) -> "Surroundings":
        jets = data.jets
        ht = jets.sum(jets.pt)[jets.event]
        # Jets fluctuate by about sqrt(pT), so this turns a vector into a significance along a jet.
        turn = np.exp(-1j * jets.phi) / np.sqrt(ht + 50)
        balance = np.arcsinh((transverse_sum(jets)[jets.event] * turn).real)
        met = np.nan_to_num(data.met)[jets.event] * turn
        along, across = np.arcsinh(met.real), np.arcsinh(met.imag)
        traits = [np.abs(jets.eta), jets.pt / ht, np.log(jets.counts[jets.event]), balance]
        traits += [balance**2, along, along**2, across**2]
        return cls(
            jets.event,
            jets.counts > 0,
            jets.pt,
            LOG_PT.position(np.log(jets.pt)),
            SHAPE.position(mass_shape(jets)),
            np.stack(traits, axis=1, dtype=np.float32),
        )


@dataclass(frozen=True)
class Sums:
    """Weighted sums over jets, on a grid of detector log pT and mass shape."""

    density: Array  # (LOG_PT, SHAPE) sum of event weights
    variance: Array  # the same for their squares
    traits: Array  # (LOG_PT, N_TRAITS)
    powers: Array  # of pT in TeV, from 0 to N_MOMENTS
    events: Array  # (1,) sum of the weights of the events that have jets, which no skim changes

    @classmethod
    def of(cls, jets: Surroundings, weight: Array) -> "Sums":
        sums = _accumulate(weight[jets.event], jets.pt, jets.row, jets.column, jets.traits)
        return cls(*sums, events=np.array([weight @ jets.has_jets]))

    def __add__(self, other: "Sums") -> "Sums":
        return Sums(**{name: array + other.arrays[name] for name, array in self.arrays.items()})

    @property
    def arrays(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def stored(self, prefix: str) -> dict[str, Array]:
        return {prefix + name: array for name, array in self.arrays.items()}

    @classmethod
    def restored(cls, arrays: Mapping[str, Array], prefix: str) -> "Sums":
        return cls(*(arrays[prefix + field.name] for field in fields(cls)))

    def without_met(self) -> "Sums":
        return replace(self, traits=self.traits * (np.arange(N_TRAITS) < len(TRAITS)))

    @property
    def hash(self) -> str:
        """Taken in single precision, which hides the order in which chunks were added."""
        content = b"".join(array.astype(np.float32).tobytes() for array in self.arrays.values())
        return hashlib.sha256(content).hexdigest()[:16]

    @property
    def effective_jets(self) -> float:
        return float(max(self.density.sum(), 0) ** 2 / (self.variance.sum() or 1))

    def summary(self) -> dict[str, float]:
        """A few means that say what kind of data set this is."""
        by_pt, total = self.density.sum(1), self.density.sum() or 1
        mean = by_pt @ LOG_PT.points / total
        softest = LOG_PT.points[np.argmax(np.cumsum(by_pt) / total > 0.01)]
        traits = zip(TRAITS + MET_TRAITS, self.traits.sum(0) / total, strict=True)
        return {
            "mean log pT": mean,
            "variance of log pT": by_pt @ (LOG_PT.points - mean) ** 2 / total,
            "first percentile of log pT": softest,
            "mean log(m / pT + 0.03)": self.density.sum(0) @ SHAPE.points / total,
            **{f"mean {name}": value for name, value in traits},
        }


@numba.njit(cache=True, nogil=True)
def _accumulate(
    weight: Array, pt: Array, row: Array, column: Array, traits: Array
) -> tuple[Array, Array, Array, Array]:
    density, variance = np.zeros((_ROWS, _COLUMNS)), np.zeros((_ROWS, _COLUMNS))
    sums, powers = np.zeros((_ROWS, N_TRAITS)), np.zeros(N_MOMENTS + 1)
    for i, w in enumerate(weight):
        r, c = int(row[i] + 0.5), int(column[i] + 0.5)
        density[r, c] += w
        variance[r, c] += w * w
        for k in range(N_TRAITS):
            sums[r, k] += w * traits[i, k]
        for k in range(N_MOMENTS + 1):
            powers[k] += w
            w *= pt[i] / 1000
    return density, variance, sums, powers


_ROWS, _COLUMNS = LOG_PT.size, SHAPE.size  # numba reads globals, but no attributes
