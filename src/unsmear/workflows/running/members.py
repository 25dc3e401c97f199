"""One training of an unfolder: the nominal one, a systematic's, or one of an ensemble."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from unsmear.errors import UnsmearError
from unsmear.learn.loop import UNMONITORED, Monitor, seeded
from unsmear.physics.ragged import Array
from unsmear.unfold.data import Simulated
from unsmear.unfold.model import Unfolder
from unsmear.unfold.recipes import RECIPES
from unsmear.unfold.training import MIN_MATCHED_JETS, train
from unsmear.workflows import options
from unsmear.workflows.inputs.jets import JetInput, kinematics
from unsmear.workflows.inputs.opening import open_samples
from unsmear.workflows.inputs.samples import mixed
from unsmear.workflows.inputs.selection import rejections, selects_truth

MAX_EVENTS = 1_500_000  # over all samples; larger ones are thinned at random
MAX_JETS = 3_000_000  # likewise
_SMALL_SAMPLE = 2000  # matched jets; smaller samples are pooled
Samples = list[list[JetInput]]


def open_simulation(
    files: options.Files,
    mix: str | None = None,
    *,
    layout: options.LayoutName,
    jets: str | None,
    folder: options.PathLike | None,
) -> Samples:
    named = open_samples(files, layout)
    groups = [mixed(named, mix)] if mix else list(named.values())
    samples = [[JetInput.open(s.within_reach, jets, folder) for s in group] for group in groups]
    for file in (file for sample in samples for file in sample):
        file.source.require(kinematics("GenJet"), "to train")
    return samples


@dataclass(frozen=True)
class Member:
    samples: Samples
    recipe: str
    dedicated: bool
    steps: int | None
    seed: int
    device: str
    chunk_size: int | None
    met: bool | None = None  # whether the model reads MET; by default, if any file has it
    resampled: bool = False  # whether each event counts a Poisson number of times

    @property
    def files(self) -> list[JetInput]:
        return [file for sample in self.samples for file in sample]

    def varied(self, change: str, reopen: Callable[[str], Samples]) -> "Member":
        """With the same seed, so that little but the change tells the two models apart."""
        kind, _, value = change.partition(":")
        if kind == "files":
            return replace(self, samples=reopen(value))
        samples = [[file.changed(kind, value) for file in sample] for sample in self.samples]
        samples[0][0].split(1)[0].read()  # so that a mistake shows before the first training
        return replace(self, samples=samples)

    def read(self, rng: np.random.Generator) -> tuple[list[Simulated], Counter[str]]:
        """The samples, and counts of the jets that were left out."""
        counts = Counter[str]()
        samples = _pool_small([self._read(sample, rng, counts) for sample in self.samples])
        if (n_matched := sum(int(sample.matched.sum()) for sample in samples)) < MIN_MATCHED_JETS:
            raise UnsmearError(
                f"{self.files[0].source}: training needs {MIN_MATCHED_JETS} jets with a truth "
                f"match, and the input has {n_matched}. Give more simulation."
            )
        return samples, counts

    def _read(
        self, files: Sequence[JetInput], rng: np.random.Generator, counts: Counter[str]
    ) -> Simulated:
        first = files[0].split(1000)[0]
        per_event = first.jets(first.read()).size / max(1, len(first.source.entries))
        limit = min(MAX_EVENTS, MAX_JETS / max(1, per_event)) // len(self.samples)
        share, parts = limit / max(1, sum(file.source.n_events for file in files)), []
        for file in files:
            for events in file.chunks(self.chunk_size, truth=True):
                part = file.simulated(events)
                counts.update(rejections(file.source, file.jets(events), events))
                counts.update(rejections(file.source, events["GenJet"], events, truth=True))
                kept = (rng.random(len(part)) < share) & (part.observed.weight != 0)
                parts.append(part.take(np.flatnonzero(kept)))
        sample = Simulated.concatenate(parts)
        if len(sample) and sample.observed.weight.sum() <= 0:
            raise UnsmearError(
                f"{files[0].source}: the event weights of this sample do not add up to a positive "
                "number. Give it together with the rest of its sample, as one glob or list."
            )
        if self.resampled:
            weight = sample.observed.weight * rng.poisson(size=len(sample))
            sample = replace(sample, observed=replace(sample.observed, weight=weight))
            return sample.take(np.flatnonzero(weight))
        return sample

    def untrained(self, device: str) -> Unfolder:
        met = RECIPES[self.recipe].whole_events and any(file.has_met for file in self.files)
        with seeded(self.seed):
            model = Unfolder(self.recipe, self.dedicated, met if self.met is None else self.met)
        return model.on(device)

    def fit(
        self, model: Unfolder, samples: Sequence[Simulated], monitor: Monitor = UNMONITORED
    ) -> tuple[dict[str, Any], Sequence[Simulated]]:
        selected = any(selects_truth(file.source) for file in self.files)
        return train(samples, model, self.steps or 1, self.seed, monitor, selected)


def train_member(member: Member) -> dict[str, Array]:
    model = member.untrained(member.device)
    member.fit(model, member.read(np.random.default_rng(member.seed))[0])
    return {name: tensor.cpu().numpy() for name, tensor in model.state_dict().items()}


def _pool_small(samples: list[Simulated]) -> list[Simulated]:
    """Samples too small for a context join each other, and then the smallest of the rest."""
    samples = sorted(samples, key=lambda sample: sample.matched.sum())
    n_small = sum(sample.matched.sum() < _SMALL_SAMPLE for sample in samples)
    if sum(sample.matched.sum() for sample in samples[:n_small]) < _SMALL_SAMPLE:
        n_small += 1
    return [Simulated.concatenate(samples[:n_small]), *samples[n_small:]]
