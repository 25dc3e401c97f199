"""Jets or particles of many events, as flat columns with offsets."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
# A chunk of whole events under NanoAOD names: "Jet" is a Ragged, "MET_pt" an Array.
Events: TypeAlias = dict[str, Any]

KINEMATICS = ("pt", "eta", "phi", "mass")


@dataclass(frozen=True)
class Ragged:
    """Objects `offsets[i]:offsets[i + 1]` of each column belong to event `i`. GeV and radians."""

    offsets: Array
    columns: Mapping[str, Array]

    @classmethod
    def from_counts(cls, counts: Array | Sequence[int], **columns: Array) -> "Ragged":
        return cls(np.concatenate([[0], np.cumsum(counts, dtype=np.int64)]), columns)

    @classmethod
    def from_events(cls, event: Array, n_events: int, **columns: Array) -> "Ragged":
        """Objects in any order, each with the index of its event."""
        order = np.argsort(event, kind="stable")
        counts = np.bincount(event, minlength=n_events)
        return cls.from_counts(counts, **{name: c[order] for name, c in columns.items()})

    @classmethod
    def concatenate(cls, parts: Sequence["Ragged"]) -> "Ragged":
        """The events of each part in turn."""
        columns = {name: np.concatenate([p[name] for p in parts]) for name in parts[0].columns}
        return cls.from_counts(np.concatenate([p.counts for p in parts]), **columns)

    def merge(self, other: "Ragged") -> "Ragged":
        """Each event's objects, followed by those of the same event of `other`."""
        columns = {name: np.concatenate([self[name], other[name]]) for name in self.columns}
        return self.from_events(np.concatenate([self.event, other.event]), len(self), **columns)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, name: str) -> Array:
        return self.columns[name]

    @property
    def pt(self) -> Array:
        return self["pt"]

    @property
    def eta(self) -> Array:
        return self["eta"]

    @property
    def phi(self) -> Array:
        return self["phi"]

    @property
    def mass(self) -> Array:
        return self["mass"]

    @property
    def size(self) -> int:
        """The number of objects in all events."""
        return int(self.offsets[-1])

    @property
    def counts(self) -> Array:
        return np.diff(self.offsets)

    @cached_property
    def event(self) -> Array:
        """The event of each object."""
        return np.repeat(np.arange(len(self)), self.counts)

    @property
    def position(self) -> Array:
        """The index of each object within its event."""
        return np.arange(self.size) - self.offsets[self.event]

    def sum(self, values: Array) -> Array:
        """The sum of per-object `values` over each event."""
        return np.bincount(self.event, values, minlength=len(self)).astype(np.float64)

    def replace(self, **columns: Array) -> "Ragged":
        return Ragged(self.offsets, {**self.columns, **columns})

    def only(self, *names: str) -> "Ragged":
        return Ragged(self.offsets, {name: self[name] for name in names})

    def where(self, keep: Array) -> "Ragged":
        """The objects with `keep` set; every event stays."""
        index = np.flatnonzero(keep)
        return self._gather(np.searchsorted(index, self.offsets), index)

    def objects_of(self, events: Array) -> Array:
        """The flat indices of the objects of `events`, in that order."""
        first = self.offsets[events]
        counts = self.offsets[events + 1] - first
        return np.repeat(first - (np.cumsum(counts) - counts), counts) + np.arange(counts.sum())

    def take(self, events: Array) -> "Ragged":
        """The given events, which may repeat."""
        ends = np.cumsum(self.offsets[events + 1] - self.offsets[events])
        return self._gather(np.concatenate([[0], ends]), self.objects_of(events))

    def by_falling_pt(self) -> "Ragged":
        return self._gather(self.offsets, np.lexsort((-self.pt, self.event)))

    def leading(self) -> "Ragged":
        """The hardest object of each event that has one."""
        ordered = self.by_falling_pt()
        return ordered.where(ordered.position == 0)

    def spread(self, where: "Ragged", mask: Array) -> "Ragged":
        """These objects in the places that `mask` marks among those of `where`; zeros elsewhere."""
        columns = {
            name: np.zeros(where.size, values.dtype) for name, values in self.columns.items()
        }
        for name, values in columns.items():
            values[mask] = self[name]
        return Ragged(where.offsets, columns)

    def batches(self, objects: int) -> list[Array]:
        """Runs of consecutive events that hold about `objects` objects each."""
        starts = np.flatnonzero(np.diff(self.offsets[:-1] // objects)) + 1
        return np.split(np.arange(len(self)), starts)

    def _gather(self, offsets: Array, index: Array) -> "Ragged":
        return Ragged(offsets, {name: column[index] for name, column in self.columns.items()})


def n_events(events: Events) -> int:
    return len(next(iter(events.values())))


def concatenate(chunks: Sequence[Events]) -> Events:
    """The events of each chunk in turn."""
    return {
        name: (Ragged.concatenate if isinstance(first, Ragged) else np.concatenate)(
            [chunk[name] for chunk in chunks]
        )
        for name, first in chunks[0].items()
    }


def take(events: Events, index: Array) -> Events:
    return {name: values.take(index) for name, values in events.items()}
