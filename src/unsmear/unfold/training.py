"""Training an unfolder on simulated samples."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from unsmear.learn.loop import UNMONITORED, Monitor, fit, seeded
from unsmear.learn.weights import effective_count
from unsmear.physics.ragged import Array, Ragged
from unsmear.unfold import closure
from unsmear.unfold.binned import BINNED, migrations
from unsmear.unfold.context import Context
from unsmear.unfold.coordinates import Residual
from unsmear.unfold.data import Simulated
from unsmear.unfold.examples import Examples, resample
from unsmear.unfold.model import Unfolder
from unsmear.unfold.priors import Reweighter
from unsmear.unfold.recipes import BATCH_JETS
from unsmear.unfold.refolding import response_counts
from unsmear.unfold.sampler import Sampler

MIN_MATCHED_JETS = 50
_CLOSURE_JETS = 300_000  # of each sample


def train(
    samples: Sequence[Simulated],
    model: Unfolder,
    steps: int,
    seed: int,
    monitor: Monitor = UNMONITORED,
    selected: bool = False,
) -> tuple[dict[str, Any], Sequence[Simulated]]:
    """Train `model` in place. Returns what its file records, and the held-out events.

    `selected` says that the truth jets have passed cuts of the user's.
    """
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
    if model.recipe.whole_events:
        _correct(model, examples.samples, selected, rng)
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


def _correct(
    model: Unfolder, samples: Sequence[Simulated], selected: bool, rng: np.random.Generator
) -> None:
    """Unfold the training samples as if they were data, and mend what a selection spoils.

    Refolding assumes a response that changes slowly. A trigger on the jets breaks that, and the
    spectrum then rings, so a model keeps refolding only if it does no harm here.
    """
    largest = [max(samples, key=lambda sample: effective_count(sample.observed.weight))]
    misfits = []
    for refolds in (True, False):
        model.refolds.fill_(refolds)
        misfits.append(closure.misfit(*_densities(model, largest, True, np.random.default_rng(0))))
    model.refolds.fill_(misfits[0] < 1.3 * misfits[1] + 0.7)  # it always adds a little noise
    if selected or not model.refolds:
        model.closure.copy_(model.tensor(closure.factors(*_densities(model, samples, None, rng))))


def _densities(
    model: Unfolder, samples: Sequence[Simulated], calibrate: bool | None, rng: np.random.Generator
) -> Array:
    """Of unfolded and of truth jets. Each sample counts as its effective number of events."""
    sums = np.zeros((2, 2, *model.closure.shape))
    for sample in samples:
        sample = sample.thinned(_CLOSURE_JETS, rng)
        data = sample.observed
        weight = data.weight * data.weight.sum() / ((data.weight**2).sum() or 1)
        jets = Sampler(model, Context.of(data), calibrate=calibrate)(data)
        sums[0] += closure.densities(jets, jets["weight"] * weight[jets.event])
        sums[1] += closure.densities(sample.truth, weight[sample.truth.event])
    return sums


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
