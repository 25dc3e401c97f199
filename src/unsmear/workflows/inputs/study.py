"""One sample with its friends and backgrounds, as `report`, `export` and `histogram` find it."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from math import isclose
from pathlib import Path

from unsmear.errors import UnsmearError, suggestion
from unsmear.io.friends import find_friends
from unsmear.io.source import Source
from unsmear.workflows import options
from unsmear.workflows.inputs.backgrounds import Background, recorded
from unsmear.workflows.inputs.jets import JetInput, has
from unsmear.workflows.inputs.opening import open_inputs, origin

Friends = Mapping[str, Source]
# What must be the same in all friends of one tag, and the option that makes it so.
_SHARED = {
    "method": ("methods", "--tag"),
    "settings": ("settings", "--puppi"),
    "radius": ("jet radii", "--radius"),
    "model_hash": ("models", "--model"),
    "pdgId": ("particles with and without pdgId", "--layout that has pdgId = false"),
    "context_hash": ("contexts", "--context"),
    "seed": ("seeds", "--seed"),
}


@dataclass(frozen=True)
class Study:
    """`sources` and `friends` go together, and those of the backgrounds come last."""

    sources: list[Source]
    friends: list[Friends]
    backgrounds: list[Background]

    @property
    def data(self) -> list[Source]:
        return self.sources[: len(self.sources) - sum(len(b.sources) for b in self.backgrounds)]

    @property
    def title(self) -> str:
        more = f" and {len(self.data) - 1} more" if len(self.data) > 1 else ""
        return f"{Path(self.data[0].location.file).name}{more}"

    @property
    def unfolded_tags(self) -> list[str]:
        return [tag for tag, friend in self.friends[0].items() if friend.kind == "unfolded"]

    def jet_inputs(self, tag: str) -> list[JetInput]:
        """What the unfolding of that tag read."""
        jets = self.friends[0][tag].provenance[0]["jets"]
        names = [None] * len(self.data) + [b.name for b in self.backgrounds for _ in b.sources]
        return [
            JetInput(source, {jets: found[jets]} if jets in found else {}, name)
            for source, found, name in zip(self.sources, self.friends, names, strict=True)
        ]


def open_studies(
    files: options.Files,
    mix: options.Mix,
    layout: options.LayoutName,
    folder: options.PathLike | None,
    only: str | None = None,
) -> list[Study]:
    """Collision data and each detector are studied apart. With `only`, other unfoldings go."""
    groups: dict[str, list[tuple[Source, Friends]]] = {}
    for source in open_inputs(files, layout, mix):
        found = find_friends(source, folder)
        own = {tag: f for tag, f in found.items() if "background" not in f.provenance[0]}
        is_background = len(own) < len(found)
        if only:
            own = {tag: f for tag, f in own.items() if tag == only or f.kind != "unfolded"}
        key = [origin(source), source.layout_name, has(source, "Jet"), has(source, "GenJet")]
        # A glob may catch a background: it counts where the data's friends name it.
        if not is_background or any(friend.kind == "unfolded" for friend in own.values()):
            groups.setdefault(json.dumps(key), []).append((source, own))
    if not groups:
        raise UnsmearError("These files were unfolded as a background. Give the data's files.")
    return [_study(group, layout, folder) for group in groups.values()]


def one_unfolding(
    files: options.Files,
    tag: str | None,
    mix: options.Mix,
    layout: options.LayoutName,
    folder: options.PathLike | None,
) -> tuple[Study, str]:
    """The files as one sample, and the tag of its unfolding."""
    study, *others = open_studies(files, mix, layout, folder, tag)
    first, tags = study.sources[0], study.unfolded_tags
    if others:
        raise UnsmearError(
            f"{first} and {others[0].sources[0]} are of different detectors, or data and "
            "simulation. Give one sample."
        )
    if len(tags) > 1:
        raise UnsmearError(
            f"{first} has several unfoldings. Name one with --tag. {suggestion('', tags)}"
        )
    if not tags:
        raise UnsmearError(
            f"{first} has no {tag or 'unfolded'!r} friend. Run `unsmear unfold apply` first, or "
            "give the friends' folder with --friends."
        )
    return study, tags[0]


def _study(
    group: Sequence[tuple[Source, Friends]],
    layout: options.LayoutName,
    folder: options.PathLike | None,
) -> Study:
    sources, friends = [source for source, _ in group], [found for _, found in group]
    if folder and not friends[0]:
        raise UnsmearError(f"{folder} holds no friend of {sources[0]}. Check --friends.")
    study = Study(sources, friends, [])
    named = {tag: recorded(friends[0][tag], layout) for tag in study.unfolded_tags}
    if len({repr([(b.sources, b.uncertainty) for b, _ in n.values()]) for n in named.values()}) > 1:
        raise UnsmearError(
            f"The unfoldings of {sources[0]} subtract different backgrounds. Choose one with --tag."
        )
    expected = {friends[0][tag].provenance[0]["data_events"] for tag in named if named[tag]}
    if expected - {given := sum(source.n_events for source in sources)}:
        raise UnsmearError(
            f"The backgrounds of {sources[0]} were normalised to a data set of {expected.pop():,} "
            f"events, and {given:,} were given. Give all of its files."
        )
    for name, (background, _) in next(iter(named.values()), {}).items():
        study = replace(study, backgrounds=[*study.backgrounds, background])
        for i, source in enumerate(background.sources):
            found = find_friends(source, folder)
            cleaned = {t: f for t, f in found.items() if f.kind == "pileup" and t in friends[0]}
            sources.append(source)
            friends.append(cleaned | {tag: named[tag][name][1][i] for tag in named})
    _check(sources, friends)
    return study


def _check(sources: Sequence[Source], friends: Sequence[Friends]) -> None:
    """Raise unless every file has the same friends, made in the same way."""
    for tag in sorted({tag for found in friends for tag in found}):
        for source, found in zip(sources, friends, strict=True):
            if tag not in found:
                raise UnsmearError(
                    f"{source} has no {tag!r} friend, but other files of its sample do. "
                    "Apply the method to all of them, or report them apart."
                )
            if not isclose(
                found[tag].provenance[0].get("weight_scale", source.scale), source.scale
            ):
                raise UnsmearError(
                    f"{found[tag]} was unfolded in another mixture. Give the same --mix."
                )
        rows = [(found[tag], row) for found in friends for row in found[tag].provenance]
        for key, (what, option) in _SHARED.items():
            if others := [friend for friend, row in rows if row.get(key) != rows[0][1].get(key)]:
                raise UnsmearError(
                    f"{rows[0][0]} and {others[0]} mix {what}. Apply the method again to the "
                    f"whole sample, with one {option}, or report the files apart."
                )
