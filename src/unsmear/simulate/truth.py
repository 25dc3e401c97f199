"""From Pythia's event record to stable particles and truth jets."""

from typing import Any

import awkward as ak
import numba
import numpy as np

from unsmear.physics.clustering import cluster
from unsmear.physics.kinematics import collider
from unsmear.physics.matching import delta_phi
from unsmear.physics.ragged import Array, Ragged

MIN_JET_PT = 10.0
MAX_PARTICLE_ETA = 6.0
DRESSING_RADIUS = 0.1


def final_state(record: ak.Array, particle_data: Any) -> Ragged:
    """Stable particles: kinematics, `pdgId`, `charge`, and the flags `visible` and `prompt`.

    `prompt` marks electrons and muons that come from no hadron, and the photons around them.
    """
    flat = ak.flatten(record)
    code, mother = ak.to_numpy(flat.id), ak.to_numpy(flat.mother1)
    everything = Ragged.from_counts(ak.to_numpy(ak.num(record)))
    stable = ak.to_numpy(flat.status) > 0
    momentum = (ak.to_numpy(flat.p[axis])[stable] for axis in ("px", "py", "pz", "e"))
    codes, which = np.unique(code[stable], return_inverse=True)
    particles = everything.where(stable).replace(
        **{**collider(*momentum), "mass": ak.to_numpy(flat.m)[stable]},
        pdgId=code[stable],
        charge=np.array([particle_data.chargeType(c) // 3 for c in codes.tolist()], "i1")[which],
        visible=np.array([particle_data.isVisible(c) for c in codes.tolist()], bool)[which],
    )
    leptons = _prompt_leptons(everything.offsets, np.abs(code), mother, stable)[stable]
    prompt = _dress(particles.offsets, particles.eta, particles.phi, code[stable] == 22, leptons)
    return particles.replace(prompt=prompt)


def in_acceptance(particles: Ragged, max_eta: float = MAX_PARTICLE_ETA) -> Ragged:
    return particles.where(particles["visible"] & (np.abs(particles.eta) < max_eta))


def truth_jets(particles: Ragged, radius: float) -> Ragged:
    """Anti-kT jets of the visible particles, without prompt leptons."""
    visible = in_acceptance(particles)
    return cluster(visible.where(~visible["prompt"]), radius, MIN_JET_PT)


@numba.njit(cache=True)
def _prompt_leptons(offsets: Array, code: Array, mother: Array, stable: Array) -> Array:
    prompt = np.zeros(len(code), np.bool_)
    for event in range(len(offsets) - 1):
        for i in range(offsets[event], offsets[event + 1]):
            if stable[i] and code[i] in (11, 13):
                parent = i
                while code[parent] in (11, 13, 15):
                    parent = offsets[event] + mother[parent]
                # Hadrons have codes from 100; onia have 99xxxxx, other new particles seven digits.
                hadron = 100 <= code[parent] < 1_000_000 or code[parent] // 1_000_000 == 9
                # A lepton pair from a shower photon is part of its jet.
                prompt[i] = not hadron and code[parent] != 22
    return prompt


@numba.njit(cache=True)
def _dress(offsets: Array, eta: Array, phi: Array, photon: Array, lepton: Array) -> Array:
    dressed = lepton.copy()
    for event in range(len(offsets) - 1):
        members = range(offsets[event], offsets[event + 1])
        for i in members:
            if lepton[i]:
                for j in members:
                    distance = (eta[i] - eta[j]) ** 2 + delta_phi(phi[i], phi[j]) ** 2
                    dressed[j] |= photon[j] and distance < DRESSING_RADIUS**2
    return dressed
