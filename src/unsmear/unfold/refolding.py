"""Re-estimating the truth pT spectrum until, folded, it gives the observed one.

A network resolves sharp features of a spectrum less well than a large data set allows. A few
rounds of expectation maximisation from its result recover them.
"""

from collections.abc import Sequence

import numpy as np
from scipy.ndimage import gaussian_filter1d

from unsmear.physics.ragged import Array
from unsmear.unfold.data import Simulated
from unsmear.unfold.descriptors import kernels
from unsmear.unfold.priors import Reweighter
from unsmear.unfold.sums import LOG_PT

_ROUNDS = 40
_SMOOTHING = 2.5  # grid steps, of each round's update
_HALF_TRUST = 300  # effective jets under that kernel, in data and in training, for half an update
# The wide kernel takes over far from any training jet.
_ALONG_TRUTH = kernels(LOG_PT, 0.2)[0] + 1e-4 * kernels(LOG_PT, 1.0)[0]


def response_counts(samples: Sequence[Simulated]) -> Array:
    """Effective counts of matched jets, (detector, truth) on the log pT grid."""
    counts = np.zeros((LOG_PT.size, LOG_PT.size))
    for sample in samples:
        jets, weights = sample.observed.jets.where(sample.matched), Reweighter(sample)
        weight = (weights.positive * weights.unbiasing)[jets.event]
        truth = LOG_PT.nearest(np.log(sample.truth.pt[sample.partner]))
        total, squares = (np.bincount(truth, w, LOG_PT.size)[truth] for w in (weight, weight**2))
        cells = (LOG_PT.nearest(np.log(jets.pt)), truth)
        np.add.at(counts, cells, weight * total / np.maximum(squares, 1e-300))
    return counts


def _response(counts: Array) -> Array:
    """P(detector bin | truth bin), smoothed: unfolding would magnify the noise of the counts.

    What changes slowly with truth pT is the distribution of the pT ratio, so that is smoothed,
    leaving out the ratios that the detector's threshold hides.
    """
    detector, truth = np.indices(counts.shape)
    cells, rows = (detector - truth + LOG_PT.size, truth), counts.sum(1)
    first = int(np.argmax(rows > 0))
    open_share = (np.arange(LOG_PT.size) >= first) * 1.0
    open_share[first] = min(1, rows[first] / (rows[first : first + 3].max() or 1))
    found, visible = np.zeros((2, 2 * LOG_PT.size, LOG_PT.size))
    found[cells], visible[cells] = counts, open_share[detector]
    n = found.sum(0)
    confidence = n / (n + _HALF_TRUST)

    def smooth(values: Array) -> Array:
        return (values * confidence) @ _ALONG_TRUTH

    exposure = smooth(visible) + 1e-12
    seen = np.ones(LOG_PT.size)  # the share of each truth bin's jets above the threshold
    for _ in range(6):
        raw = found / np.maximum(n, 1e-12) * seen
        density = smooth(raw) / exposure
        # Smoothing what is left over removes the first pass's broadening.
        density = np.maximum(density + smooth(raw - density * visible) / exposure, 0)
        seen = (density * visible).sum(0)
    # Close to the threshold the response changes too fast for that, so the counts stand there.
    hidden = n * np.clip(1 - seen / (density.sum(0) + 1e-12), 0, 1)
    smoothed = (density * visible)[cells] / (seen + 1e-12)
    return smoothed + (counts / np.maximum(n, 1e-12) - smoothed) * hidden / (hidden + _HALF_TRUST)


def log_pt_map(start: Array, observed: Array, variance: Array, counts: Array) -> Array:
    """Where each edge of the log pT grid moves so that the spectrum `start` explains `observed`.

    `observed` and its `variance` are of matched detector jets. The map rises, so jets keep their
    order, and it is the identity where data or training have too few jets to say more.
    """

    def smooth(values: Array) -> Array:
        return gaussian_filter1d(values, _SMOOTHING, mode="constant")

    observed, response = np.maximum(observed, 0), _response(counts)
    if observed.sum() <= 0 or start.sum() <= 0:
        return LOG_PT.edges
    start = np.maximum(start / start.sum(), 1e-12)
    effective = np.minimum(
        smooth(observed) ** 2 / (smooth(variance) + 1e-300), smooth(counts.sum(1))
    )
    effective = effective * _SMOOTHING * 2 * np.sqrt(np.pi)  # the number of bins under the kernel
    trust, observed = effective / (effective + _HALF_TRUST), observed / observed.sum()
    spectrum = start
    for _ in range(_ROUNDS):
        excess = trust * (observed / np.maximum(response @ spectrum, observed / 5 + 1e-12) - 1)
        spectrum = spectrum * (1 + smooth(excess @ response * spectrum) / smooth(spectrum))
    before, after = (np.concatenate([[0], np.cumsum(s) / s.sum()]) for s in (start, spectrum))
    shift = np.interp(before, after, LOG_PT.edges) - LOG_PT.edges
    # Quantiles mean little in the empty tails.
    support = gaussian_filter1d(trust @ response, _SMOOTHING)
    return np.maximum.accumulate(LOG_PT.edges + np.clip(shift, -0.1, 0.1) * np.append(support, 0))
