"""Training an unfolder on simulated samples."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from unsmear.learn.loop import Advance, fit, seeded, silent
from unsmear.physics.ragged import Array, Ragged
from unsmear.unfold.binned import BINNED, migrations
from unsmear.unfold.coordinates import Residual
from unsmear.unfold.data import Simulated
from unsmear.unfold.model import Rows, Unfolder
from unsmear.unfold.priors import Reweighter, effective_count, rearranged
from unsmear.unfold.recipes import BATCH_JETS
from unsmear.unfold.refolding import response_counts
from unsmear.unfold.sums import Sums, Surroundings

MIN_MATCHED_JETS = 100
_VARIANT_JETS = 120_000  # at most, in the events from which one prior's context is made
_PRIORS_PER_VARIANT = 6
_PRIOR_JETS = 8000  # at most
_ROUND_JETS = 400_000  # without reweighting
_ROUND_VARIANTS = 24


@dataclass
class Examples:
    """Draws training rows from samples, each row with the context of its own prior."""

    model: Unfolder
    samples: Sequence[Simulated]
    rng: np.random.Generator
    summaries: list[dict[str, float]] = field(default_factory=list)

    def round(self) -> Rows:
        """A few hundred thousand jets, which are shuffled together."""
        model = self.model
        if model.varies_priors:
            parts = [rows for _ in range(_ROUND_VARIANTS) for rows in self._priors(self._variant())]
        else:
            parts = [self._as_it_is(sample, _ROUND_JETS) for sample in self.samples]
            if model.uses_met:  # so that it also runs without
                parts += [self._as_it_is(s.without_met(), _ROUND_JETS // 8) for s in self.samples]
        return Rows(
            Ragged.concatenate([part.jets for part in parts]),
            np.concatenate([part.rest for part in parts]),
        )

    def _as_it_is(self, sample: Simulated, n_jets: int) -> Rows:
        sums = Sums.of(Surroundings.of(sample.observed), sample.observed.weight)
        self.summaries.append(sums.summary())
        return self._rows(sample, Reweighter(sample).positive, n_jets // len(self.samples), sums)

    def _priors(self, sample: Simulated) -> Iterator[Rows]:
        weights, around, rng = Reweighter(sample), Surroundings.of(sample.observed), self.rng
        for _ in range(_PRIORS_PER_VARIANT):
            factor = weights.draw(rng)
            signed = sample.observed.weight * factor
            sums = Sums.of(around, signed)
            self.summaries.append(sums.summary())
            if rng.random() < 0.15:  # teach it how little a few events say
                kept = rng.random(len(sample)) < len(sample) ** -rng.random()
                sums = Sums.of(around, signed * kept)
            # Drawing more than a prior's weights support would teach the same few events by heart.
            positive = weights.positive * factor
            n_jets = int(np.clip(effective_count(positive[around.event]) / 5, 200, _PRIOR_JETS))
            yield self._rows(sample, positive, n_jets, sums)

    def batches(self) -> Iterator[Rows]:
        while True:
            rows = self.round()
            order = self.rng.permutation(len(rows.jets))
            for events in np.array_split(order, max(1, rows.jets.size // BATCH_JETS)):
                yield rows.take(events)

    def _variant(self) -> Simulated:
        """One sample or a mixture of a few, perhaps rearranged."""
        rng = self.rng
        n_parts = min(len(self.samples), rng.choice([1, 2, 3], p=[0.6, 0.25, 0.15]))
        parts = []
        for i in rng.choice(len(self.samples), n_parts, replace=False):
            sample = self.samples[i]
            share = _VARIANT_JETS / n_parts / max(1, sample.observed.jets.size)
            part = sample.take(np.flatnonzero(rng.random(len(sample)) < share))
            weight = part.observed.weight / np.abs(part.observed.weight).sum() * rng.uniform(0.2, 1)
            parts.append(replace(part, observed=replace(part.observed, weight=weight)))
        variant = Simulated.concatenate(parts)
        variant = rearranged(variant, rng) if rng.random() < 0.35 else variant
        return variant.without_met() if rng.random() < 0.1 else variant

    def _rows(self, sample: Simulated, weight: Array, n_jets: int, sums: Sums) -> Rows:
        events = _resample(sample, weight, n_jets, self.rng)
        rows = self.model.rows(events.observed, self.model.descriptor(sums))
        target = self.model.recipe.coordinates.encode(events.partners(), events.observed.jets)
        jets = rows.jets.replace(target=target.astype(np.float32), matched=events.matched)
        return replace(rows, jets=jets)


def _resample(sample: Simulated, weight: Array, n_jets: int, rng: np.random.Generator) -> Simulated:
    """About `n_jets` jets' worth of events, drawn by weight so that the loss needs none."""
    cumulative = np.cumsum(weight)
    n = max(1, int(n_jets * cumulative[-1] / max(weight @ sample.observed.jets.counts, 1e-300)))
    n = min(n, 20 * n_jets)
    return sample.take(
        np.searchsorted(cumulative, (np.arange(n) + rng.random()) / n * cumulative[-1])
    )


