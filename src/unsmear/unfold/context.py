"""The context: what unfolding needs to know of a whole data set.

Contexts of chunks and files add up to the same context in any order.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import add

import numpy as np

from unsmear.physics.ragged import KINEMATICS, Array, Ragged
from unsmear.unfold.data import Observed
from unsmear.unfold.sums import LOG_PT, Sums, Surroundings

EXCERPT_JETS = 300_000


@dataclass(frozen=True)
class Context:
    """Sums over all jets, and an excerpt of whole events to calibrate the sampler on.

    The excerpt holds the events of smallest hash: a random choice that no chunking changes.
    """

    sums: Sums
    excerpt: Observed

    @classmethod
    def of(cls, data: Observed) -> "Context":
        sums = Sums.of(Surroundings.of(data), data.weight)
        return cls(sums, _excerpt(replace(data, jets=data.jets.only(*KINEMATICS))))

    @staticmethod
    def merged(parts: Sequence["Context"]) -> "Context":
        events = Observed.concatenate([part.excerpt for part in parts])
        return Context(reduce(add, (part.sums for part in parts)), _excerpt(events))

    def trimmed_for(self, other: "Context") -> "Context":
        """Without the events of the excerpt that merging with `other` would drop."""
        if other.excerpt.jets.size < EXCERPT_JETS:
            return self
        last = other.excerpt.take(np.array([len(other.excerpt.jets) - 1])).jet_hashes()
        kept = np.flatnonzero(self.excerpt.jet_hashes() <= last)
        return replace(self, excerpt=self.excerpt.take(kept))

    @property
    def marks(self) -> list[int]:
        """The hashes of a few events, by which another data set can be seen to share them."""
        return self.excerpt.take(np.arange(min(32, len(self.excerpt.jets)))).jet_hashes().tolist()

    def refilled(self, threshold: float, factor: float) -> "Context":
        """After all jets grew by `factor`, with stand-ins for those that would have crossed it.

        A file holds nothing below its threshold, and the gap would read as a dip in the spectrum.
        """
        jets = self.excerpt.jets
        if factor <= 1 or jets.pt.min(initial=np.inf) < 0.999 * threshold * factor:
            return self
        around, first = Surroundings.of(self.excerpt), jets.pt < threshold * factor**2
        pt, weight = jets.pt[first] / factor, self.excerpt.weight
        moved = (pt, LOG_PT.position(np.log(pt)), around.column[first], around.traits[first])
        share = self.sums.variance.sum() / ((weight**2) @ jets.counts or 1)
        gap = Sums.of(Surroundings(around.event[first], 0 * weight, *moved), share * weight)
        return replace(self, sums=self.sums + replace(gap, variance=gap.variance / (share or 1)))

    def without_met(self) -> "Context":
        return Context(self.sums.without_met(), self.excerpt.without_met())

    def arrays(self) -> dict[str, Array]:
        """Arrays of plain types by name, for storage."""
        data = self.excerpt
        return {
            **data.jets.columns,
            "offsets": data.jets.offsets,
            "met": data.met.astype(complex).view(float),
            "weight": data.weight,
            "identity": data.identity.view(np.int64),
            **self.sums.stored("sum_"),
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> "Context":
        jets = Ragged(arrays["offsets"], {name: arrays[name] for name in KINEMATICS})
        met, identity = arrays["met"].view(complex), arrays["identity"].view(np.uint64)
        return cls(Sums.restored(arrays, "sum_"), Observed(jets, met, arrays["weight"], identity))


def _excerpt(data: Observed) -> Observed:
    counts = data.jets.counts
    order = np.flatnonzero((counts > 0) & (data.weight != 0))
    order = order[np.argsort(data.jet_hashes()[order], kind="stable")]
    return data.take(order[np.cumsum(counts[order]) - counts[order] < EXCERPT_JETS])
