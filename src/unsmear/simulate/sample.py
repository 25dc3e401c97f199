"""One block of a sample, from Pythia to the branches of the event file."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path

import numpy as np

from unsmear.physics.clustering import cluster
from unsmear.physics.kinematics import polar, transverse_sum
from unsmear.physics.matching import match
from unsmear.physics.ragged import KINEMATICS, Array, Events, Ragged
from unsmear.simulate.detector_cards import Detector, JetDetector, ParticleDetector
from unsmear.simulate.jet_detector import detect_jets
from unsmear.simulate.overlay import POOL_COLUMNS, Pileup, draw_pileup, load_pool
from unsmear.simulate.particle_detector import count_vertices, detect_particles
from unsmear.simulate.pythia import MAX_SEED, generator
from unsmear.simulate.settings import Setting
from unsmear.simulate.truth import in_acceptance, truth_jets

BLOCK = 50  # events; changing it changes what a seed gives


class Stream(IntEnum):
    """Independent sequences of random numbers, so that pileup leaves the hard events alone."""

    HARD = 0
    POOL = 1
    OVERLAY = 2
    DETECTOR = 3


@dataclass(frozen=True)
class Job:
    """All that a worker needs to make any block of one sample."""

    settings: tuple[Setting, ...]
    detector: Detector
    pileup: Pileup
    radius: float
    seed: int
    scratch: Path  # holds the pileup pool

    def rng(self, stream: Stream, block: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, stream, block])

    def pythia_seed(self, stream: Stream, block: int) -> int:
        return int(self.rng(stream, block).integers(1, MAX_SEED))


@dataclass(frozen=True)
class Piece:
    """One block to make. `lhe` is the text of its LHE events, if it has any."""

    block: int
    size: int
    lhe: str


@contextmanager
def lhe_file_of(piece: Piece) -> Iterator[Path | None]:
    with tempfile.NamedTemporaryFile("w", encoding="utf-8", suffix=".lhe") as file:
        print(piece.lhe, end="", file=file, flush=True)
        yield Path(file.name) if piece.lhe else None


def pool_block(job: Job, settings: tuple[Setting, ...], piece: Piece) -> Ragged:
    """Soft collisions for the pileup pool, as far as the detector could see them."""
    pythia = generator(str(job.scratch), settings)
    collisions = pythia.run(piece.size, job.pythia_seed(Stream.POOL, piece.block)).particles
    return in_acceptance(_as_seen(collisions, job.detector), job.detector.max_eta).only(
        *POOL_COLUMNS
    )


def event_block(job: Job, piece: Piece) -> tuple[Events, dict[int, Array]]:
    """The events of one block, and their share of the cross-section estimate."""
    block = piece.block
    with lhe_file_of(piece) as lhe:
        pythia = generator(str(job.scratch), job.settings, lhe)
        hard = pythia.run(piece.size, job.pythia_seed(Stream.HARD, block), lhe)
    particles = _as_seen(hard.particles, job.detector)
    truth = truth_jets(particles, job.radius)
    if isinstance(job.detector, JetDetector):
        detected = detect_jets(truth, particles, job.detector, job.rng(Stream.DETECTOR, block))
    else:
        detected = _particle_level(job, job.detector, block, particles, truth)
    n = len(particles)
    events = {
        "run": np.full(n, job.seed),
        "luminosityBlock": np.full(n, block + 1),
        "event": (job.seed << 32) + block * BLOCK + 1 + np.arange(n),
        "genWeight": hard.weights,
        **detected,
        "GenJet": truth,
        **polar("GenMET", transverse_sum(particles.where(~particles["visible"]))),
    }
    return events, hard.tally


def _as_seen(particles: Ragged, detector: Detector) -> Ragged:
    massless = isinstance(detector, ParticleDetector) and detector.massless
    return particles.replace(mass=np.zeros(particles.size)) if massless else particles


def _particle_level(
    job: Job, card: ParticleDetector, block: int, particles: Ragged, truth: Ragged
) -> Events:
    hard = in_acceptance(particles, card.max_eta).only(*POOL_COLUMNS)
    pool = load_pool(job.scratch) if job.pileup.high else hard.take(np.arange(0))
    pileup, n_pileup = draw_pileup(pool, job.pileup, len(hard), job.rng(Stream.OVERLAY, block))
    candidates = detect_particles(
        hard.replace(collision=np.zeros(hard.size, np.int64)),
        pileup,
        card,
        job.rng(Stream.DETECTOR, block),
    )
    jets = cluster(candidates.where(~candidates["prompt"]), job.radius, card.min_jet_pt)
    return {
        "Jet": jets.replace(genJetIdx=match(jets, truth, job.radius / 2)),
        **polar("MET", -transverse_sum(candidates)),
        "PFCands": candidates.only(*KINEMATICS, "charge", "vertex", "pdgId", "hardFraction"),
        "PV_npvs": count_vertices(candidates),
        "GenCands": hard.only(*KINEMATICS, "charge", "pdgId"),
        "Pileup_nPU": n_pileup,
    }
