"""Deciding which friends an `apply` run has to write, before it writes any."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from unsmear.errors import UnsmearError
from unsmear.io.atomic import check_output
from unsmear.io.friends import friend_path, joined_chunks
from unsmear.io.paths import Location
from unsmear.io.recognise import open_source
from unsmear.io.source import Source
from unsmear.workflows.options import PathLike


@dataclass(frozen=True)
class Applied:
    """The friends in the order of the inputs, counts of what this run wrote, and its warnings."""

    friends: list[Path]
    counts: Mapping[str, int]
    notes: list[str]

    def __str__(self) -> str:
        first, n = self.friends[0], len(self.friends)
        (name, total), *others = self.counts.items()
        details = [f"{k:,} {what} ({k / max(total, k):.2%})" for what, k in others if k]
        where = first if n == 1 else f"{n} friends, from {first}"
        return "\n  ".join([f"Wrote {where}: {total:,} {name}.", *details])


def plan_friends(
    sources: Sequence[Source], tag: str, folder: PathLike | None, overwrite: bool
) -> list[Path]:
    """A path for each source. Some may exist, as an interrupted run leaves them."""
    paths = [friend_path(source, tag, folder) for source in sources]
    resuming = not all(path.exists() for path in paths)
    inputs = {source.location.canonical.file for source in sources}
    owners: dict[Path, Source] = {}
    for source, path in zip(sources, paths, strict=True):
        if (other := owners.setdefault(path.resolve(), source)) is not source:
            raise UnsmearError(
                f"{other} and {source} would both have the friend {path}. "
                "Leave out -o, or give each its own folder."
            )
        check_output(path, overwrite or resuming, inputs)
    return paths


def is_finished(
    path: Path, parent: Source, provenance: dict[str, Any], upstream: Mapping[str, Source]
) -> bool:
    """Whether `path` already is what this run would write. Raises if it is something else."""
    if not path.exists():
        return False
    friend = open_source(Location(str(path)))
    made = friend.provenance[0] if friend.provenance else {}
    if any(made.get(key) != value for key, value in json.loads(json.dumps(provenance)).items()):
        check_output(path, overwrite=False)
    for _ in joined_chunks(parent, [], {**upstream, path.name: friend}, None):
        pass
    return True
