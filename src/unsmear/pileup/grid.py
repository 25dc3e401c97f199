"""Neighbours in eta and phi, in time linear in the number of particles."""

import numba
import numpy as np

from unsmear.physics.matching import delta_phi
from unsmear.physics.ragged import Array

_EDGE = 6.0  # particles beyond this |eta| share the outermost cells

# The radius, the first member of each cell, and the members' indices, eta and phi in cell order.
Grid = tuple[float, Array, Array, Array, Array]


@numba.njit(cache=True, inline="always")
def _cell(eta: float, phi: float, radius: float) -> tuple[int, int, int]:
    """Row, column and the number of columns. Rows 0 and last stay empty."""
    columns = int(2 * np.pi / radius)
    row = 1 + int((min(max(eta, -_EDGE), _EDGE) + _EDGE) / radius)
    return row, min(max(int((phi / (2 * np.pi) + 0.5) * columns), 0), columns - 1), columns


@numba.njit(cache=True, nogil=True)
def build(members: Array, eta: Array, phi: Array, radius: float) -> Grid:
    """A grid of the particles with these indices. `radius` is at most 2."""
    last_row, _, columns = _cell(_EDGE, 0.0, radius)
    cells = np.empty(len(members), np.int64)
    first = np.zeros((last_row + 2) * columns + 1, np.int64)
    for k, i in enumerate(members):
        row, column, _ = _cell(eta[i], phi[i], radius)
        cells[k] = row * columns + column
        first[cells[k] + 1] += 1
    first = np.cumsum(first)
    free, order = first.copy(), np.empty_like(members)
    for k, i in enumerate(members):
        order[free[cells[k]]] = i
        free[cells[k]] += 1
    return radius, first, order, eta[order], phi[order]


@numba.njit(cache=True, inline="always")
def near(grid: Grid, eta: float, phi: float, index: Array, squared: Array) -> int:
    """Fill `index` and `squared` (delta R) for the members within the radius; return how many."""
    radius, first, order, etas, phis = grid
    row, column, columns = _cell(eta, phi, radius)
    n = 0
    for r in range(row - 1, row + 2):
        for c in range(column - 1, column + 2):
            cell = r * columns + (c + columns if c < 0 else c - columns if c == columns else c)
            for k in range(first[cell], first[cell + 1]):
                index[n] = order[k]
                squared[n] = (etas[k] - eta) ** 2 + delta_phi(phis[k], phi) ** 2
                n += squared[n] < radius**2
    return n


@numba.njit(cache=True, inline="always")
def band(grid: Grid, low: float, high: float) -> range:
    """The places, in cell order, of the members of the rows that reach from eta `low` to `high`."""
    radius, first = grid[0], grid[1]
    row, _, columns = _cell(low, 0.0, radius)
    return range(first[row * columns], first[(_cell(high, 0.0, radius)[0] + 1) * columns])
