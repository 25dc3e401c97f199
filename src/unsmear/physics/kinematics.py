"""Conversions between collider and Cartesian coordinates, and sums over events."""

import numpy as np

from unsmear.physics.ragged import KINEMATICS, Array, Events, Ragged

MAX_ETA = 20.0  # beyond any detector; a larger value is a placeholder such as -999


def wrap(phi: Array) -> Array:
    """Angles in [-pi, pi]; those already there keep every bit."""
    return phi - 2 * np.pi * np.round(phi / (2 * np.pi))


def is_sound(objects: Ragged) -> Array:
    """Which objects are finite and have a positive pT."""
    finite = np.logical_and.reduce([np.isfinite(objects[name]) for name in KINEMATICS])
    return finite & (objects.pt > 0) & (np.abs(objects.eta) < MAX_ETA)


def cartesian(objects: Ragged) -> tuple[Array, Array, Array, Array]:
    """px, py, pz and E, in double precision since masses are differences of them."""
    pt, eta, phi, mass = (objects[name].astype(np.float64) for name in KINEMATICS)
    pz = pt * np.sinh(eta)
    return pt * np.cos(phi), pt * np.sin(phi), pz, np.sqrt(pt**2 + pz**2 + mass**2)


def squared_mass(px: Array, py: Array, pz: Array, energy: Array) -> Array:
    return energy**2 - px**2 - py**2 - pz**2


def collider(px: Array, py: Array, pz: Array, energy: Array) -> dict[str, Array]:
    """pt, eta, phi and mass; a negative squared mass gives a mass of 0."""
    pt = np.hypot(px, py)
    return {
        "pt": pt,
        "eta": np.arcsinh(pz / np.maximum(pt, 1e-30)),
        "phi": np.arctan2(py, px),
        "mass": np.sqrt(np.maximum(squared_mass(px, py, pz, energy), 0)),
    }


def transverse_sum(objects: Ragged) -> Array:
    """Each event's vector sum of pT, as px + i py."""
    pt, phi = objects.pt, objects.phi
    return objects.sum(pt * np.cos(phi)) + 1j * objects.sum(pt * np.sin(phi))


def polar(name: str, vector: Array) -> dict[str, Array]:
    """The `<name>_pt` and `<name>_phi` branches of px + i py."""
    return {f"{name}_pt": np.abs(vector), f"{name}_phi": np.angle(vector)}


def transverse(events: Events, name: str) -> Array:
    """px + i py from the branches that `polar` makes."""
    return events[f"{name}_pt"] * np.exp(1j * events[f"{name}_phi"])


def scaled(particles: Ragged, weight: Array) -> Ragged:
    """The four-vectors times their weights, without those of weight 0."""
    keep = weight > 0
    kept = particles.only(*KINEMATICS).where(keep)
    return kept.replace(pt=kept.pt * weight[keep], mass=kept.mass * weight[keep])
