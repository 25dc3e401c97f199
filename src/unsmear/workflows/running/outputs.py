"""The friends of an `apply` run: which it has to write, and writing them."""

import json
from collections import Counter
from collections.abc import Generator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from unsmear.errors import UnsmearError
from unsmear.io.atomic import check_output
from unsmear.io.friends import friend_path, joined_chunks
from unsmear.io.paths import Location
from unsmear.io.recognise import FRIEND_TREES, open_source
from unsmear.io.source import Source
from unsmear.io.write import create
from unsmear.physics.ragged import Events, n_events
from unsmear.workflows.options import PathLike
from unsmear.workflows.running.progress import progress

_REMARKS = ("notes", "context_moments")  # of the provenance, which may differ for the same friend


@dataclass(frozen=True)
class Applied:
    """The friends in the order of the inputs, counts of what this run wrote, and its warnings."""

    friends: list[Path]
    counts: Mapping[str, int]
    notes: list[str]

    def __str__(self) -> str:
        first, n = self.friends[0], len(self.friends)
        (name, total), *others = self.counts.items() or [("new entries", 0)]
        details = [f"{k:,} {what} ({k / max(total, k):.2%})" for what, k in others if k]
        where = first if n == 1 else f"{n} friends, from {first}"
        return "\n  ".join([f"Wrote {where}: {total:,} {name}.", *details])


@dataclass(frozen=True)
class Friend:
    """A friend to write, from one task for each of `parts`."""

    path: Path
    provenance: dict[str, Any]
    parts: Sequence[Any]
    n_events: int


def write_friends(
    friends: Sequence[Friend],
    results: Generator[tuple[Events, Counter[str]], None, None],
    title: str,
) -> Counter[str]:
    """Write the `results` of all parts, which come in order, and add up their counts."""
    counts: Counter[str] = Counter()
    with progress(title, sum(friend.n_events for friend in friends)) as advance, closing(results):
        for friend in friends:
            tree = FRIEND_TREES[friend.provenance["kind"]]
            with create(friend.path, tree, friend.provenance) as file:
                for events, counted in islice(results, len(friend.parts)):
                    file.append(events)
                    counts.update(counted)
                    advance(n_events(events))
        next(results, None)  # lets the workers end in peace
    return counts


def plan_friends(
    sources: Sequence[Source], tags: Sequence[str], folder: PathLike | None, overwrite: bool
) -> list[Path]:
    """A path for each source. Some may exist, as an interrupted run leaves them."""
    paths = [friend_path(source, tag, folder) for source, tag in zip(sources, tags, strict=True)]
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
    wanted = json.loads(json.dumps(provenance))
    if any(made.get(key, []) != value for key, value in wanted.items() if key not in _REMARKS):
        check_output(path, overwrite=False)
    for _ in joined_chunks(parent, [], {**upstream, path.name: friend}, None):
        pass
    return True
