"""From an unfolded data set to histograms with their uncertainties."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np

from unsmear.errors import UnsmearError
from unsmear.io.source import Source
from unsmear.learn.model_file import ModelFile
from unsmear.physics.observables import Region
from unsmear.physics.ragged import Array
from unsmear.results.measurement import Measurement
from unsmear.results.tally import DATA, Binning, Tally, Variation, Varied, tally
from unsmear.unfold.sums import Sums
from unsmear.workflows.inputs.jets import JetInput, clean, has, selected_truth
from unsmear.workflows.inputs.selection import event_weights, passes
from unsmear.workflows.measuring import variations as plans
from unsmear.workflows.measuring.request import Request
from unsmear.workflows.measuring.survey import survey
from unsmear.workflows.measuring.unfolding import Unfolding, from_branches
from unsmear.workflows.running.progress import progress


@dataclass(frozen=True)
class Unfolded:
    """A data set with its backgrounds, and how it was unfolded. Arrays have no friends."""

    files: Sequence[JetInput]
    friends: Sequence[Source | None]
    model: ModelFile | None  # None if it has moved or changed
    made: Mapping[str, Any]  # a friend's provenance
    backgrounds: Mapping[str, float | None] = field(default_factory=dict)  # their uncertainties

    @property
    def has_truth(self) -> bool:
        return all(has(file.source, "GenJet") for file in self.files)

    def has_context(self, sums: Sums) -> bool:
        """Where weights cancel, the order of a sum can change its hash, so moments count too."""
        moments = self.made.get("context_moments", np.nan)
        same = self.made.get("context_hash") in (None, sums.hash)
        return same or np.allclose(moments, sums.powers, rtol=1e-9, atol=0)

    @cached_property
    def stored(self) -> list[Variation]:
        """The variations that every friend holds."""
        rows = [row for friend in self.friends if friend for row in friend.provenance]
        held = [row.get("variations", []) for row in rows]
        return [
            Variation(**v) for v in self.made.get("variations", []) if all(v in h for h in held)
        ]


def measure(
    data: Unfolded,
    binnings: Mapping[str, Binning],
    request: Request,
    edges: Mapping[str, Array] | None = None,
) -> tuple[dict[str, Measurement], list[str]]:
    """A measurement for each binning, perhaps between fewer `edges`, and any notes.

    Variations that the friends lack are computed from the model.
    """
    variations, unfolding, notes = _prepare(data, request)
    tasks = [
        (part, friend)
        for file, friend in zip(data.files, data.friends, strict=True)
        for part in file.split(request.chunk_size, len({*variations, *data.stored}))
    ]
    threads = request.pool.threads_each(len(tasks))
    fill = partial(_fill, binnings, request.region, variations, unfolding, data.has_truth, threads)
    tallies: dict[str, Tally] = {}
    with progress("Uncertainties", len(tasks)) as advance:
        for found in request.pool.map(fill, tasks, len(tasks), threads=True):
            tallies = {k: tallies[k] + t for k, t in found.items()} if tallies else found
            advance(1)
    adapts = not (data.model and data.model.settings["dedicated"])
    return {
        name: Measurement.of(
            tallies[name],
            binning,
            variations,
            data.has_truth,
            (edges or {}).get(name),
            region=request.region,
            not_evaluated=plans.not_evaluated(variations, adapts, data.backgrounds),
        ).per_luminosity(request.luminosity)
        for name, binning in binnings.items()
    }, notes


def _prepare(
    data: Unfolded, request: Request
) -> tuple[list[Variation], Unfolding | None, list[str]]:
    """The variations that can be had, and samplers for those that are not stored."""
    stored, model = data.stored, data.model
    asked = plans.parse_systematics(request.systematic, (*plans.SHIFTS, "model"))
    drawn = [v for v in stored if v.uncertainty == DATA]
    if request.replicas is not None or not drawn:
        drawn = plans.replicas_of(request.replicas, model)
    automatic = [*(plans.of_model(model) if model else ()), *plans.of_backgrounds(data.backgrounds)]
    plans.check_names([*drawn, *automatic, *asked])
    replaced = {DATA, *(v.uncertainty for v in asked)}
    kept = [v for v in stored if v.uncertainty not in replaced]
    wanted = list(dict.fromkeys([*drawn, *automatic, *kept, *asked]))
    missing = [v for v in wanted if v not in stored]
    cause = None if model else "the model has moved or changed"
    if model and (missing or not all(data.friends)):
        n_replicas = len(drawn) * any(v.uncertainty == DATA for v in missing)
        whole = survey(data.files, request.pool, request.chunk_size, n_replicas)
        if data.has_context(whole.context.sums):
            where = (request.pool, request.device, request.chunk_size)
            return (
                wanted,
                Unfolding(model, data.files, whole, missing, data.made["seed"], *where),
                [],
            )
        cause = "these files are not the whole data set that the friends' context was made from"
    if any(v in missing for v in [*asked, *(drawn if request.replicas else ())]):
        raise UnsmearError(f"{data.friends[0]}: the variations cannot be computed, as {cause}.")
    note = f"Only the variations in the friends are used, as {cause}."
    return [v for v in wanted if v in stored], None, [note] if cause else []


def _fill(
    binnings: Mapping[str, Binning],
    region: Region,
    variations: Sequence[Variation],
    unfolding: Unfolding | None,
    has_truth: bool,
    threads: int,
    task: tuple[JetInput, Source | None],
) -> dict[str, Tally]:
    part, friend = task
    events = part.read(has_truth, friend)
    computed = unfolding(part, events, threads) if unfolding else {}
    computed = {name: varied.inside(region) for name, varied in computed.items()}
    levels = {"detector": Varied(clean(part.selected_jets(events)), 1.0 * passes(events))}
    if has_truth:
        levels["truth"] = Varied(clean(selected_truth(events)), 1.0 * passes(events, "genFailed"))
    levels = {name: varied.inside(region) for name, varied in levels.items()}
    levels["unfolded"] = from_branches(events, "").inside(region) if friend else computed[""]
    # A computed variation is compared with a nominal of the same run, so rounding cancels.
    varied = [
        (v, computed[v.name], computed[""])
        if v.name in computed
        else (v, from_branches(events, v.name).inside(region), levels["unfolded"])
        for v in variations
    ]
    weight, background = event_weights(events), bool(part.background)
    return {name: tally(b, weight, levels, varied, background) for name, b in binnings.items()}
