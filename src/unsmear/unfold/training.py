"""Training an unfolder on simulated samples."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from unsmear.learn.loop import UNMONITORED, Monitor, fit, seeded
from unsmear.physics.ragged import Array, Ragged
from unsmear.unfold.binned import BINNED, migrations
from unsmear.unfold.coordinates import Residual
from unsmear.unfold.data import Simulated
from unsmear.unfold.examples import Examples, resample
from unsmear.unfold.model import Unfolder
from unsmear.unfold.priors import Reweighter
from unsmear.unfold.recipes import BATCH_JETS
from unsmear.unfold.refolding import response_counts

MIN_MATCHED_JETS = 50


def train(
    samples: Sequence[Simulated],
    model: Unfolder,
    steps: int,
    seed: int,
    monitor: Monitor = UNMONITORED,
) -> tuple[dict[str, Any], Sequence[Simulated]]:
    """Train `model` in place. Returns what its file records, and the held-out events."""
    rng = np.random.default_rng(seed)
    if not model.uses_met:
        samples = [sample.without_met() for sample in samples]
    splits = [_split(sample, rng) for sample in samples]
    examples, held_out = (Examples(model, part, rng) for part in zip(*splits, strict=True))
    _record_response(model, samples)
    first, validation = examples.round().jets, held_out.round()
    targets = first["target"][first["matched"]]
    model.network.fit_scales(model.tensor(first["features"]), model.tensor(targets))
    # Each check costs a third of a percent of the training.
    share = max(0.02, steps * BATCH_JETS / 100 / max(1, validation.jets.size))
    checked = validation.take(np.flatnonzero(rng.random(len(validation.jets)) < share))
    checks = [checked.take(events) for events in checked.jets.batches(2 * BATCH_JETS)]
    monitor.skip_used(rng)
    with seeded(seed):
        optimiser, short = model.recipe.optimiser, min(2500, 1 + steps // 2)
        result = fit(model, Unfolder.loss, examples.batches(), checks, optimiser, steps, monitor)
        model.purity.learn(_real(first), _real(validation.jets), short)
        model.efficiency.learn(_found(examples.samples, rng), _found(held_out.samples, rng), short)
    seen = {key: [summary[key] for summary in examples.summaries] for key in examples.summaries[0]}
    return {
        "steps": result.steps,
        "validation_loss": result.validation_loss,
        "seen": {key: [float(min(values)), float(max(values))] for key, values in seen.items()},
    }, held_out.samples


def _split(sample: Simulated, rng: np.random.Generator) -> tuple[Simulated, Simulated]:
    """Nine tenths of the events to train on and one to validate."""
    order = rng.permutation(len(sample))
    cut = max(1, len(sample) // 10)
    return sample.take(np.sort(order[cut:])), sample.take(np.sort(order[:cut]))


def _record_response(model: Unfolder, samples: Sequence[Simulated]) -> None:
    """What the model keeps of the samples themselves: their range and their migrations."""
    everything = np.concatenate([Residual.describe(s.observed.jets)[:, :3] for s in samples])
    model.training_range.fit(model.tensor(everything))
    model.response.copy_(model.tensor(response_counts(samples)))
    for sample in samples:
        counts = np.stack([migrations(sample, name) for name in BINNED])
        model.migrations += model.tensor(counts / sample.observed.weight.sum())


def _real(jets: Ragged) -> tuple[Array, Array]:
    """Features of detector jets, and whether each has a truth jet."""
    return jets["features"], jets["matched"]


def _found(samples: Sequence[Simulated], rng: np.random.Generator) -> tuple[Array, Array]:
    """Features of truth jets, and whether the detector found each."""
    parts = []
    for sample in samples:
        weights = Reweighter(sample)
        n_jets = min(2 * sample.observed.jets.size, 1_000_000 // len(samples))
        parts.append(resample(sample, weights.positive * weights.unbiasing, n_jets, rng))
    events = Simulated.concatenate(parts)
    found = np.zeros(events.truth.size, bool)
    found[events.partner] = True
    return Residual.describe(events.truth), found
