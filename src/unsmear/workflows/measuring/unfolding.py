"""A data set's samplers, nominal and varied, and what they make of one chunk."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from unsmear.learn.model_file import ModelFile
from unsmear.physics.kinematics import is_sound, wrap
from unsmear.physics.ragged import KINEMATICS, Events, Ragged
from unsmear.results.tally import Variation, Varied
from unsmear.unfold import bootstrap
from unsmear.unfold.context import EXCERPT_JETS, Context
from unsmear.unfold.model import Unfolder
from unsmear.unfold.sampler import Sampler
from unsmear.workflows.inputs.jets import JetInput
from unsmear.workflows.inputs.selection import event_weights, passes
from unsmear.workflows.measuring.survey import Survey, survey
from unsmear.workflows.measuring.variations import SHIFTS, other_model
from unsmear.workflows.running.parallel import Pool

NOMINAL = Variation("", "", "nominal:")
NOT_UNFOLDED = 2
FIELDS = (*KINEMATICS, "weight")
# The share of the way to the training's average prior that the `prior:average` change goes. It is
# about the share of a narrow feature that the model fails to recover.
RESIDUAL_PRIOR = 0.15
_REMEMBERED_JETS = 4_000_000  # over all samplers


class Unfolding:
    """Variations share the nominal's random numbers, so one that changes nothing gives its jets."""

    def __init__(
        self,
        stored: ModelFile,
        files: Sequence[JetInput],
        whole: Survey,
        variations: Sequence[Variation],
        seed: int,
        pool: Pool,
        device: str,
        chunk_size: int | None,
    ) -> None:
        self.variations, self._device = variations, device
        model, everything = Unfolder.load(stored), [NOMINAL, *variations]
        self._threshold = float(model.training_range.low[0].exp())
        self._subtracts = any(file.background for file in files)

        def tasks() -> Iterator[tuple[Unfolder, Context, bool | None]]:
            for variation in everything:
                kind, _, value = variation.change.partition(":")
                unfolder, context, calibrate = model, whole.context, None
                if kind == "replica":
                    sums = whole.replicas[int(value)]
                    context = bootstrap.replica_context(context.excerpt, sums, int(value))
                elif kind in (*SHIFTS, "background"):
                    changed = [self._changed(file, variation) for file in files]
                    context = survey(changed, pool, chunk_size).context
                    if kind == "scale":
                        context = context.refilled(self._threshold, 1 + float(value))
                elif kind == "member":
                    unfolder = Unfolder.load(stored, value)
                elif kind == "model":
                    unfolder = Unfolder.load(other_model(variation.change, stored))
                elif value == "refolded":
                    calibrate = not model.varies_priors
                elif value == "closure":
                    unfolder = Unfolder.load(stored)
                    unfolder.closure.sqrt_()
                elif value == "average":
                    context, calibrate = Context.of(context.excerpt.take(np.arange(0))), False
                yield unfolder, context, calibrate

        n_jets = whole.context.excerpt.jets.size
        remember = not variations or n_jets < min(EXCERPT_JETS, _REMEMBERED_JETS / len(everything))
        prepare = partial(_sampler, seed, device, pool.threads_each(len(everything)), remember)
        samplers = list(pool.map(prepare, tasks(), len(everything), threads=True))
        self._samplers = dict(zip((v.name for v in everything), samplers, strict=True))

    def _changed(self, file: JetInput, variation: Variation) -> JetInput:
        """Jet shifts stand for a difference from the simulation, so they move the data alone."""
        kind, _, value = variation.change.partition(":")
        if kind == "background":
            size, _, name = value.partition(":")
            return file.rescaled(1 + float(size)) if file.background == name else file
        affected = bool(file.background) == (kind == "weight" and self._subtracts)
        return file.changed(kind, value, self._threshold) if kind in SHIFTS and affected else file

    def __call__(self, part: JetInput, events: Events, threads: int) -> dict[str, Varied]:
        """By name, with "" for the nominal. Each has one row for each of the chunk's input jets."""
        data, weight = part.observed(events), event_weights(events)
        sound, passed = is_sound(part.selected_jets(events)), 1.0 * passes(events)
        keys = bootstrap.event_keys(data) if self.variations else None
        found: dict[str, Varied] = {}
        for variation in [NOMINAL, *self.variations]:
            kind, _, value = variation.change.partition(":")
            seen, mask, factor = data, sound, passed
            if (changed := self._changed(part, variation)) is not part:
                other = changed.read()
                seen, mask = changed.observed(other), is_sound(changed.selected_jets(other))
                factor = passes(other) * np.where(
                    weight == 0, 1, seen.weight / (weight + (weight == 0))
                )
            elif kind == "replica" and keys is not None:
                factor = passed * bootstrap.counts(keys, int(value))
                seen = data.take(factor.nonzero()[0])
                mask = sound & (factor > 0)[part.jets(events).event]
            sampler = self._samplers[variation.name]
            sampler.model.on(self._device)
            jets = sampler(seen, threads).spread(part.jets(events), mask)
            jets["status"][~mask] = NOT_UNFOLDED
            if variation.change == "prior:average":
                jets = _towards(found[""].jets, jets, RESIDUAL_PRIOR)
            found[variation.name] = Varied(jets, factor)
        return found


def _sampler(
    seed: int,
    device: str,
    threads: int,
    remember: bool,
    task: tuple[Unfolder, Context, bool | None],
) -> Sampler:
    model, context, calibrate = task
    return Sampler(model.on(device), context, seed, threads, remember=remember, calibrate=calibrate)


def _towards(start: Ragged, end: Ragged, share: float) -> Ragged:
    moved = {name: start[name] + share * (end[name] - start[name]) for name in FIELDS}
    return start.replace(**moved | {"phi": wrap(start.phi + share * wrap(end.phi - start.phi))})


def as_branches(found: dict[str, Varied]) -> Events:
    """A variation's jet weights include its factor for the event."""
    jets, factors = found[""].jets, {}
    for name, varied in found.items():
        if name:
            columns = {f"{name}_{field}": varied.jets[field] for field in FIELDS}
            columns[f"{name}_weight"] = varied.jets["weight"] * varied.factor[jets.event]
            jets, factors[f"UnfoldedEvent_{name}_weight"] = jets.replace(**columns), varied.factor
    return {"UnfoldedJet": jets, **factors}


def from_branches(events: Events, name: str) -> Varied:
    jets = events["UnfoldedJet"]
    if not name:
        return Varied(jets.only(*FIELDS), 1.0 * passes(events))
    factor = events[f"UnfoldedEvent_{name}_weight"].astype(float)
    columns = {field: jets[f"{name}_{field}"] for field in FIELDS}
    columns["weight"] = columns["weight"] / (factor + (factor == 0))[jets.event]
    return Varied(Ragged(jets.offsets, columns), factor)
