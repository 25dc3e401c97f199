"""What the unfolder reads: detector jets by event, and truth jets to train."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from unsmear.physics.hashing import checksum
from unsmear.physics.ragged import Array, Ragged


@dataclass(frozen=True)
class Observed:
    """Finite jets of positive pT and non-negative mass; each event's MET and weight."""

    jets: Ragged
    met: Array  # px + i py, NaN where there is none
    weight: Array
    identity: Array  # a hash of the run and event numbers, from which the noise follows

    def take(self, events: Array) -> "Observed":
        return Observed(
            self.jets.take(events), self.met[events], self.weight[events], self.identity[events]
        )

    def jet_keys(self, seed: int) -> Array:
        """For each jet, a hash of the seed, its event's identity and its eta."""
        events = checksum(len(self.identity), [np.full(len(self.identity), seed), self.identity])
        return checksum(self.jets.size, [events[self.jets.event], self.jets.eta])

    def jet_hashes(self) -> Array:
        """For each event, a hash of its jets' keys, summed to forget their order."""
        sums = np.add.reduceat(np.append(self.jet_keys(-1), np.uint64(0)), self.jets.offsets[:-1])
        return sums * (self.jets.counts > 0)

    def without_met(self) -> "Observed":
        return replace(self, met=np.full(len(self.met), np.nan, complex))

    @staticmethod
    def concatenate(parts: Sequence["Observed"]) -> "Observed":
        return Observed(
            Ragged.concatenate([part.jets for part in parts]),
            np.concatenate([part.met for part in parts]),
            np.concatenate([part.weight for part in parts]),
            np.concatenate([part.identity for part in parts]),
        )


@dataclass(frozen=True)
class Simulated:
    """Observed events with their truth jets.

    `observed.jets["partner"]` is the index of each jet's truth jet within its event, or -1.
    """

    observed: Observed
    truth: Ragged

    def __len__(self) -> int:
        return len(self.truth)

    def take(self, events: Array) -> "Simulated":
        return Simulated(self.observed.take(events), self.truth.take(events))

    def thinned(self, n_jets: float, rng: np.random.Generator) -> "Simulated":
        """Random whole events with about `n_jets` detector jets, or all if there are fewer."""
        share = n_jets / max(1, self.observed.jets.size)
        return self.take(np.flatnonzero(rng.random(len(self)) < share))

    def without_met(self) -> "Simulated":
        return Simulated(self.observed.without_met(), self.truth)

    @staticmethod
    def concatenate(parts: Sequence["Simulated"]) -> "Simulated":
        return Simulated(
            Observed.concatenate([part.observed for part in parts]),
            Ragged.concatenate([part.truth for part in parts]),
        )

    @property
    def matched(self) -> Array:
        return self.observed.jets["partner"] >= 0

    @property
    def partner(self) -> Array:
        """For each matched jet, the flat index of its truth jet."""
        jets = self.observed.jets
        return (jets["partner"] + self.truth.offsets[jets.event])[self.matched]

    def partners(self) -> Ragged:
        """Each jet's truth jet; a fake stands for itself."""
        columns = {name: self.observed.jets[name].copy() for name in self.truth.columns}
        matched, partner = self.matched, self.partner
        for name, values in columns.items():
            values[matched] = self.truth[name][partner]
        return Ragged(self.observed.jets.offsets, columns)
