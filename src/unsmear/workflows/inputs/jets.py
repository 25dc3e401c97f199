"""From files to the arrays that the unfolder reads."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from unsmear.errors import UnsmearError
from unsmear.io.friends import find_friends, identity, joined_chunks
from unsmear.io.layout import IDENTITY
from unsmear.io.shifts import Shift
from unsmear.io.source import Source
from unsmear.physics.hashing import checksum
from unsmear.physics.kinematics import is_sound
from unsmear.physics.matching import flat_index, match
from unsmear.physics.ragged import KINEMATICS, Array, Events, Ragged, concatenate, n_events
from unsmear.unfold.data import Observed, Simulated
from unsmear.workflows.inputs.opening import USE_OF_IDS, common_origin, open_inputs, origin
from unsmear.workflows.inputs.selection import (
    DETECTOR_CUTS,
    TRUTH_CUTS,
    event_weights,
    passes,
    selected,
    user_choices,
)
from unsmear.workflows.options import Files, LayoutName, PathLike

# What shapes cleaned jets, besides the method: from a friend's provenance to keys of an origin.
_CLEANING = {"radius": "radius of cleaned jets", "settings": "PUPPI settings", "pdgId": USE_OF_IDS}


def kinematics(collection: str) -> list[str]:
    return [f"{collection}_{field}" for field in KINEMATICS]


def has(source: Source, collection: str) -> bool:
    return source.present(kinematics(collection)) == kinematics(collection)


def check_selection(friend: Source, sound: Array, unfolded: Ragged) -> None:
    if not np.array_equal(sound, unfolded["status"] < 2):
        raise UnsmearError(f"{friend} was made with another selection. Give the same --layout.")


def clean(jets: Ragged) -> Ragged:
    """The sound jets; a negative mass is a rounding error around zero."""
    sound = jets.where(is_sound(jets))
    return sound.replace(mass=np.maximum(sound.mass, 0))


def selected_truth(events: Events) -> Ragged:
    return selected(events["GenJet"], passes(events, "genFailed"))


def partners(jets: Ragged, truth: Ragged, radius: float) -> Array:
    """Each jet's index into `clean(truth)` within its event, or -1.

    The file's own index is used where it has one.
    """
    if "genJetIdx" not in jets.columns:
        return match(jets, clean(truth), radius)
    sound = is_sound(truth)
    renumbered = np.full(truth.size + 1, -1)  # the last entry answers the index -1
    renumbered[:-1][sound] = truth.where(sound).position
    return renumbered[flat_index(jets, truth, jets["genJetIdx"])]


@dataclass(frozen=True)
class JetInput:
    """A file's own jets and MET, or those of one of its pileup friends."""

    source: Source
    upstream: dict[str, Source]  # that friend by its tag, or empty
    background: str | None = None  # its name, if the file is one to subtract
    shift: Shift | None = None  # of that friend's jets

    @classmethod
    def open(
        cls, source: Source, tag: str | None, folder: PathLike | None, background: str | None = None
    ) -> "JetInput":
        if tag is None:
            source.require(kinematics("Jet"), "to unfold")
            return cls(source, {}, background)
        friend = find_friends(source, folder).get(tag)
        if friend is None or friend.kind != "pileup":
            raise UnsmearError(
                f"{source} has no pileup friend with the tag {tag!r}. Run `unsmear pileup apply` "
                "first, or give the friends' folder with --friends."
            )
        return cls(source, {tag: friend}, background)

    def changed(self, kind: str, value: str, threshold: float = 0) -> "JetInput":
        """With a `weight` expression, or a shift of `scale` or `resolution`."""
        if kind == "weight":
            return replace(self, source=replace(self.source, factor=value))
        shift = Shift(**{kind: float(value)}, threshold=threshold)
        if self.upstream:
            return replace(self, shift=shift)
        return replace(self, source=replace(self.source, shift=shift))

    def rescaled(self, factor: float) -> "JetInput":
        return replace(self, source=replace(self.source, scale=factor * self.source.scale))

    def split(self, size: int | None, n_variations: int = 0) -> list["JetInput"]:
        """Parts of one chunk each, smaller where each jet has many variations."""
        size = size or min(2000 if self.upstream else 50_000, 250_000 // (5 + n_variations))
        return [replace(self, source=part) for part in self.source.split(size)]

    @property
    def _prefix(self) -> str:
        return "Clean" if self.upstream else ""

    @property
    def has_met(self) -> bool:
        return bool(self.upstream) or len(self.source.present(["MET_pt", "MET_phi"])) == 2

    @property
    def origin(self) -> dict[str, Any]:
        made = [friend.provenance[0] for friend in self.upstream.values()]
        jets = [f"{row['method']} {row.get('model_hash', '')}".strip() for row in made]
        collection = jets[0] if jets else "the file's own"
        known = {**origin(self.source), **user_choices(self.source), "jet collection": collection}
        for row in made:
            known |= {words: row[key] for key, words in _CLEANING.items() if key in row}
        return known

    @property
    def inputs(self) -> list[str]:
        """The flat names that decide an event's unfolded jets."""
        met = [f"{self._prefix}MET_pt", f"{self._prefix}MET_phi"] if self.has_met else []
        return [*self.source.present(IDENTITY), *kinematics(f"{self._prefix}Jet"), *met]

    def _names(self, truth: bool) -> list[str]:
        names = [*self.inputs, "genWeight", *DETECTOR_CUTS[: 1 if self.upstream else 2]]
        if truth:
            names += [*kinematics("GenJet"), *TRUTH_CUTS] + (
                [] if self.upstream else ["Jet_genJetIdx"]
            )
        return self.source.present(names)

    def chunks(
        self, size: int | None, truth: bool = False, unfolded: Source | None = None
    ) -> Iterator[Events]:
        """With the branches of the friend `unfolded`, if that is given."""
        friends = {**self.upstream, **({".": unfolded} if unfolded else {})}
        for events, joined in joined_chunks(self.source, self._names(truth), friends, size):
            events.pop("PFCands", None)  # read only to check the pileup friend
            for branches in joined.values():
                events |= {k: v for k, v in branches.items() if k.startswith(("Clean", "Unfolded"))}
            if self.shift:
                events |= self.shift(events, self._prefix)[0]
            if unfolded:
                sound = is_sound(self.selected_jets(events))
                check_selection(unfolded, sound, events["UnfoldedJet"])
            yield events

    def read(self, truth: bool = False, unfolded: Source | None = None) -> Events:
        """All of a part, as one chunk."""
        size = None if self.upstream else self.source.n_events or 1
        chunks = list(self.chunks(size, truth, unfolded))
        return concatenate(chunks) if len(chunks) > 1 else chunks[0]

    def jets(self, events: Events) -> Ragged:
        return events[f"{self._prefix}Jet"]

    def selected_jets(self, events: Events) -> Ragged:
        return selected(self.jets(events), passes(events))

    def observed(self, events: Events) -> Observed:
        missing = np.full(n_events(events), np.nan)
        pt, phi = (events.get(f"{self._prefix}MET_{field}", missing) for field in ("pt", "phi"))
        numbers = checksum(n_events(events), identity(events).values())
        known = np.isfinite(pt) & np.isfinite(phi)
        met = np.where(known, pt, np.nan) * np.exp(1j * np.where(known, phi, 0))
        return Observed(clean(self.selected_jets(events)), met, event_weights(events), numbers)

    def simulated(self, events: Events) -> Simulated:
        data, truth = self.observed(events), selected_truth(events)
        partner = partners(data.jets, truth, self.source.match_radius)
        jets = data.jets.only(*KINEMATICS).replace(partner=partner)
        return Simulated(replace(data, jets=jets), clean(truth).only(*KINEMATICS))


def open_data(
    data: Files,
    jets: str | None,
    layout: LayoutName,
    friends: PathLike | None,
    mix: str | None = None,
) -> tuple[list[JetInput], dict[str, Any]]:
    """The files of one data set, and their common origin."""
    files = [JetInput.open(source, jets, friends) for source in open_inputs(data, layout, mix)]
    by_truth = {"GenJet_pt" in file.source.names: file.source for file in files}
    if len(by_truth) > 1:
        raise UnsmearError(
            f"{by_truth[True]} is simulation and {by_truth[False]} has no truth: collision data "
            "and simulation are never pooled in one context. Run each apart."
        )
    return files, common_origin([file.origin for file in files], [file.source for file in files])
