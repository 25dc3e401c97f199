"""The weighter's loss: a sum of terms, of which a recipe chooses some."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, logsigmoid

from unsmear.physics.kinematics import transverse_sum
from unsmear.physics.ragged import Array, Ragged
from unsmear.pileup.data import Crossings
from unsmear.pileup.features import N_INVARIANT, TRACK_PT, Graph
from unsmear.pileup.mixing import overlaid
from unsmear.pileup.network import Weighter
from unsmear.pileup.transport import padded_distance, random_directions, sliced_distance

_PROJECTIONS = 8  # new ones at each step
_QUIET = 0.1  # importance of particles far from any activity, which no jet will hold


@dataclass(frozen=True)
class Batch:
    """Noisy and clean events. Their particles have `count`: see `mixing.thinned`."""

    noisy: Crossings
    clean: Crossings
    seed: int


@dataclass(frozen=True)
class Loss:
    """The coefficient of each term."""

    labels: float = 0  # cross entropy with the true hard fractions
    mixed: float = 0  # cross entropy in mixed events
    context: float = 0  # transport in the features that pileup leaves unchanged
    kinematic: float = 0  # transport in pT, eta and phi, as in the papers
    met: float = 0  # squared difference of MET in GeV, event by event
    ensemble: bool = True  # whether `kinematic` compares whole batches or single events

    def __call__(self, model: Weighter, batch: Batch) -> Tensor:
        real = Graph.of(batch.noisy)
        logit = model(real)
        weight, total = logit.sigmoid(), logit.new_zeros(())
        if self.labels:
            total = total + self.labels * _labelled(model, batch.noisy, real, logit)
        if self.mixed or self.context:
            rng, rejected = np.random.default_rng(batch.seed), batch.noisy.particles["vertex"] > 0
            rejected[real.index] = rng.random(len(weight)) > weight.detach().cpu().numpy()
            mixed = overlaid(batch.clean, batch.noisy, rejected, rng)
            graph = Graph.of(mixed)
        if self.mixed:
            total = total + self.mixed * _mixed(model, batch.clean, mixed, graph)
        if self.context:
            total = total + self.context * _context(model, batch, real, weight, mixed, graph)
        if self.kinematic:
            total = total + self.kinematic * _kinematic(model, batch, weight, self.ensemble)
        if self.met:
            total = total + self.met * _met(model, batch, weight)
        return total


def _labelled(model: Weighter, noisy: Crossings, graph: Graph, logit: Tensor) -> Tensor:
    truth = model.tensor(noisy.particles["hardFraction"][graph.index])
    importance = model.tensor(_importance(noisy, graph))
    return binary_cross_entropy_with_logits(logit, truth, importance, reduction="sum") / len(noisy)


def _mixed(model: Weighter, clean: Crossings, mixed: Crossings, graph: Graph) -> Tensor:
    """What the model rejects from a noisy event is real pileup.

    Laid over a clean event, it gives an event in which the origin of each particle is known, so
    the model also learns from features that change with pileup, which transport must leave out.
    """
    label = model.tensor(mixed.particles["label"][graph.index])
    # A clean event's own few pileup collisions carry the label 1 too, and this is their share.
    share = np.maximum(clean.vertices - 1, 0) / np.maximum(mixed.vertices - 1, 1)
    share = model.tensor(np.clip(share, 1e-9, 0.9)[mixed.particles.event[graph.index]])
    logit = model(graph)
    log_clean = torch.logaddexp(logsigmoid(logit), logsigmoid(-logit) + share.log())
    likelihood = torch.where(label, log_clean, logsigmoid(-logit) + (-share).log1p())
    return -(likelihood * model.tensor(_importance(mixed, graph))).sum() / len(clean)


def _context(
    model: Weighter, batch: Batch, real: Graph, weight: Tensor, mixed: Crossings, graph: Graph
) -> Tensor:
    """The distances from two halves of the noisy ensemble to the clean one, less their own.

    The subtraction removes the reward that small weights would get for fluctuating less.
    """
    noisy, clean, own = batch.noisy, batch.clean, mixed.particles["label"][graph.index]
    left_in = max(clean.vertices.mean() - 1, 0) / max(noisy.vertices.mean() - 1, 1)
    mass = (weight + left_in * (1 - weight)) * model.tensor(_mass(noisy, real)) * 2 / len(noisy)
    first = model.tensor(noisy.particles.event[real.index] % 2 == 0)
    a, b, target = mass * first, mass * ~first, model.tensor(_mass(mixed, graph)[own] / len(clean))
    pairs = ((a, -target), (b, -target), (a - b, 0 * target))
    points = model.inputs(model.tensor(np.vstack([real.features, graph.features[own]])))
    directions = random_directions(N_INVARIANT, _PROJECTIONS).to(points.device)
    masses = torch.stack([torch.cat(pair) for pair in pairs])
    distances = sliced_distance(points[:, :N_INVARIANT], masses, directions)
    return distances[0] + distances[1] - distances[2]


def _kinematic(model: Weighter, batch: Batch, weight: Tensor, ensemble: bool) -> Tensor:
    """Equations 1 and 2 of WOTAN: a weight moves its particle towards the padding at the origin.

    The points are pT times (1, eta, phi), or else the angles of soft particles drown the jets.
    """
    noisy, clean = _without_vertex(batch.noisy), _without_vertex(batch.clean)
    points = (np.stack([p.pt, p.pt * p.eta, p.pt * p.phi], axis=1) for p in (noisy, clean))
    a, b = map(model.tensor, points)
    a, count = a * weight[:, None], model.tensor(noisy["count"])
    sizes = [[p.size] if ensemble else p.counts.tolist() for p in (noisy, clean)]
    directions = random_directions(3, _PROJECTIONS).to(a.device)
    sets = zip(a.split(sizes[0]), count.split(sizes[0]), b.split(sizes[1]), strict=True)
    distances = torch.stack([padded_distance(*pair, directions) for pair in sets])
    return distances.sum() / count.sum().clamp(min=1)


def _met(model: Weighter, batch: Batch, weight: Tensor) -> Tensor:
    noisy, clean, soft = batch.noisy.particles, batch.clean.particles, _without_vertex(batch.noisy)
    rest = transverse_sum(noisy.where(noisy["vertex"] == 0))
    rest -= transverse_sum(clean.where(clean["vertex"] <= 0))
    momenta = model.tensor(soft["count"] * soft.pt * np.stack([np.cos(soft.phi), np.sin(soft.phi)]))
    start = model.tensor(np.stack([rest.real, rest.imag]))
    return start.index_add(1, model.tensor(soft.event), momenta * weight).square().mean()


def _without_vertex(data: Crossings) -> Ragged:
    return data.particles.where(data.particles["vertex"] < 0)


def _mass(data: Crossings, graph: Graph) -> Array:
    """pT, levelled off so that a few hard particles do not drown the rest."""
    return np.minimum(data.particles.pt[graph.index], 5) * data.particles["count"][graph.index]


def _importance(data: Crossings, graph: Graph) -> Array:
    """Any function of the features leaves the best weights as they are; it only steers effort.

    It is highest in soft jets, whose response a wrong weight changes most.
    """
    tracks = np.expm1(graph.features[:, TRACK_PT])
    importance = np.full(len(graph.index), _QUIET, np.float32)
    importance[graph.busy] += (1.5 * np.minimum(tracks / 8, 1) / (1 + tracks / 200))[graph.busy]
    return importance * _mass(data, graph)
