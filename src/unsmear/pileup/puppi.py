"""PUPPI (Bertolini, Harris, Low and Tran, arXiv:1407.6013)."""

from dataclasses import dataclass

import numba
import numpy as np
from scipy.special import erf

from unsmear.physics.ragged import Array
from unsmear.pileup import grid
from unsmear.pileup.data import Crossings


@dataclass(frozen=True)
class Region:
    """A neutral up to `max_eta` is dropped if weight x pT < `floor` + `slope` x vertices."""

    max_eta: float
    floor: float
    slope: float
    median_scale: float = 1.0
    rms_scale: float = 1.0


@dataclass(frozen=True)
class Puppi:
    """The first region is the tracker. Outside it, every particle counts as a neighbour."""

    radius: float
    min_radius: float
    min_weight: float
    regions: tuple[Region, ...]
    reference_eta: float = np.inf  # pileup tracks inside this give the median and RMS

    def __call__(self, data: Crossings) -> Array:
        particles, vertex = data.particles, data.particles["vertex"]
        pt, eta, phi = (particles[name].astype(np.float32) for name in ("pt", "eta", "phi"))
        region = np.searchsorted([r.max_eta for r in self.regions], np.abs(eta))
        table = np.array([[r.floor, r.slope, r.median_scale, r.rms_scale] for r in self.regions])
        cut = table[region, 0] + table[region, 1] * data.vertices[particles.event]
        candidate = (vertex < 0) & (particles.pt >= cut)  # no weight lifts the others over the cut
        reference = (vertex > 0) & (np.abs(eta) < self.reference_eta)
        weight = (vertex == 0).astype(np.float32)
        for inside, neighbours in ((region == 0, vertex == 0), (region > 0, particles.pt > 0)):
            if (here := candidate & inside).any():
                alpha, median, rms = _alphas(
                    particles.offsets,
                    pt,
                    eta,
                    phi,
                    neighbours,
                    reference,
                    here,
                    self.radius,
                    self.min_radius,
                )
                event, scales = particles.event[here], table[region[here]]
                pull = (alpha[here] - median[event] * scales[:, 2]) / (rms[event] * scales[:, 3])
                w = erf(np.maximum(pull, 0) / np.sqrt(2))  # the chi-square CDF of pull^2
                weight[here] = w * (w >= self.min_weight) * (w * particles.pt[here] >= cut[here])
        return weight


PRESETS = {
    "pumml": Puppi(0.3, 0.02, 0.1, (Region(np.inf, 0.1, 0.007),)),
    "cms": Puppi(
        0.4,
        0.01,
        0.01,
        (
            Region(2.5, 0.2, 0.015),
            Region(3.0, 1.7, 0.08, 0.90, 1.20),
            Region(np.inf, 2.0, 0.08, 0.75, 0.95),
        ),
        reference_eta=2.0,
    ),
}


@numba.njit(cache=True, nogil=True)
def _alphas(
    offsets: Array,
    pt: Array,
    eta: Array,
    phi: Array,
    neighbour: Array,
    reference: Array,
    wanted: Array,
    radius: float,
    min_radius: float,
) -> tuple[Array, Array, Array]:
    """alpha = ln sum(pT^2 / dR^2), and each event's median and lower RMS over `reference`.

    An event with no reference has no pileup to reject: its median lies below every alpha.
    """
    alpha = np.full(len(pt), -1e3)
    median, rms = np.full(len(offsets) - 1, -1e6), np.ones(len(offsets) - 1)
    for event in range(len(offsets) - 1):
        start, stop = offsets[event], offsets[event + 1]
        cells = grid.build(start + np.flatnonzero(neighbour[start:stop]), eta, phi, radius)
        index, squared = np.empty(stop - start + 1, np.int64), np.empty(stop - start + 1)
        for i in range(start, stop):
            if wanted[i] or reference[i]:
                total = 0.0
                for k in range(grid.near(cells, eta[i], phi[i], index, squared)):
                    if squared[k] > min_radius**2:
                        total += pt[index[k]] ** 2 / squared[k]
                if total > 0:
                    alpha[i] = np.log(total)
        known = alpha[start:stop][reference[start:stop] & (alpha[start:stop] > -1e3)]
        if len(known):
            median[event] = np.median(known)
            below = known[known <= median[event]] - median[event]
            rms[event] = max(np.sqrt(np.mean(below**2)), 1e-5)
    return alpha, median, rms
