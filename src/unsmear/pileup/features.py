"""What the network sees of each particle without a vertex.

Its surroundings are made of *anchors*: leading-vertex tracks, and other particles above
`ANCHOR_PT`. Softer ones say little about their neighbours, and leaving them out keeps the cost low.
"""

from dataclasses import dataclass

import numba
import numpy as np

from unsmear.physics.matching import delta_phi
from unsmear.physics.ragged import Array
from unsmear.pileup import grid
from unsmear.pileup.data import Crossings

ANCHOR_PT = 1.5
RADIUS = 0.4
NEIGHBOURS = 10
N_FEATURES = 20
N_EDGE_FEATURES = 5
# Own pT and |eta| and the cones of leading-vertex tracks come first: pileup leaves them unchanged.
N_INVARIANT = 7
_CONES = np.array([0.025, 0.05, 0.1, 0.2, RADIUS]) ** 2
_BUSY_TRACKS = 3.0  # GeV of leading-vertex tracks in the cone, above which attention is worth it
_BUSY_PT = 2.5  # and the same for the particle itself, or eight times that for its neutral anchors


@dataclass(frozen=True)
class Graph:
    """The particles without a vertex, and the neighbours of the busy ones among them."""

    index: Array  # (rows,) into the particles
    features: Array  # (rows, N_FEATURES)
    busy: Array  # (busy rows,) into the rows
    edges: Array  # (busy rows, NEIGHBOURS, N_EDGE_FEATURES); zeros where there are fewer

    @classmethod
    def of(cls, data: Crossings) -> "Graph":
        particles, vertex = data.particles, data.particles["vertex"]
        pt, eta, phi = (particles[name].astype(np.float32) for name in ("pt", "eta", "phi"))
        kind = np.where(vertex == 0, 0, np.where(vertex < 0, 1, 2)).astype(np.int8)
        index = np.flatnonzero(vertex < 0)
        cones, busy, edges = _surroundings(particles.offsets, pt, eta, phi, kind)
        own = np.stack([np.log(pt[index]), np.abs(eta[index])], axis=1)
        pileup = np.log(np.maximum(data.vertices, 1), dtype=np.float32)[
            particles.event[index], None
        ]
        np.log1p(edges, out=edges)
        return cls(index, np.hstack([own, np.log1p(cones), pileup]), busy, edges)


@numba.njit(cache=True, nogil=True, fastmath=True)
def _surroundings(
    offsets: Array, pt: Array, eta: Array, phi: Array, kind: Array
) -> tuple[Array, Array, Array]:
    """For particles of kind 1; kinds 0 and 2 are tracks of the leading vertex and of pileup.

    Cone sums: 0-4 leading-vertex pT, 5-9 neutral pT, 10-12 pileup-track pT, 13-14 counts of
    leading-vertex tracks, 15-16 distance from and width of the local core.
    """
    n_rows = np.count_nonzero(kind == 1)
    cones = np.zeros((n_rows, N_FEATURES - 3), np.float32)
    busy = np.empty(n_rows, np.int64)
    edges = np.empty(
        (n_rows, NEIGHBOURS, N_EDGE_FEATURES), np.float32
    )  # untouched rows cost nothing
    row = n_busy = 0
    for event in range(len(offsets) - 1):
        start, stop = offsets[event], offsets[event + 1]
        anchors = start + np.flatnonzero((kind[start:stop] == 0) | (pt[start:stop] > ANCHOR_PT))
        cells = grid.build(anchors, eta, phi, RADIUS)
        index, squared = (
            np.empty(len(anchors) + 1, np.int64),
            np.empty(len(anchors) + 1, np.float32),
        )
        score, sums = np.empty_like(squared), np.empty((4, len(_CONES)))
        for i in range(start, stop):
            if kind[i] != 1:
                continue
            n = grid.near(cells, eta[i], phi[i], index, squared)
            sums[:] = 0
            core = d_eta = d_phi = width = 0.0
            for k in range(n):
                j, ring = index[k], 0
                if j == i:
                    continue
                for edge in _CONES[:-1]:
                    ring += squared[k] > edge
                sums[kind[j], ring] += pt[j]
                sums[3, ring] += kind[j] == 0
                if kind[j] != 2:
                    w = pt[j] * pt[j]
                    core += w
                    d_eta += w * (eta[j] - eta[i])
                    d_phi += w * delta_phi(phi[j], phi[i])
                    width += w * squared[k]
            for ring in range(1, len(_CONES)):
                for what in range(4):
                    sums[what, ring] += sums[what, ring - 1]
            for ring in range(len(_CONES)):
                cones[row, ring], cones[row, 5 + ring] = sums[0, ring], sums[1, ring]
            cones[row, 10], cones[row, 11], cones[row, 12] = sums[2, 1], sums[2, 3], sums[2, 4]
            cones[row, 13], cones[row, 14] = sums[3, 2], sums[3, 4]
            if core > 0:
                offset = (d_eta**2 + d_phi**2) / core**2
                cones[row, 15] = RADIUS / np.sqrt(offset + 1e-4)
                cones[row, 16] = 50 * np.sqrt(max(width / core - offset, 0))
            if sums[0, -1] > _BUSY_TRACKS or pt[i] > _BUSY_PT or sums[1, -1] > 8 * _BUSY_PT:
                for k in range(n):
                    bonus = 4 if kind[index[k]] == 0 else 1
                    score[k] = bonus * pt[index[k]] / (squared[k] + 1e-4) * (index[k] != i)
                _strongest(edges[n_busy], score[:n], index, squared, pt, kind)
                busy[n_busy] = row
                n_busy += 1
            row += 1
    return cones, busy[:n_busy], edges[:n_busy]


@numba.njit(cache=True, inline="always")
def _strongest(
    edges: Array, score: Array, index: Array, squared: Array, pt: Array, kind: Array
) -> None:
    """Describe the anchors of highest score: their kind, their pT and their nearness."""
    edges[:] = 0
    for slot in range(min(NEIGHBOURS, len(score))):
        k = np.argmax(score)
        if score[k] <= 0:
            break
        score[k] = 0
        edges[slot, kind[index[k]]] = 1
        edges[slot, 3], edges[slot, 4] = pt[index[k]], RADIUS / np.sqrt(squared[k] + 2.5e-5)
