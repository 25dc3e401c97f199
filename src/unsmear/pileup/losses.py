"""Losses for the weighter. The default needs no labels and no matched events."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, logsigmoid

from unsmear.physics.kinematics import wrap
from unsmear.physics.ragged import Array, Ragged
from unsmear.pileup.data import Crossings
from unsmear.pileup.features import ANCHOR_PT, N_INVARIANT, Graph
from unsmear.pileup.network import Weighter
from unsmear.pileup.transport import random_directions, sliced_distance

TRANSPORT = 0.02  # relative to the mixed-event term
_PROJECTIONS = 8
_QUIET = 0.25  # importance of particles far from any activity, which no jet will hold


@dataclass(frozen=True)
class Batch:
    """Unrelated noisy and clean events. Their particles have `count`: see `thinned`."""

    noisy: Crossings
    clean: Crossings
    seed: int


def thinned(data: Crossings, rng: np.random.Generator) -> Crossings:
    """Without most soft particles, which are no anchors; `count` is how many each stands for."""
    particles = data.particles
    soft = (particles.pt <= ANCHOR_PT) & (particles["vertex"] != 0)
    chance = np.where(soft, (particles["vertex"] < 0) * np.maximum(particles.pt / 3, 0.02), 1)
    counted = particles.replace(count=(1 / np.maximum(chance, 0.02)).astype(np.float32))
    return replace(data, particles=counted.where(rng.random(particles.size) < chance))


def weakly_supervised(model: Weighter, batch: Batch) -> Tensor:
    """Ensemble transport from the weighted noisy sample to the clean one, plus mixed events.

    What the model rejects from a noisy event is real pileup. Laid over a clean event, it gives an
    event in which the origin of each particle is known, so the model also learns from features
    that change with pileup, which the transport term must leave out.
    """
    rng, noisy, clean = np.random.default_rng(batch.seed), batch.noisy, batch.clean
    real = Graph.of(noisy)
    weight = model(real).sigmoid()
    rejected = noisy.particles["vertex"] > 0
    rejected[real.index] = rng.random(len(weight)) > weight.detach().cpu().numpy()
    donor = np.arange(len(clean)) % len(noisy)
    pileup = _reoriented(noisy.particles.where(rejected).take(donor), rng)
    mixed = Crossings(
        clean.particles.replace(label=np.ones(clean.particles.size, bool)).merge(
            pileup.replace(label=np.zeros(pileup.size, bool))
        ),
        clean.vertices + noisy.vertices[donor] - 1,
        clean.weight,
    )
    graph = Graph.of(mixed)
    label = mixed.particles["label"][graph.index]

    # A clean event's own few pileup collisions carry the label 1 too, and this is their share.
    share = np.maximum(clean.vertices - 1, 0) / np.maximum(mixed.vertices - 1, 1)
    share = model.tensor(np.clip(share, 1e-9, 0.9)[mixed.particles.event[graph.index]])
    logit, importance = model(graph), _importance(mixed, graph)
    log_clean = torch.logaddexp(logsigmoid(logit), logsigmoid(-logit) + share.log())
    likelihood = torch.where(model.tensor(label), log_clean, logsigmoid(-logit) + (-share).log1p())
    mixing = -(likelihood * model.tensor(importance)).sum() / len(clean)

    left_in = max(clean.vertices.mean() - 1, 0) / max(noisy.vertices.mean() - 1, 1)
    transport = _ensemble_distance(
        model,
        real,
        (weight + left_in * (1 - weight)) * model.tensor(_mass(noisy, real)) * 2 / len(noisy),
        noisy.particles.event[real.index] % 2 == 0,
        graph.features[label],
        _mass(mixed, graph)[label] / len(clean),
    )
    return (mixing + TRANSPORT * transport) / 100


def supervised(model: Weighter, batch: Batch) -> Tensor:
    """Cross entropy with the true hard fractions: the ceiling for any other loss."""
    graph = Graph.of(batch.noisy)
    truth = model.tensor(batch.noisy.particles["hardFraction"][graph.index])
    importance = model.tensor(_importance(batch.noisy, graph))
    loss = binary_cross_entropy_with_logits(model(graph), truth, importance, reduction="sum")
    return loss / len(batch.noisy) / 100


def _ensemble_distance(
    model: Weighter, real: Graph, mass: Tensor, first: Array, clean: Array, clean_mass: Array
) -> Tensor:
    """The distances from two halves of the noisy ensemble to the clean one, less their own.

    The subtraction removes the reward that small weights would get for fluctuating less.
    """
    points = model.inputs(model.tensor(np.vstack([real.features, clean])))[:, :N_INVARIANT]
    a, b, target = mass * model.tensor(first), mass * model.tensor(~first), model.tensor(clean_mass)
    pairs = ((a, -target), (b, -target), (a - b, 0 * target))
    directions = random_directions(N_INVARIANT, _PROJECTIONS).to(points.device)
    distances = sliced_distance(points, torch.stack([torch.cat(p) for p in pairs]), directions)
    return distances[0] + distances[1] - distances[2]


def _mass(data: Crossings, graph: Graph) -> Array:
    """pT, levelled off so that a few hard particles do not drown the rest."""
    return np.minimum(data.particles.pt[graph.index], 5) * data.particles["count"][graph.index]


def _importance(data: Crossings, graph: Graph) -> Array:
    """Any function of the features leaves the best weights as they are; it only steers effort."""
    importance = np.full(len(graph.index), _QUIET, np.float32)
    importance[graph.busy] = np.minimum(_QUIET + np.expm1(graph.features[graph.busy, 6]) / 20, 2)
    return importance * _mass(data, graph)


def _reoriented(particles: Ragged, rng: np.random.Generator) -> Ragged:
    turn = rng.uniform(-np.pi, np.pi, len(particles)).astype(np.float32)[particles.event]
    flip = rng.choice(np.array([-1, 1], np.float32), len(particles))[particles.event]
    return particles.replace(eta=particles.eta * flip, phi=wrap(particles.phi + turn))
