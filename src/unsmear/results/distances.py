"""The papers' three measures of agreement, between histograms of the same binning."""

import numpy as np
from hist import Hist


def wasserstein(a: Hist, b: Hist) -> float:
    """The area between the cumulative distributions, in the unit of the axis.

    Negative weights are allowed. NaN if either histogram is empty.
    """
    if min(a.values().sum(), b.values().sum()) <= 0:
        return float("nan")
    gap = np.cumsum(a.values() / a.values().sum() - b.values() / b.values().sum())
    return float(np.abs(gap[:-1]) @ np.diff(a.axes[0].centers))


def chi2_per_dof(a: Hist, b: Hist) -> float:
    """As if independent. Histograms of the same events are not, so values below 1 are common."""
    variance = a.view()["variance"] + b.view()["variance"]
    filled = variance > 0
    terms = (a.values() - b.values())[filled] ** 2 / variance[filled]
    return float(terms.mean()) if filled.any() else float("nan")


def ratio_deviation(a: Hist, truth: Hist) -> float:
    """The sum of |a / truth - 1| over the bins that truth fills."""
    filled = truth.values() > 0
    return float(np.abs(a.values()[filled] / truth.values()[filled] - 1).sum())


def quantiles(h: Hist, levels: list[float]) -> list[float]:
    """Interpolated within bins. NaN if the histogram is empty."""
    if h.values().sum() <= 0:
        return [float("nan")] * len(levels)
    cumulative = np.maximum.accumulate(np.concatenate([[0], np.cumsum(h.values())]))
    return np.interp(levels, cumulative / h.values().sum(), h.axes[0].edges).tolist()
