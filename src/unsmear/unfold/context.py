"""The context: what unfolding needs to know of a whole data set.

Contexts of chunks and files add up to the same context in any order.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from unsmear.physics.ragged import KINEMATICS, Array, Ragged
from unsmear.unfold.data import Observed
from unsmear.unfold.sums import Sums, Surroundings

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

    def __add__(self, other: "Context") -> "Context":
        events = Observed.concatenate([self.excerpt, other.excerpt])
        return Context(self.sums + other.sums, _excerpt(events))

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
            **{f"sum_{name}": array for name, array in self.sums.arrays.items()},
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> "Context":
        sums = {k.removeprefix("sum_"): v for k, v in arrays.items() if k.startswith("sum_")}
        jets = Ragged(arrays["offsets"], {name: arrays[name] for name in KINEMATICS})
        met, identity = arrays["met"].view(complex), arrays["identity"].view(np.uint64)
        return cls(Sums(**sums), Observed(jets, met, arrays["weight"], identity))


def _excerpt(data: Observed) -> Observed:
    jets, counts = data.jets, data.jets.counts
    order = np.flatnonzero((counts > 0) & (data.weight != 0))
    # Event numbers can repeat across files, so the jets join in, summed to forget their order.
    hashes = np.add.reduceat(np.append(data.jet_keys(-1), np.uint64(0)), jets.offsets[:-1])
    order = order[np.argsort(hashes[order], kind="stable")]
    return data.take(order[np.cumsum(counts[order]) - counts[order] < EXCERPT_JETS])
