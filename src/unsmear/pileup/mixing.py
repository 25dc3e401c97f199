"""Events as training sees them: thinned, and mixed from a clean event and rejected pileup."""

from dataclasses import replace

import numpy as np

from unsmear.physics.kinematics import wrap
from unsmear.physics.ragged import Array, Ragged
from unsmear.pileup.cones import ANCHOR_PT
from unsmear.pileup.data import Crossings


def thinned(data: Crossings, rng: np.random.Generator) -> Crossings:
    """Without most soft particles, which are no anchors; `count` is how many each stands for."""
    particles = data.particles
    soft = (particles.pt <= ANCHOR_PT) & (particles["vertex"] != 0)
    chance = np.where(soft, (particles["vertex"] < 0) * np.maximum(particles.pt / 3, 0.02), 1)
    counted = particles.replace(count=(1 / np.maximum(chance, 0.02)).astype(np.float32))
    return replace(data, particles=counted.where(rng.random(particles.size) < chance))


def whole(data: Crossings) -> Crossings:
    """Every particle, with a `count` of 1."""
    return replace(data, particles=data.particles.replace(count=np.ones_like(data.particles.pt)))


def overlaid(
    clean: Crossings, noisy: Crossings, rejected: Array, rng: np.random.Generator
) -> Crossings:
    """Each clean event under the `rejected` particles of a noisy one. `label` marks its own."""
    donor = np.arange(len(clean)) % len(noisy)
    pileup = _reoriented(noisy.particles.where(rejected).take(donor), rng)
    own = clean.particles.replace(label=np.ones(clean.particles.size, bool))
    return Crossings(
        own.merge(pileup.replace(label=np.zeros(pileup.size, bool))),
        clean.vertices + noisy.vertices[donor] - 1,
        clean.weight,
    )


def _reoriented(particles: Ragged, rng: np.random.Generator) -> Ragged:
    turn = rng.uniform(-np.pi, np.pi, len(particles)).astype(np.float32)[particles.event]
    flip = rng.choice(np.array([-1, 1], np.float32), len(particles))[particles.event]
    return particles.replace(eta=particles.eta * flip, phi=wrap(particles.phi + turn))
