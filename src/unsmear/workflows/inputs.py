"""Opening the files that a verb was given, and what is known of their origin."""

import json
import logging
from collections.abc import Sequence
from typing import Any

from unsmear.errors import UnsmearError
from unsmear.io.paths import arguments, expand
from unsmear.io.source import Source, open_source
from unsmear.workflows.options import Files, PathLike

log = logging.getLogger("unsmear")


def open_groups(files: Files, layout: PathLike | None) -> list[list[Source]]:
    """The event files of each argument. Friends that a glob caught and repeats are left out."""
    seen, groups, n_friends = set(), [], 0
    for argument in arguments(files):
        group = []
        for location in expand(argument):
            source = open_source(location, layout)
            key = (location.canonical.file, source.tree)
            if source.layout is None:
                n_friends += 1
            elif key in seen:
                log.warning("%s was given twice and is used once.", source)
            else:
                seen.add(key)
                group.append(source)
        groups.append(group)
    if not seen:
        cause = "only friend trees were given" if n_friends else "it lists none"
        raise UnsmearError(f"No event files in {' '.join(arguments(files))!r}: {cause}.")
    return [group for group in groups if group]


def open_inputs(files: Files, layout: PathLike | None) -> list[Source]:
    return [source for group in open_groups(files, layout) for source in group]


def origin(source: Source) -> dict[str, Any]:
    """What decides a file's detector response, as far as its provenance says."""
    known = [
        {
            "detector": row["detector"],
            "jet radius": row["radius"],
            "pileup": [row["pileup"]["low"], row["pileup"]["high"]],
        }
        for row in source.provenance
    ]
    return common_origin(known, [source] * len(known))


def common_origin(origins: Sequence[dict[str, Any]], sources: Sequence[Source]) -> dict[str, Any]:
    """What all have in common. Raises where two are known to differ."""
    merged: dict[str, Any] = {}
    for known, source in zip(origins, sources, strict=True):
        if difference := first_difference(merged, known):
            raise UnsmearError(
                f"{source} differs from the other events in its {difference}. Run each kind apart."
            )
        merged |= known
    return {key: value for key, value in merged.items() if all(key in known for known in origins)}


def first_difference(expected: dict[str, Any], found: dict[str, Any]) -> str | None:
    """Words for the first thing that both know and that differs. A card's name does not count."""
    for key in (key for key in expected if key in found):
        a, b = expected[key], found[key]
        if key == "detector" and a["card"] != b["card"]:
            return f"detector card ({b['name']} against {a['name']})"
        if key != "detector" and a != b:
            return f"{key} ({json.dumps(b)} against {json.dumps(a)})"
    return None


def group_samples(groups: Sequence[Sequence[Source]]) -> list[list[Source]]:
    """Generated files by their process and settings; others by the argument that named them."""
    samples: dict[Any, list[Source]] = {}
    for index, group in enumerate(groups):
        for source in group:
            made = source.provenance[0] if source.provenance else None
            key = (made["process"], *made["settings"]) if made else index
            samples.setdefault(key, []).append(source)
    return list(samples.values())
