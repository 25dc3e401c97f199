"""Iterative Bayesian unfolding (D'Agostini, Nucl. Instrum. Meth. A 362, 487): the cross-check."""

import numpy as np

from unsmear.physics.observables import N_BINS, OBSERVABLES, is_fiducial
from unsmear.physics.ragged import Array
from unsmear.unfold.data import Simulated

BINNED = ("pt", "mass")
ITERATIONS = 4


def migrations(sample: Simulated, observable: str) -> Array:
    """Weighted counts (detector bin, truth bin) of fiducial jets.

    The last row holds the misses and the last column the fakes; a jet whose partner lies outside
    the fiducial region counts as one of those.
    """
    jets, truth, weight = sample.observed.jets, sample.truth, sample.observed.weight
    rows, columns = (
        np.where(is_fiducial(level), OBSERVABLES[observable].bin(level), N_BINS)
        for level in (jets, truth)
    )
    partner_column = np.full(jets.size, N_BINS)
    partner_column[sample.matched] = columns[sample.partner]
    missed = np.ones(truth.size, bool)
    missed[sample.partner] = False
    counts = np.zeros((N_BINS + 1, N_BINS + 1))
    np.add.at(counts, (rows, partner_column), weight[jets.event])
    np.add.at(counts[-1], columns[missed], weight[truth.event[missed]])
    return counts


def iterative_bayes(observed: Array, counts: Array, iterations: int = ITERATIONS) -> Array:
    """The truth histogram, from a detector histogram and `migrations`, whose prior it starts at."""
    counts = np.maximum(counts, 0)
    matched, prior = counts[:-1, :-1], counts[:, :-1].sum(0)
    signal = np.maximum(observed, 0) * _ratio(matched.sum(1), counts[:-1].sum(1))
    response = _ratio(matched, prior)
    for _ in range(iterations):
        prior = prior * _ratio(_ratio(signal, response @ prior) @ response, response.sum(0))
    return prior


def _ratio(a: Array, b: Array) -> Array:
    return np.divide(a, b, out=np.zeros(a.shape), where=b > 0)
