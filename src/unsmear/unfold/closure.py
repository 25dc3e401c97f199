"""A last factor in the jet weights, with which the training samples unfold to their own truth.

A selection makes steps in the spectrum, which the networks blur. Only a model with one gets the
factor: the data share those steps by definition, and need not share any other sharp feature.
It stays at 1 wherever the simulation shows no significant difference.
"""

import numpy as np

from unsmear.physics.observables import MIN_PT
from unsmear.physics.ragged import Array, Ragged
from unsmear.unfold.coordinates import mass_shape
from unsmear.unfold.descriptors import interpolate, kernels
from unsmear.unfold.sums import LOG_PT, SHAPE

# Kernel widths in log pT and mass shape, from fine to coarse. A width of 100 spans everything.
_WIDTHS = (*((width, 100) for width in (0.01, 0.025, 0.05, 0.1)), (0.25, 0.1))
_SIGNIFICANT = 3.0  # sigma
_LIMIT = 2.0


def _place(jets: Ragged) -> tuple[Array, Array]:
    return LOG_PT.position(np.log(jets.pt)), SHAPE.position(mass_shape(jets))


def densities(jets: Ragged, weight: Array) -> Array:
    """The sums of jet weights, and of their squares, on the grid of the context."""
    row, column = (np.rint(position).astype(int) for position in _place(jets))
    size, cell = LOG_PT.size * SHAPE.size, row * SHAPE.size + column
    return np.stack(
        [np.bincount(cell, w, size).reshape(LOG_PT.size, -1) for w in (weight, weight**2)]
    )


def factors(unfolded: Array, truth: Array) -> Array:
    """A table on that grid, from the `densities` of both levels."""
    table, variance = np.ones(truth[0].shape), unfolded[1] + truth[1]
    for widths in 4 * _WIDTHS:
        rows, columns = kernels(LOG_PT, widths[0]), kernels(SHAPE, widths[1])
        found, wanted = rows[0] @ np.stack([table * unfolded[0], truth[0]]) @ columns[0].T
        noise = _SIGNIFICANT**2 * (rows[4] @ variance @ columns[4].T)
        # Half of a difference counts where it is just significant, and none of a much smaller one.
        trust = 1 - 1 / (1 + ((wanted - found) ** 2 / (noise + 1e-30)) ** 4)
        change = trust * (wanted - found) / np.maximum(found, 1e-30) * (found > 0)
        table = np.clip(table * (1 + change), 1 / _LIMIT, _LIMIT)
    return table


def misfit(unfolded: Array, truth: Array) -> float:
    """The mean chi-square of the filled fiducial pT bins, each 5% wide."""
    (found, a), (wanted, b) = (
        level.reshape(2, LOG_PT.size // 2, -1).sum(2) for level in (unfolded, truth)
    )
    filled = (wanted**2 > 100 * b) & (LOG_PT.points[::2] > np.log(MIN_PT))
    return float(np.sum((found - wanted)[filled] ** 2 / (a + b)[filled]) / max(1, filled.sum()))


def factor_at(table: Array, jets: Ragged) -> Array:
    return interpolate(table[..., None], *_place(jets))[:, 0]
