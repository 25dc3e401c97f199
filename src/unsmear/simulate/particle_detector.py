"""A detector of tracks, vertices and calorimeter cells."""

import numpy as np

from unsmear.physics.kinematics import wrap
from unsmear.physics.ragged import KINEMATICS, Array, Ragged
from unsmear.simulate.detector_cards import Calorimeter, ParticleDetector, Tracks, Vertices

_CANDIDATE = (*KINEMATICS, "charge", "vertex", "pdgId", "hardFraction", "prompt")


def detect_particles(
    hard: Ragged, pileup: Ragged, card: ParticleDetector, rng: np.random.Generator
) -> Ragged:
    """Candidates by falling pT, so that their order says nothing of their origin.

    Both inputs hold visible particles inside the acceptance, and `collision`: 0 for the hard
    one, from 1 for pileup.
    """
    # The hard collision draws first: its tracks are then the same with and without pileup.
    particles = _track(hard, card.tracks, rng).merge(_track(pileup, card.tracks, rng))
    particles = particles.replace(
        vertex=np.where(particles["tracked"], _vertex(particles, card.vertices, rng), -1),
        charge=np.where(particles["tracked"], particles["charge"], 0),
        hardFraction=(particles["collision"] == 0).astype(np.float64),
    )
    code = np.abs(particles["pdgId"])
    electromagnetic = ~particles["tracked"] & ((code == 11) | (code == 22))
    hadronic = ~particles["tracked"] & ~electromagnetic
    # As particle flow names them: leptons by their tracks, and else only the kind of shower.
    lepton = particles["tracked"] & ((code == 11) | (code == 13))
    seen = np.select(
        [lepton, electromagnetic, hadronic],
        [particles["pdgId"], 22, 130],
        211 * particles["charge"].astype(np.int32),
    )
    particles = particles.replace(pdgId=seen).only(*_CANDIDATE)
    candidates = particles.where(~electromagnetic & ~hadronic)
    if card.hcal:
        hadronic &= code != 13  # a muon without a track leaves nothing
    for showers, calorimeter in ((electromagnetic, card.ecal), (hadronic, card.hcal)):
        deposits = particles.where(showers)
        candidates = candidates.merge(
            _cells(deposits, calorimeter, rng) if calorimeter else deposits
        )
    return candidates.by_falling_pt()


def count_vertices(candidates: Ragged) -> Array:
    """The leading vertex, plus the pileup vertices that have two or more tracks."""
    tracks = candidates.only("vertex").where(candidates["vertex"] > 0)
    stride = tracks["vertex"].max(initial=0) + 1
    keys, n_tracks = np.unique(tracks.event * stride + tracks["vertex"], return_counts=True)
    return 1 + np.bincount(keys[n_tracks > 1] // stride, minlength=len(candidates))


def _track(particles: Ragged, card: Tracks, rng: np.random.Generator) -> Ragged:
    region = np.searchsorted(card.max_eta, np.abs(particles.eta))
    tracked = (particles["charge"] != 0) & (particles.pt > card.min_pt)
    tracked &= rng.random(particles.size) < np.array([*card.efficiency, 0])[region]
    error = np.array([*card.resolution, 0])[region] * rng.normal(size=particles.size)
    return particles.replace(pt=particles.pt * np.exp(error * tracked), tracked=tracked)


def _vertex(particles: Ragged, card: Vertices, rng: np.random.Generator) -> Array:
    collision = particles["collision"]
    z = rng.normal(0, card.spread, (len(particles), collision.max(initial=0) + 1))
    merged = np.abs(z - z[:, :1]) < card.window
    return np.where(merged[particles.event, collision], 0, collision)


def _cells(deposits: Ragged, card: Calorimeter, rng: np.random.Generator) -> Ragged:
    """One massless candidate for each cell above threshold, at a random point of the cell."""
    n_phi = round(2 * np.pi / card.cell)
    row = np.floor(deposits.eta / card.cell).astype(np.int64)
    column = np.floor((deposits.phi / (2 * np.pi) + 0.5) * n_phi).astype(np.int64) % n_phi
    key = (deposits.event * (2 * np.abs(row).max(initial=0) + 1) + row) * n_phi + column
    _, first, cell = np.unique(key, return_index=True, return_inverse=True)

    energy = np.hypot(deposits.pt * np.cosh(deposits.eta), deposits.mass)
    total = np.bincount(cell, energy)
    sigma = np.sqrt(card.stochastic**2 / total + card.constant**2)
    # Log-normal with that mean and width, since a Gaussian gives soft cells negative energy.
    variance = np.log1p(sigma**2)
    measured = total * rng.lognormal(-variance / 2, np.sqrt(variance))
    eta = (row[first] + rng.random(len(first))) * card.cell
    cells = Ragged.from_counts(
        np.bincount(deposits.event[first], minlength=len(deposits)),
        pt=measured / np.cosh(eta),
        eta=eta,
        phi=wrap(2 * np.pi * ((column[first] + rng.random(len(first))) / n_phi - 0.5)),
        mass=np.zeros(len(first)),
        charge=np.zeros(len(first), np.int8),
        vertex=np.full(len(first), -1),
        pdgId=deposits["pdgId"][first],
        hardFraction=np.bincount(cell, energy * deposits["hardFraction"]) / total,
        prompt=np.bincount(cell, energy * deposits["prompt"]) > total / 2,
    )
    return cells.where(measured > card.min_energy)
