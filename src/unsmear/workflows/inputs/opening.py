"""Opening the files that a verb was given, and what is known of their origin."""

import json
import logging
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, cast

from unsmear.errors import UnsmearError
from unsmear.io.layout import LayoutLike
from unsmear.io.paths import arguments, expand
from unsmear.io.recognise import open_source
from unsmear.io.source import Source
from unsmear.workflows.inputs.samples import mixed
from unsmear.workflows.options import Files

log = logging.getLogger("unsmear")
USE_OF_IDS = "use of pdgId to remove pileup"  # a key of an origin


def split_name(argument: str) -> tuple[str | None, str]:
    """The two parts of `NAME=FILES`. A path that exists has no name, whatever it holds."""
    named = None if Path(argument).exists() else re.fullmatch(r"([\w-]+)=(.+)", argument)
    return (named[1], named[2]) if named else (None, argument)


def open_samples(files: Files, layout: LayoutLike | None) -> dict[str, list[Source]]:
    """The event files by sample. Friends that a glob caught, and repeats, are left out.

    `NAME=FILES` names a sample. Other generated files group by their process and settings, and
    the rest by the argument that gave them.
    """
    if isinstance(files, Sequence) and files and isinstance(files[0], Source):  # of arrays
        return {str(i): [cast(Source, source)] for i, source in enumerate(files)}
    seen, n_friends = set(), 0
    samples: dict[str, list[Source]] = {}
    generated: dict[tuple[str, ...], str] = {}
    for argument in arguments(files):
        named, pattern = split_name(argument)
        for location in expand(pattern):
            source = open_source(location, layout)
            if source.layout is None:
                n_friends += 1
            elif (key := (location.canonical.file, source.tree)) in seen:
                log.warning("%s was given twice and is used once.", source)
            else:
                seen.add(key)
                name = named or argument
                if source.provenance and not named:
                    process, settings = (
                        source.provenance[0]["process"],
                        source.provenance[0]["settings"],
                    )
                    taken = process in generated.values()
                    name = generated.setdefault(
                        (process, *settings), str(source) if taken else process
                    )
                samples.setdefault(name, []).append(source)
    if not samples:
        cause = "only friend trees were given" if n_friends else "it lists none"
        raise UnsmearError(f"No event files in {' '.join(arguments(files))!r}: {cause}.")
    return samples


def open_inputs(files: Files, layout: LayoutLike | None, mix: str | None = None) -> list[Source]:
    return mixed(open_samples(files, layout), mix)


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
        if key == USE_OF_IDS and a != b:
            return f"{key} (`pileup apply` leaves it out with `pdgId = false` in a --layout)"
        if key != "detector" and a != b:
            return f"{key} ({json.dumps(b)} against {json.dumps(a)})"
    return None
