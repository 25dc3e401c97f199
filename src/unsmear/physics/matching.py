"""Pairing of detector jets with truth jets."""

import numba
import numpy as np

from unsmear.physics.ragged import Array, Ragged


@numba.njit(cache=True, inline="always")
def delta_phi(a: float, b: float) -> float:
    """a - b in [-pi, pi], for angles that are themselves in that range."""
    difference = a - b
    if difference > np.pi:
        return difference - 2 * np.pi
    return difference + 2 * np.pi if difference < -np.pi else difference


def match(jets: Ragged, truth: Ragged, radius: float) -> Array:
    """For each jet, its partner's index within the event, or -1: one-to-one, closest pair first."""
    return _match(*_directions(jets), *_directions(truth), radius)


def flat_index(jets: Ragged, truth: Ragged, index: Array) -> Array:
    """Indices within events as indices into the truth columns; -1 where one points at nothing."""
    inside = (index >= 0) & (index < truth.counts[jets.event])
    return np.where(inside, index + truth.offsets[jets.event], -1)


def _directions(objects: Ragged) -> tuple[Array, Array, Array]:
    return objects.offsets, objects.eta.astype(np.float64), objects.phi.astype(np.float64)


@numba.njit(cache=True)
def _match(
    offsets: Array,
    eta: Array,
    phi: Array,
    truth_offsets: Array,
    truth_eta: Array,
    truth_phi: Array,
    radius: float,
) -> Array:
    partner = np.full(len(eta), -1, np.int32)
    taken = np.zeros(len(truth_eta), np.bool_)
    for event in range(len(offsets) - 1):
        pairs = []
        for i in range(offsets[event], offsets[event + 1]):
            for j in range(truth_offsets[event], truth_offsets[event + 1]):
                distance = (eta[i] - truth_eta[j]) ** 2 + delta_phi(phi[i], truth_phi[j]) ** 2
                if distance < radius**2:
                    pairs.append((distance, i, j))
        pairs.sort()
        for _, i, j in pairs:
            if partner[i] < 0 and not taken[j]:
                partner[i], taken[j] = j - truth_offsets[event], True
    return partner
