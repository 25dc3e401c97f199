"""Event weights as a loss needs them."""

import numpy as np
from scipy.ndimage import gaussian_filter1d

from unsmear.physics.ragged import Array


def local_mean(values: Array, bins: Array) -> Array:
    """For each event, the mean of `values` over the events in its bin and those around it."""
    sums = (np.bincount(bins, w, bins.max(initial=0) + 10) * 1.0 for w in (values, None))
    total, count = (gaussian_filter1d(s, 2)[bins] for s in sums)
    return total / count


def positive(weight: Array, bins: Array) -> Array:
    """Weights of one sign with the same spectrum over `bins`: negative ones unbound a loss."""
    if (weight >= 0).all():
        return weight
    share = local_mean(weight, bins) / np.maximum(local_mean(np.abs(weight), bins), 1e-300)
    return np.abs(weight) * np.maximum(share, 0)


def effective_count(weight: Array) -> float:
    return weight.sum() ** 2 / ((weight**2).sum() + 1e-300)
