"""The kernels behind `features`: sums over the cones of particles, and their strongest neighbours.

Particles go cell by cell of a grid. The anchors within reach of a cell are copied once into a short
list for each kind, over which the sums are vector loops.
"""

from typing import Any

import numba
import numpy as np

from unsmear.physics.ragged import Array
from unsmear.pileup import grid

ANCHOR_PT = 1.5
RADIUS = 0.4  # leading-vertex tracks also count in a cone of twice this
NEIGHBOURS = 10
N_SUMS = 20
N_EDGE_FEATURES = 8
LEADING, NEUTRAL, PILEUP = range(3)  # kinds of particle, by their vertex: 0, none or another
_ETA, _PHI, _PT, _INDEX = range(4)  # the rows of a list
_CONES = tuple(np.float32(r * r) for r in (0.025, 0.05, 0.1, 0.2, RADIUS, 2 * RADIUS))
_BUSY_TRACKS = 3.0  # GeV of leading-vertex tracks in the cone, above which attention is worth it
_BUSY_PT = 2.5  # and the same for the particle itself
_LANES = 8  # lists are filled up to a multiple of this, with anchors that are far away
_PION_MASS = 0.135

Place = tuple[Any, Any, Any]  # a particle's eta, phi and index in its event
_part = numba.njit(cache=True, fastmath=True, error_model="numpy", forceinline=True)


@numba.njit(cache=True, nogil=True, fastmath=True)
def surroundings(
    offsets: Array, pt: Array, eta: Array, phi: Array, kind: Array, shower: Array, busy_cone: float
) -> tuple[Array, Array, Array]:
    """For each `NEUTRAL` particle its sums; which of them are busy; and the edges of those."""
    row_of, n_rows = np.empty(len(kind), np.int64), 0
    for i in range(len(kind)):
        row_of[i] = n_rows
        n_rows += kind[i] == NEUTRAL
    sums, busy, n_busy = np.empty((n_rows, N_SUMS), np.float32), np.empty(n_rows, np.int64), 0
    edges = np.empty((n_rows, NEIGHBOURS, N_EDGE_FEATURES), np.float32)  # untouched rows are free
    for event in range(len(offsets) - 1):
        start, here = offsets[event], slice(offsets[event], offsets[event + 1])
        pts, kinds, showers = pt[here], kind[here], shower[here]
        chosen = np.flatnonzero((kinds == LEADING) | (pts > ANCHOR_PT))
        anchors = grid.build(chosen, eta[here], phi[here], RADIUS)
        neutrals = np.flatnonzero(kinds == NEUTRAL)
        _, first, order, etas, phis = grid.build(neutrals, eta[here], phi[here], RADIUS)
        lists, sizes = np.empty((3, 4, len(chosen) + _LANES), np.float32), np.empty(3, np.int64)
        scores, keys = np.empty(lists.shape[2], np.float32), np.empty(lists.shape[2], np.int64)
        bits = scores.view(np.int32)
        for cell in range(len(first) - 1):
            low, high = first[cell], first[cell + 1]
            if high > low:
                _gather(lists, sizes, anchors, etas[low:high], phis[low:high], pts, kinds)
            for k in range(low, high):
                i, at = order[k], (etas[k], phis[k], np.float32(order[k]))
                row = row_of[start + i]
                core = _describe(sums, row, lists, sizes, at)
                if sums[row, 4] > _BUSY_TRACKS or pts[i] > _BUSY_PT or sums[row, 9] > busy_cone:
                    n = _rank(keys, scores, bits, lists, sizes, at)
                    _strongest(edges[n_busy], keys[:n], lists, at, core, pts[i], showers)
                    busy[n_busy] = row
                    n_busy += 1
    return sums, busy[:n_busy], edges[:n_busy]


@_part
def _gather(
    lists: Array, sizes: Array, anchors: grid.Grid, eta: Array, phi: Array, pt: Array, kinds: Array
) -> None:
    """List the anchors near the box around these particles, with phi continued across the seam."""
    left, right, bottom, top = eta[0], eta[0], phi[0], phi[0]
    for k in range(len(eta)):
        left, right = min(left, eta[k]), max(right, eta[k])
        bottom, top = min(bottom, phi[k]), max(top, phi[k])
    _, _, order, etas, phis = anchors
    sizes[0] = sizes[1] = sizes[2] = 0
    for k in grid.band(anchors, left - 2 * RADIUS, right + 2 * RADIUS):
        j, angle = order[k], phis[k] - 2 * np.pi * np.rint((phis[k] - top) / (2 * np.pi))
        x, y = max(left - etas[k], etas[k] - right, 0), max(bottom - angle, angle - top, 0)
        kind, n = kinds[j], sizes[kinds[j]]
        lists[kind, _ETA, n], lists[kind, _PHI, n] = etas[k], angle
        lists[kind, _PT, n], lists[kind, _INDEX, n] = pt[j], j
        sizes[kind] += x * x + y * y < 1.001 * (_CONES[5] if kind == LEADING else _CONES[4])
    for kind in range(3):
        while sizes[kind] % _LANES:
            for field in range(4):
                lists[kind, field, sizes[kind]] = 1e3
            sizes[kind] += 1


