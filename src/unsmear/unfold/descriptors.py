"""What a network is told about the data set, for each jet.

The posterior of a jet depends on the prior only near that jet, and by Tweedie's formula its mean
and width follow from the slope and curvature of the *observed* density there. `LocalShape` gives
those, so it carries over to spectra that training never saw. Global `Moments` do not.
"""

from functools import cache
from math import comb

import numba
import numpy as np
from numpy.polynomial.hermite_e import hermeval

from unsmear.physics.ragged import Array
from unsmear.unfold.sums import LOG_PT, N_MOMENTS, N_TRAITS, SHAPE, Axis, Sums

_PT_WIDTHS = (0.05, 0.1, 0.2, 0.4, 0.8)  # kernel widths in log pT
_JOINT_WIDTHS = ((0.15, 0.12), (0.3, 0.3))  # in log pT and mass shape
_JOINT_ORDERS = ((1, 0), (0, 1), (0, 2), (1, 1))
_TRAIT_WIDTH = 0.2
_HALF_TRUST = 20  # effective jets under a kernel at which its features count half


class NoContext:
    """For a dedicated model."""

    shape_width = event_width = 0

    def __init__(self, sums: Sums) -> None:
        self._values = np.zeros(0)

    def at(self, row: Array, column: Array) -> Array:
        """Features (jets, shape_width + event_width) at these positions on the grid."""
        return np.broadcast_to(self._values, (len(row), len(self._values)))


class Moments(NoContext):
    """The paper's six moments of pT in TeV: the mean, and roots of the central moments."""

    shape_width = N_MOMENTS

    def __init__(self, sums: Sums) -> None:
        raw = sums.powers / (sums.powers[0] or 1)
        orders = np.arange(2, N_MOMENTS + 1)
        central = np.array(
            [sum(comb(n, k) * raw[k] * (-raw[1]) ** (n - k) for k in range(n + 1)) for n in orders]
        )
        self._values = np.array([raw[1], *np.sign(central) * np.abs(central) ** (1 / orders)])


class LocalShape(NoContext):
    """Hermite moments of the observed density under Gaussian kernels centred on the jet.

    The event features follow: the rate of such jets in an event, and their mean traits. Each
    feature fades to 0 where few jets support it, which is how small data sets stay sound.
    """

    shape_width = 4 * len(_PT_WIDTHS) + (len(_JOINT_ORDERS) + 1) * len(_JOINT_WIDTHS)
    event_width = 1 + N_TRAITS

    def __init__(self, sums: Sums) -> None:
        unit = np.abs(sums.density).sum() or 1  # the scale of the weights must not matter
        density, variance = sums.density / unit, sums.variance / unit**2
        by_pt, by_pt_variance = density.sum(1), variance.sum(1)
        line, plane = [], []
        for width in _PT_WIDTHS:
            total, *moments = kernels(LOG_PT, width)[:4] @ by_pt
            line += faded(moments, total, kernels(LOG_PT, width)[4] @ by_pt_variance)
        for pt_width, shape_width in _JOINT_WIDTHS:
            rows, columns = kernels(LOG_PT, pt_width), kernels(SHAPE, shape_width)
            smoothed = rows[:2] @ density
            moments = [smoothed[i] @ columns[j].T for i, j in _JOINT_ORDERS]
            plane += faded(moments, smoothed[0] @ columns[0].T, rows[4] @ variance @ columns[4].T)
        smooth = kernels(LOG_PT, _TRAIT_WIDTH)
        total = smooth[0] @ by_pt
        rate = np.log(np.maximum(total * unit / (sums.events[0] or 1), 0) + 1e-2)
        traits = (smooth[0] @ sums.traits / unit).T
        event = faded([rate * total, *traits], total, smooth[4] @ by_pt_variance)[1:]
        tables = (np.stack(line, -1)[:, None], np.stack(plane, -1), np.stack(event, -1)[:, None])
        self._tables = [table.astype(np.float32) for table in tables]

    def at(self, row: Array, column: Array) -> Array:
        return np.hstack([interpolate(table, row, column) for table in self._tables])


@cache
def kernels(axis: Axis, width: float) -> Array:
    """Smoothing matrices: a Gaussian times Hermite polynomials 0 to 3, and its square."""
    u = (axis.points[None, :] - axis.points[:, None]) / width
    gaussian = np.exp(-(u**2) / 2) * (np.abs(u) < 6)
    return np.concatenate([hermeval(u, np.eye(4)) * gaussian, [gaussian**2]])


def faded(
    sums: list[Array], total: Array, variance: Array, half: float = _HALF_TRUST
) -> list[Array]:
    """The noise level, then `sums / total` times n / (n + half) for n effective jets."""
    total = np.maximum(total, 0)
    inverse = total / (total**2 + half * variance + 1e-300)
    return [np.sqrt(np.maximum(1 - total * inverse, 0)), *(s * inverse for s in sums)]


@numba.njit(cache=True, nogil=True, fastmath=True)
def interpolate(table: Array, row: Array, column: Array) -> Array:
    """Bilinear look-up; a table of one column ignores `column`."""
    out = np.empty((len(row), table.shape[2]), np.float32)
    last = table.shape[1] - 1
    for i in range(len(row)):
        r, c, d = int(row[i]), min(int(column[i]), last), min(int(column[i]) + 1, last)
        u, v = np.float32(row[i] - r), np.float32(column[i] - int(column[i]))
        for k in range(table.shape[2]):
            low = table[r, c, k] + v * (table[r, d, k] - table[r, c, k])
            high = table[r + 1, c, k] + v * (table[r + 1, d, k] - table[r + 1, c, k])
            out[i, k] = low + u * (high - low)
    return out