def train(
    samples: Sequence[Simulated],
    model: Unfolder,
    steps: int,
    seed: int,
    advance: Advance = silent,
) -> dict[str, Any]:
    """Train `model` in place. Returns what the model file records of the training."""
    rng = np.random.default_rng(seed)
    if not model.uses_met:
        samples = [sample.without_met() for sample in samples]
    splits = [_split(sample, rng) for sample in samples]
    examples, held_out = (Examples(model, part, rng) for part in zip(*splits, strict=True))
    everything = np.concatenate([Residual.describe(s.observed.jets)[:, :3] for s in samples])
    model.training_range.fit(model.tensor(everything))
    for sample in samples:
        counts = np.stack([migrations(sample, name) for name in BINNED])
        model.migrations += model.tensor(counts / sample.observed.weight.sum())
    model.response.copy_(model.tensor(response_counts(samples)))
    first = examples.round().jets
    validation = held_out.round()
    model.network.fit_scales(
        model.tensor(first["features"]), model.tensor(first["target"][first["matched"]])
    )
    with seeded(seed):
        limit = min(1.0, steps * BATCH_JETS / 100 / validation.jets.size)
        checks = validation.take(
            np.flatnonzero(rng.random(len(validation.jets)) < max(limit, 0.02))
        )
        checks = [checks.take(events) for events in checks.jets.batches(2 * BATCH_JETS)]
        result = fit(
            model, Unfolder.loss, examples.batches(), checks, model.recipe.optimiser, steps, advance
        )
        short = min(2000, steps)
        pairs = ((jets["features"], jets["matched"]) for jets in (first, validation.jets))
        model.purity.learn(*pairs, steps=short)
        pairs = (_found(part.samples, rng) for part in (examples, held_out))
        model.efficiency.learn(*pairs, steps=short)
    seen = {key: [summary[key] for summary in examples.summaries] for key in examples.summaries[0]}
    return {
        "steps": result.steps,
        "validation_loss": result.validation_loss,
        "seen": {key: [float(min(values)), float(max(values))] for key, values in seen.items()},
    }


def _split(sample: Simulated, rng: np.random.Generator) -> tuple[Simulated, Simulated]:
    """Nine tenths of the events to train on and one to validate."""
    order = rng.permutation(len(sample))
    cut = max(1, len(sample) // 10)
    return sample.take(np.sort(order[cut:])), sample.take(np.sort(order[:cut]))


def _found(samples: Sequence[Simulated], rng: np.random.Generator) -> tuple[Array, Array]:
    """Features of truth jets, and whether the detector found each."""
    parts = []
    for sample in samples:
        weights = Reweighter(sample)
        n_jets = min(2 * sample.observed.jets.size, 1_000_000 // len(samples))
        parts.append(_resample(sample, weights.positive * weights.unbiasing, n_jets, rng))
    events = Simulated.concatenate(parts)
    found = np.zeros(events.truth.size, bool)
    found[events.partner] = True
    return Residual.describe(events.truth), found