@_part
def _apart(lists: Array, kind: int, k: int, at: Place) -> tuple[Any, Any, Any]:
    """The steps in eta and phi to an anchor, and their square: far, for the particle itself."""
    x, y = lists[kind, _ETA, k] - at[0], lists[kind, _PHI, k] - at[1]
    return x, y, np.float32(1) if lists[kind, _INDEX, k] == at[2] else x * x + y * y


@_part
def _sums(lists: Array, sizes: Array, kind: Any, at: Place, limit: Any) -> tuple[Any, Any, Any]:
    """pT in four cones and within `limit`, counts in two, and the steps weighted by pT squared."""
    zero, one = np.float32(0), np.float32(1)
    a = b = c = d = e = close = count = zero
    core = core_x = core_y = spread = np.float64(0)
    for k in range(sizes[kind]):
        x, y, squared = _apart(lists, kind, k, at)
        pt = lists[kind, _PT, k]
        pt = pt if squared < limit else zero
        a += pt if squared <= _CONES[0] else zero
        b += pt if squared <= _CONES[1] else zero
        c += pt if squared <= _CONES[2] else zero
        d += pt if squared <= _CONES[3] else zero
        e += pt
        close += one if squared <= _CONES[2] else zero
        count += one if squared < limit else zero
        w = np.float64(pt * pt)
        core += w
        core_x += w * x
        core_y += w * y
        spread += w * squared
    return (a, b, c, d, e), (close, count), (core, core_x, core_y, spread)


@_part
def _describe(sums: Array, row: int, lists: Array, sizes: Array, at: Place) -> tuple[float, float]:
    """Fill a row of sums, and return the steps to the local core.

    0-4 leading-vertex pT, 5-9 neutral pT, 10-12 pileup-track pT, 13-14 counts of leading-vertex
    tracks, 15-16 nearness and width of the core, 17-19 the wide cone's pT, count and nearness.
    """
    kinds = np.int64(LEADING), np.int64(NEUTRAL), np.int64(PILEUP)  # one compilation for all
    tracks, counts, first = _sums(lists, sizes, kinds[0], at, _CONES[4])
    neutrals, _, second = _sums(lists, sizes, kinds[1], at, _CONES[4])
    pileup = _sums(lists, sizes, kinds[2], at, _CONES[4])[0]
    for cone in range(5):
        sums[row, cone], sums[row, 5 + cone] = tracks[cone], neutrals[cone]
    sums[row, 10], sums[row, 11], sums[row, 12] = pileup[1], pileup[3], pileup[4]
    sums[row, 13], sums[row, 14] = counts
    core = first[0] + second[0]
    scale = 1 / max(core, 1e-30)
    x, y = (first[1] + second[1]) * scale, (first[2] + second[2]) * scale
    sums[row, 15] = (core > 0) * _nearness(x, y)
    sums[row, 16] = 50 * np.sqrt(max((first[3] + second[3]) * scale - x * x - y * y, 0))
    tracks, counts, wide = _sums(lists, sizes, kinds[0], at, _CONES[5])
    scale = 1 / max(wide[0], 1e-30)
    sums[row, 17], sums[row, 18] = tracks[4], counts[1]
    sums[row, 19] = (wide[0] > 0) * 2 * _nearness(wide[1] * scale, wide[2] * scale)
    return x, y


@_part
def _nearness(x: float, y: float) -> float:
    return RADIUS / np.sqrt(x * x + y * y + 1e-4)


@_part
def _rank(keys: Array, scores: Array, bits: Array, lists: Array, sizes: Array, at: Place) -> int:
    """Give each anchor in the cone a key, and return their number.

    Keys sort as pT over delta R squared does, since they begin with the `bits` of those `scores`.
    They end with the anchor's place in the lists.
    """
    n = 0
    for kind in range(3):
        bonus = np.float32(4 if kind == LEADING else 1)
        for k in range(sizes[kind]):
            squared = _apart(lists, kind, k, at)[2]
            score = bonus * lists[kind, _PT, k] / (squared + np.float32(1e-4))
            scores[k] = score if squared < _CONES[4] else np.float32(0)
        for k in range(sizes[kind]):
            keys[n] = np.int64(bits[k]) << 30 | k << 2 | kind
            n += bits[k] > 0
    return n


@_part
def _strongest(
    edges: Array, keys: Array, lists: Array, at: Place, core: Any, own_pt: float, showers: Array
) -> None:
    """Describe the anchors of highest key.

    0-2 their kind, 3 pT, 4 nearness, 5 shower, 6 nearness to the core, and for two photons
    7 how near their mass is to a pion's.
    """
    edges.fill(0)
    key = 2**62
    for slot in range(min(len(keys), NEIGHBOURS)):
        last, key = key, 0
        for k in range(len(keys)):
            key = max(key, keys[k] if keys[k] < last else 0)
        kind, k = key & 3, key % 2**30 >> 2
        (x, y, squared), pt = _apart(lists, kind, k, at), lists[kind, _PT, k]
        shower, pair = showers[int(lists[kind, _INDEX, k])], own_pt * pt * squared / _PION_MASS**2
        edges[slot, kind], edges[slot, 3] = 1, pt
        edges[slot, 4], edges[slot, 5] = RADIUS / np.sqrt(squared + 2.5e-5), shower / 2
        edges[slot, 6] = _nearness(x - core[0], y - core[1])
        edges[slot, 7] = (shower + showers[int(at[2])] > 1) * pair / (abs(pair * pair - 1) + 0.02)
