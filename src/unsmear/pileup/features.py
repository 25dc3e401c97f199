"""What the network sees of each particle without a vertex.

Its surroundings are made of *anchors*: leading-vertex tracks, and other particles above
`cones.ANCHOR_PT`. Softer ones say little about their neighbours, and would cost far more.
"""

from dataclasses import dataclass

import numpy as np

from unsmear.physics.ragged import Array
from unsmear.pileup import cones
from unsmear.pileup.data import Crossings

# Own pT and |eta| and the cones of leading-vertex tracks come first: pileup leaves them unchanged.
N_INVARIANT = 7
TRACK_PT = 6  # the widest of those cones
VERTICES, SHOWER, UNDERLYING, N_FEATURES = range(2 + cones.N_SUMS, 6 + cones.N_SUMS)
WIDE = VERTICES - 3  # the first of the features that look beyond the neighbours in the cone
_SOFT_TRACK = 2.0  # GeV; the leading vertex's number of softer ones measures the underlying event


@dataclass(frozen=True)
class Graph:
    """The particles without a vertex, and the neighbours of the busy ones among them."""

    index: Array  # (rows,) into the particles
    features: Array  # (rows, N_FEATURES)
    busy: Array  # (busy rows,) into the rows
    edges: Array  # (busy rows, NEIGHBOURS, N_EDGE_FEATURES); zeros where there are fewer

    @classmethod
    def of(cls, data: Crossings, busy_cone: float = 1e30) -> "Graph":
        """With more than `busy_cone` GeV of neutral anchors around it, any particle is busy."""
        particles, vertex, shower = data.particles, data.particles["vertex"], data.showers
        pt, eta, phi = (np.asarray(particles[name], np.float32) for name in ("pt", "eta", "phi"))
        kind = np.int8(cones.NEUTRAL) * (vertex < 0) + np.int8(cones.PILEUP) * (vertex > 0)
        sums, busy, edges = cones.surroundings(
            particles.offsets, pt, eta, phi, kind, shower, busy_cone
        )
        index, soft = np.flatnonzero(vertex < 0), np.flatnonzero((vertex == 0) & (pt < _SOFT_TRACK))
        rows, n_soft = (np.diff(np.searchsorted(i, particles.offsets)) for i in (index, soft))
        features = np.empty((len(index), N_FEATURES), np.float32)
        features[:, 0], features[:, 1] = np.log(pt[index]), np.abs(eta[index])
        features[:, 2:VERTICES], features[:, SHOWER] = _log1p(sums), shower[index]
        features[:, VERTICES] = np.log(np.maximum(data.vertices, 1)).repeat(rows)
        features[:, UNDERLYING] = np.log1p(n_soft).repeat(rows)
        return cls(index, features, busy, _log1p(edges))


def _log1p(values: Array) -> Array:
    """In place, and with the logarithm that NumPy has vector code for."""
    return np.log(np.add(values, 1, out=values), out=values)
