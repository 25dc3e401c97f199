"""Simulated backgrounds, which join a data set with negative weights."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from unsmear.errors import UnsmearError, suggestion
from unsmear.io.paths import Location, arguments
from unsmear.io.recognise import open_source
from unsmear.io.source import Source
from unsmear.results.measurement import Amount
from unsmear.workflows import options
from unsmear.workflows.inputs import amounts
from unsmear.workflows.inputs.opening import open_inputs, split_name
from unsmear.workflows.inputs.samples import cross_section, normalised


@dataclass(frozen=True)
class Background:
    name: str
    sources: Sequence[Source]  # with a negative `scale`
    uncertainty: float | None  # of the normalisation, relative

    def record(self, friends: Sequence[Path], folder: Path) -> dict[str, Any]:
        """For the provenance of a friend in `folder`. Relative paths survive moving a study."""
        files = [
            [
                _relative(source.location, folder),
                source.tree,
                _relative(Location(str(path)), folder),
            ]
            for source, path in zip(self.sources, friends, strict=True)
        ]
        scale = self.sources[0].scale
        return {"name": self.name, "scale": scale, "uncertainty": self.uncertainty, "files": files}


def _relative(location: Location, folder: Path) -> str:
    file = Path(location.file).absolute()
    return location.file if location.is_url else os.path.relpath(file, folder.resolve())


def open_backgrounds(
    files: options.Files,
    normalise: str | None,
    luminosity: Amount | None,
    layout: options.LayoutName,
    data: Sequence[Source],
) -> list[Background]:
    """From `--background [NAME=]FILES` and `--normalise NAME=SIZE+-N%,...`."""
    groups: dict[str, list[str]] = {}
    for argument in arguments(files):
        named, pattern = split_name(argument)
        groups.setdefault(named or "background", []).append(pattern)
    sizes = _sizes(normalise, list(groups))
    taken, backgrounds = {(s.location.canonical.file, s.tree) for s in data}, []
    for name, patterns in groups.items():
        sources = open_inputs(patterns, layout)
        for source in sources:
            if (key := (source.location.canonical.file, source.tree)) in taken:
                raise UnsmearError(f"{source} is given as a background and as another input.")
            taken.add(key)
        value, unit, uncertainty = sizes.get(name, (None, "", None))
        if value is None or unit:
            if luminosity is None:
                raise UnsmearError(
                    f"The background {name!r} needs --luminosity, or its expected number of events "
                    f"as --normalise {name}=2500."
                )
            value = (value or cross_section(name, sources, "--normalise")) * luminosity.value
            unit = "pb"
        backgrounds.append(
            Background(name, normalised(name, sources, -value, bool(unit)), uncertainty)
        )
    return backgrounds


def _sizes(normalise: str | None, names: list[str]) -> dict[str, Any]:
    sizes: dict[str, Any] = {}
    if normalise and not names:
        raise UnsmearError("--normalise sizes the backgrounds. Give them with --background.")
    for item in str(normalise).split(",") if normalise else ():
        name, _, text = item.rpartition("=")
        name = name.strip() or (names[0] if len(names) == 1 else "")
        size = amounts.parse(text, {"": 1.0, **amounts.CROSS_SECTIONS})
        if not size or not name or name in sizes:
            raise UnsmearError(
                "--normalise takes events or a cross section once for each background, as in "
                f"w=2500+-10%,z=60pb, not {normalise!r}."
            )
        if name not in names:
            raise UnsmearError(
                f"--normalise names no background {name!r}. {suggestion(name, names)}"
            )
        sizes[name] = size
    return sizes


def recorded(
    friend: Source, layout: options.LayoutName
) -> Mapping[str, tuple[Background, list[Source]]]:
    """The backgrounds that a friend names, each with its own friends."""
    folder, found = Path(friend.location.file).parent.resolve(), {}

    def reopen(name: str, tree: str | None = None) -> Source:
        location = Location(name if Location(name).is_url else str(folder / name), tree)
        if not location.is_url and not Path(location.file).exists():
            raise UnsmearError(
                f"{friend} had a background subtracted, and {os.path.normpath(location.file)} is "
                "gone. Put it back, or apply the model again."
            )
        return open_source(location, layout if tree else None)

    for row in friend.provenance[0].get("backgrounds", []):
        sources = [
            replace(reopen(file, tree), scale=row["scale"]) for file, tree, _ in row["files"]
        ]
        friends = [reopen(path) for *_, path in row["files"]]
        found[row["name"]] = Background(row["name"], sources, row["uncertainty"]), friends
    return found
