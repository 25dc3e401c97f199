"""What is diffused: the residual to the detector jet, or the paper's seven components."""

import numpy as np

from unsmear.physics.kinematics import cartesian, collider, wrap
from unsmear.physics.ragged import Array, Ragged

_MASS_FLOOR = 0.03  # keeps the logarithm of a massless jet finite


def mass_shape(jets: Ragged) -> Array:
    """log(m / pT + 0.03), which depends far less on pT than the mass does."""
    return np.log(jets.mass / jets.pt + _MASS_FLOOR)


class Residual:
    """Truth minus detector in log pT, eta, phi and `mass_shape`. Any value is a real jet."""

    width = 4

    @staticmethod
    def describe(jets: Ragged) -> Array:
        log_pt, shape = np.log(jets.pt), mass_shape(jets)
        columns = (log_pt, jets.eta, shape, np.abs(jets.eta), 1 / np.sqrt(jets.pt))
        return np.stack([*columns, np.cos(jets.phi), np.sin(jets.phi)], axis=1)

    @staticmethod
    def encode(truth: Ragged, jets: Ragged) -> Array:
        angles = (truth.eta - jets.eta, wrap(truth.phi - jets.phi))
        shape = mass_shape(truth) - mass_shape(jets)
        return np.stack([np.log(truth.pt / jets.pt), *angles, shape], axis=1)

    @staticmethod
    def decode(x: Array, jets: Ragged) -> dict[str, Array]:
        pt = jets.pt * np.exp(x[:, 0])
        return {
            "pt": pt,
            "eta": jets.eta + x[:, 1],
            "phi": wrap(jets.phi + x[:, 2]),
            "mass": pt * np.maximum(np.exp(mass_shape(jets) + x[:, 3]) - _MASS_FLOOR, 0),
        }


class Components:
    """pT, eta, phi, E, px, py and pz, each sampled freely (D3PU, section 2.3)."""

    width = 7
    scale = np.array([1000, 4.4, 3.5, 4000, 1000, 1000, 4000])  # from the authors' code

    @classmethod
    def describe(cls, jets: Ragged) -> Array:
        px, py, pz, energy = cartesian(jets)
        return np.stack([jets.pt, jets.eta, jets.phi, energy, px, py, pz], axis=1) / cls.scale

    @classmethod
    def encode(cls, truth: Ragged, jets: Ragged) -> Array:
        return cls.describe(truth)

    @classmethod
    def decode(cls, x: Array, jets: Ragged) -> dict[str, Array]:
        pt, eta, phi, energy, px, py, pz = (x * cls.scale).T
        mass = collider(px, py, pz, energy)["mass"]
        sampled = {"energy": energy, "px": px, "py": py, "pz": pz}
        return {"pt": pt, "eta": eta, "phi": wrap(phi), "mass": mass, **sampled}
