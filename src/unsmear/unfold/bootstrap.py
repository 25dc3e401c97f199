"""Bootstrap replicas of a data set, in which each event counts a Poisson number of times."""

from dataclasses import replace

import numpy as np
from scipy.special import ndtri, pdtr

from unsmear.physics.hashing import checksum, keyed_normal
from unsmear.physics.ragged import Array
from unsmear.unfold.context import Context
from unsmear.unfold.data import Observed
from unsmear.unfold.sums import Sums, Surroundings

REPLICAS = 50
_STEPS = ndtri(pdtr(np.arange(12), 1))  # a standard normal passes n of these with Poisson odds


def event_keys(data: Observed) -> Array:
    """A hash of each event, which tells apart those whose numbers repeat across files."""
    return checksum(len(data.identity), [data.identity, data.jet_hashes(), data.met.real])


def counts(keys: Array, replica: int) -> Array:
    """How often each event counts in that replica, however the data set is cut into chunks."""
    return np.searchsorted(_STEPS, keyed_normal(keys, replica, 1)[:, 0])


def replica_sums(data: Observed, n_replicas: int) -> list[Sums]:
    if not n_replicas:
        return []
    around, keys = Surroundings.of(data), event_keys(data)
    return [Sums.of(around, data.weight * counts(keys, r)) for r in range(n_replicas)]


def replica_context(excerpt: Observed, sums: Sums, replica: int) -> Context:
    """From the nominal context's excerpt and the replica's own sums."""
    count = counts(event_keys(excerpt), replica)
    return Context(sums, replace(excerpt, weight=excerpt.weight * count).take(count.nonzero()[0]))
