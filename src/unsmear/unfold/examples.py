"""An endless stream of training examples, drawn from many priors."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from unsmear.learn.weights import effective_count
from unsmear.physics.ragged import Array, Ragged
from unsmear.unfold.data import Simulated
from unsmear.unfold.model import Rows, Unfolder
from unsmear.unfold.priors import Reweighter, balanced, rearranged
from unsmear.unfold.recipes import BATCH_JETS
from unsmear.unfold.sums import Sums, Surroundings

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
            part = self.samples[i].thinned(_VARIANT_JETS / n_parts, rng)
            weight = part.observed.weight / np.abs(part.observed.weight).sum() * rng.uniform(0.2, 1)
            parts.append(replace(part, observed=replace(part.observed, weight=weight)))
        variant = Simulated.concatenate(parts)
        variant = balanced(variant, rng) if rng.random() < 0.15 else variant
        variant = rearranged(variant, rng) if rng.random() < 0.3 else variant
        return variant.without_met() if rng.random() < 0.1 else variant

    def _rows(self, sample: Simulated, weight: Array, n_jets: int, sums: Sums) -> Rows:
        events = resample(sample, weight, n_jets, self.rng)
        rows = self.model.rows(events.observed, self.model.descriptor(sums))
        target = self.model.recipe.coordinates.encode(events.partners(), events.observed.jets)
        jets = rows.jets.replace(target=target.astype(np.float32), matched=events.matched)
        return replace(rows, jets=jets)


def resample(sample: Simulated, weight: Array, n_jets: int, rng: np.random.Generator) -> Simulated:
    """About `n_jets` jets' worth of events, drawn by weight so that the loss needs none."""
    cumulative = np.cumsum(weight)
    n = max(1, int(n_jets * cumulative[-1] / max(weight @ sample.observed.jets.counts, 1e-300)))
    n = min(n, 20 * n_jets)
    return sample.take(
        np.searchsorted(cumulative, (np.arange(n) + rng.random()) / n * cumulative[-1])
    )
