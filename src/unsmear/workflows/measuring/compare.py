"""From a sample's files and friends to its histograms."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial, reduce
from operator import add

import numpy as np

from unsmear.io.friends import joined_chunks, joined_size, without_variations
from unsmear.io.source import Source
from unsmear.physics.clustering import DEFAULT_RADIUS
from unsmear.physics.kinematics import is_sound, transverse
from unsmear.physics.observables import Region
from unsmear.physics.ragged import Array, Events, Ragged
from unsmear.results.comparison import Comparison
from unsmear.results.performance import Performance
from unsmear.workflows.inputs.jets import (
    check_selection,
    clean,
    has,
    kinematics,
    partners,
    selected_truth,
)
from unsmear.workflows.inputs.opening import origin
from unsmear.workflows.inputs.selection import event_weights, passes, selected
from unsmear.workflows.inputs.study import Friends, Study
from unsmear.workflows.running.parallel import Pool

DETECTOR = "detector"
_OF_EVENTS = ("genWeight", "failed", "genFailed")
_FOR_PILEUP = (
    "MET_pt",
    "MET_phi",
    "GenMET_pt",
    "GenMET_phi",
    "Pileup_nPU",
    *kinematics("GenCands"),
)
_CHUNKS_A_TASK = 2


@dataclass(frozen=True)
class Compared:
    """`leading` and `performance` are filled only for a sample with pileup friends."""

    jets: Comparison
    leading: Comparison
    performance: Performance

    def __add__(self, other: "Compared") -> "Compared":
        return Compared(*map(add, vars(self).values(), vars(other).values()))


def compare(study: Study, region: Region, pool: Pool, chunk_size: int | None) -> Compared:
    first, friends = study.sources[0], study.friends[0]
    kinds = {DETECTOR: DETECTOR} if all(has(source, "Jet") for source in study.sources) else {}
    kinds |= {
        tag: friend.provenance[0].get("method", "unfolded") for tag, friend in friends.items()
    }
    if not kinds:
        first.require(kinematics("Jet"), "for a report on a file without friends")
    has_truth = all(has(source, "GenJet") for source in study.sources)
    wanted = [*first.fields("Jet"), *first.fields("GenJet") * has_truth, *_OF_EVENTS]
    if any(friend.kind == "pileup" for friend in friends.values()):
        wanted += [name for name in _FOR_PILEUP if all(name in s.names for s in study.sources)]
    tasks = []
    for source, found in zip(study.sources, study.friends, strict=True):
        names = source.present([*wanted, "Jet_failed", *["GenJet_failed"] * has_truth])
        found = {tag: without_variations(friend) for tag, friend in found.items()}
        size = chunk_size or joined_size(source, names, found)
        tasks += [(part, names, found, size) for part in source.split(_CHUNKS_A_TASK * size)]
    fill = partial(_compare, region, kinds, has_truth)
    return reduce(add, pool.map(fill, tasks, len(tasks), threads=True))


def _compare(
    region: Region,
    kinds: Mapping[str, str],
    has_truth: bool,
    task: tuple[Source, list[str], Friends, int],
) -> Compared:
    source, names, friends, size = task
    of_pileup = {tag: kind for tag, kind in kinds.items() if kind != "unfolded"}
    of_pileup = of_pileup if of_pileup.keys() - {DETECTOR} else {}
    compared = Compared(
        Comparison.empty(region, kinds, has_truth),
        Comparison.empty(region, of_pileup, has_truth and bool(of_pileup)),
        Performance(region),
    )
    for events, joined in joined_chunks(source, names, friends, size):
        chunk = _Chunk.of(events, joined, source, kinds, has_truth)
        chunk.fill_jets(compared.jets, friends)
        if of_pileup:
            chunk.fill_leading(compared.leading)
            radii = {tag: friend.provenance[0].get("radius", 0) for tag, friend in friends.items()}
            own = origin(source).get("jet radius", DEFAULT_RADIUS)
            chunk.fill_performance(compared.performance, radii | {DETECTOR: own, "truth": own})
    return compared


@dataclass(frozen=True)
class _Chunk:
    events: Events
    joined: Mapping[str, Events]
    measured: Mapping[str, Ragged]  # the selected jets of the detector and of each pileup method
    truth: Ragged | None
    partner: Mapping[str, Array]  # for the sound ones of `measured`

    @classmethod
    def of(
        cls,
        events: Events,
        joined: Mapping[str, Events],
        source: Source,
        kinds: Mapping[str, str],
        has_truth: bool,
    ) -> "_Chunk":
        measured = {DETECTOR: events["Jet"]} if DETECTOR in kinds else {}
        measured |= {tag: f["CleanJet"] for tag, f in joined.items() if "CleanJet" in f}
        measured = {tag: selected(jets, passes(events)) for tag, jets in measured.items()}
        if not has_truth:
            return cls(events, joined, measured, None, {})
        truth, radius = selected_truth(events), source.match_radius
        partner = {tag: partners(clean(jets), truth, radius) for tag, jets in measured.items()}
        return cls(events, joined, measured, clean(truth), partner)

    def weight(self, *levels: str) -> Array:
        """Of the events, and 0 where they fail the cuts of these levels."""
        return event_weights(self.events) * np.prod(
            [passes(self.events, k) for k in levels], axis=0
        )

    def fill_jets(self, comparison: Comparison, friends: Friends) -> None:
        if comparison.truth and self.truth is not None:
            comparison.truth.fill(self.truth, self.weight("genFailed"))
        both = self.weight("failed", "genFailed")
        for tag, level in comparison.levels.items():
            # An unfolded jet keeps the truth partner of the jet that it was made from.
            base = tag if tag in self.measured else friends[tag].provenance[0]["jets"] or DETECTOR
            jets = seen = clean(self.measured[base])
            if tag != base:
                sound, unfolded = is_sound(self.measured[base]), self.joined[tag]["UnfoldedJet"]
                check_selection(friends[tag], sound, unfolded)
                jets = unfolded.where(sound)
                level.fill_migrations(seen, jets, self.truth, self.partner.get(base), both)
            level.spectra.fill(jets, self.weight("failed"))
            if self.truth is not None:
                level.fill_matched(jets, self.truth, self.partner[base], both)

    def fill_leading(self, comparison: Comparison) -> None:
        """Each level's own leading fiducial jet, and the response of the leading truth jet."""
        region, truth = comparison.region, self.truth
        for tag, level in comparison.levels.items():
            jets = clean(self.measured[tag])
            level.spectra.fill(jets.where(region.contains(jets)).leading(), self.weight("failed"))
        if comparison.truth and truth is not None:
            first = truth.replace(index=truth.position).where(region.contains(truth)).leading()
            comparison.truth.fill(first, self.weight("genFailed"))
            index = np.full(len(truth), -2)
            index[first.event] = first["index"]
            for tag, level in comparison.levels.items():
                jets = clean(self.measured[tag])
                partner = np.where(self.partner[tag] == index[jets.event], 0, -1)
                level.fill_matched(jets, first, partner, self.weight("failed", "genFailed"))

    def fill_performance(self, performance: Performance, radii: Mapping[str, float]) -> None:
        events, weight, particles = self.events, self.weight("failed"), self.events["PFCands"]
        for tag, jets in self.measured.items():
            friend, prefix = (events, "") if tag == DETECTOR else (self.joined[tag], "Clean")
            share = friend["Cand"]["weight"] if prefix else is_sound(particles)
            performance.fill_particles(
                tag, particles.replace(share=share), clean(jets), radii[tag], weight
            )
            if self.truth is not None:
                mu = events["Pileup_nPU" if "Pileup_nPU" in events else "PV_npvs"]
                performance.fill_responses(
                    tag, clean(jets), self.truth, self.partner[tag], weight, mu
                )
            if "GenMET_pt" in events and f"{prefix}MET_pt" in friend:
                error = transverse(friend, f"{prefix}MET") - transverse(events, "GenMET")
                performance.fill_met(tag, error, weight)
        if self.truth is not None and "GenCands" in events:
            hard, weight = events["GenCands"], self.weight("genFailed")
            hard = hard.replace(share=is_sound(hard))
            performance.fill_particles("truth", hard, self.truth, radii["truth"], weight)
