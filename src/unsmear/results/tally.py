"""The sums over events from which a histogram and each of its uncertainties follow."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy import sparse

from unsmear.physics.observables import Observable, Region
from unsmear.physics.ragged import Array, Ragged

LEVELS = ("unfolded", "truth", "detector")
DATA, BACKGROUND = "statistics of the data", "statistics of the background"
ENSEMBLE, PRIOR = "statistics of the simulation and training", "dependence on the prior"
_LEAST_VARIANCE = 0.3  # of the count's own, in any direction: less is the replicas' noise


@dataclass(frozen=True)
class Variation:
    """One more unfolding of the data set, and the uncertainty that it belongs to.

    It adds `share` times the outer product of its change to the covariance. Replicas (`DATA`) and
    members of an ensemble count about their own mean instead.
    """

    name: str
    uncertainty: str
    change: str  # KIND:VALUE, as `workflows.measuring` reads it
    share: float = 1.0


@dataclass(frozen=True)
class Varied:
    """Jets with their `weight`, and a factor for each event's weight."""

    jets: Ragged
    factor: Array

    def inside(self, region: Region) -> "Varied":
        return Varied(self.jets.where(region.contains(self.jets)), self.factor)


@dataclass(frozen=True)
class Entries:
    """What an observable makes of some jets."""

    event: Array
    value: Array
    weight: Array | float
    per_event: bool


@dataclass(frozen=True)
class Binning:
    entries: Callable[[Ragged], Entries]  # of fiducial jets
    edges: Array
    label: str

    @classmethod
    def between(cls, observable: Observable, edges: Array) -> "Binning":
        """A `weight` column counts for jets, and has no meaning for events."""

        def entries(jets: Ragged) -> Entries:
            event = np.arange(len(jets)) if observable.per_event else jets.event
            weight = 1 if observable.per_event else jets.columns.get("weight", 1)
            return Entries(event, observable.values(jets), weight, observable.per_event)

        return cls(entries, edges, observable.label)

    def fill(self, jets: Varied, weight: Array) -> tuple[Entries, Array]:
        """The entries inside the histogram, with the event `weight` in theirs, and their bins."""
        found = self.entries(jets.jets)
        inside = (found.value >= self.edges[0]) & (found.value < self.edges[-1])
        weights = (found.weight * (weight * jets.factor)[found.event])[inside]
        found = Entries(found.event[inside], found.value[inside], weights, found.per_event)
        return found, np.searchsorted(self.edges[1:-1], found.value, side="right")


@dataclass
class Tally:
    """Of n bins for each of `LEVELS`, end to end. Tallies of chunks add up."""

    totals: Array  # (3n,)
    products: Array  # (2, 3n, 3n): sums of each event's outer product, for data and background
    per_event: bool
    shifts: dict[str, Array] = field(default_factory=dict)  # (n,) of the unfolded level
    recounts: dict[str, Array] = field(default_factory=dict)  # (3n,) from a replica's counts alone

    @classmethod
    def of(
        cls, binning: Binning, weight: Array, levels: Mapping[str, Varied], background: bool = False
    ) -> tuple["Tally", sparse.csr_array]:
        """From fiducial jets. Also returns the histogram of each event."""
        n, blocks, per_event = len(binning.edges) - 1, [], False
        for level in LEVELS:
            blocks.append(sparse.csr_array((len(weight), n)))
            if level in levels:
                found, bins = binning.fill(levels[level], weight)
                blocks[-1] = sparse.csr_array((found.weight, (found.event, bins)), blocks[-1].shape)
                per_event = found.per_event
        by_event, products = sparse.hstack(blocks, format="csr"), np.zeros((2, 3 * n, 3 * n))
        products[int(background)] = (by_event.T @ by_event).toarray()
        return cls(by_event.sum(0), products, per_event), by_event

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(
            self.totals + other.totals,
            self.products + other.products,
            self.per_event,
            {name: values + other.shifts[name] for name, values in self.shifts.items()},
            {name: values + other.recounts[name] for name, values in self.recounts.items()},
        )

    def statistics(self, combination: Array) -> tuple[Array, Array]:
        """The covariances of `combination @ totals` from data and from background.

        Counting whole events gives most of it, exactly. Replicas add only what the context changes,
        so that fifty of them serve a matrix of any size.
        """
        counted = combination @ self.products @ combination.T
        if len(self.recounts) < 2:
            return counted[0], counted[1]
        fixed = np.array(list(self.recounts.values()))
        full = fixed.copy()
        full[:, : len(self.totals) // 3] = [self.shifts[name] for name in self.recounts]
        scale = np.sqrt(np.maximum(np.diag(counted.sum(0)), 0))
        unit = (scale > 0) / (scale + (scale == 0))
        root, inverse = _roots(counted.sum(0) * unit * unit[:, None])
        whiten = inverse * unit @ combination
        gain = np.atleast_2d(np.cov(whiten @ full.T) - np.cov(whiten @ fixed.T))
        values, vectors = np.linalg.eigh(np.eye(len(gain)) + gain)
        stretch = vectors * np.sqrt(np.maximum(values, _LEAST_VARIANCE)) @ vectors.T
        change = scale[:, None] * root @ stretch @ whiten
        data, background = change @ self.products @ change.T
        return data, background

    def others(self, merge: Array, variations: Sequence[Variation]) -> dict[str, Array]:
        """The covariance of `merge @ unfolded` for each uncertainty that is not statistical."""
        covariances = {}
        for name in dict.fromkeys(v.uncertainty for v in variations if v.uncertainty != DATA):
            members = [v for v in variations if v.uncertainty == name]
            shifts = np.array([merge @ self.shifts[v.name] for v in members])
            shifts -= shifts.mean(0) if name == ENSEMBLE else 0
            covariances[name] = shifts.T * [v.share for v in members] @ shifts
        return covariances


def tally(
    binning: Binning,
    weight: Array,
    levels: Mapping[str, Varied],
    varied: Sequence[tuple[Variation, Varied, Varied]] = (),
    background: bool = False,
) -> Tally:
    """Of one chunk's fiducial jets. Each variation comes with its jets and their nominal."""
    result, by_event = Tally.of(binning, weight, levels, background)
    sums: dict[int, Array] = {}

    def total(jets: Varied) -> Array:
        if id(jets) not in sums:
            found, bins = binning.fill(jets, weight)
            sums[id(jets)] = np.bincount(bins, found.weight, len(binning.edges) - 1).astype(float)
        return sums[id(jets)]

    for variation, jets, nominal in varied:
        result.shifts[variation.name] = total(jets) - total(nominal)
        if variation.uncertainty == DATA:
            result.recounts[variation.name] = (jets.factor - 1) @ by_event
    return result


def _roots(matrix: Array) -> tuple[Array, Array]:
    """The square root of a covariance, and its pseudo-inverse."""
    values, vectors = np.linalg.eigh(matrix)
    vectors, roots = vectors[:, values > 1e-9], np.sqrt(values[values > 1e-9])
    return vectors * roots @ vectors.T, vectors / roots @ vectors.T
