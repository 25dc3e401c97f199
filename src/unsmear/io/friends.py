"""Friend trees: their names, writing them, and joining them to their parent."""

import glob
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from unsmear.errors import UnsmearError
from unsmear.io.files import open_file, read_provenance
from unsmear.io.layout import IDENTITY
from unsmear.io.paths import Location
from unsmear.io.recognise import FRIEND_TREES, open_source
from unsmear.io.source import Source
from unsmear.physics.hashing import checksum
from unsmear.physics.ragged import Array, Events, n_events

_TAG = r"(?!detector$)[A-Za-z0-9][A-Za-z0-9_-]*"


def friend_path(parent: Source, tag: str, folder: str | Path | None) -> Path:
    """`X.<tag>.root` for `X.root`: in `folder`, or else beside it."""
    if not re.fullmatch(_TAG, tag):
        raise UnsmearError(
            f"The tag {tag!r} must be made of letters, digits, '-' and '_', and not be 'detector'."
        )
    return _folder(parent, folder) / f"{parent.location.stem}.{tag}.root"


def _folder(parent: Source, folder: str | Path | None) -> Path:
    return Path(folder or ("." if parent.location.is_url else Path(parent.location.file).parent))


def find_friends(parent: Source, folder: str | Path | None) -> dict[str, Source]:
    """The parent's friends, by tag."""
    friends, stem = {}, parent.location.stem
    for path in sorted(_folder(parent, folder).glob(f"{glob.escape(stem)}.*.root")):
        tag = path.name[len(stem) + 1 : -len(".root")]
        if re.fullmatch(_TAG, tag) and _is_friend(location := Location(str(path))):
            friends[tag] = open_source(location).within_reach
    return friends


def _is_friend(location: Location) -> bool:
    """A file of the user's own may have such a name too."""
    with open_file(location) as file:
        return any(row["kind"] in FRIEND_TREES for row in read_provenance(file, location))


def column(events: Events, name: str) -> Any:
    """One flat name such as `Jet_pt` or `MET_pt`, as a Ragged or an Array."""
    prefix, _, field = name.partition("_")
    return events[name] if name in events else events[prefix].only(field)


def parent_hash(events: Events, names: Sequence[str]) -> Array:
    return checksum(n_events(events), (column(events, name) for name in names))


def identity(events: Events) -> Events:
    """Run, block and event numbers; the entry number stands in for a missing event number."""
    zeros = np.zeros(n_events(events), np.uint32)
    absent = {"run": zeros, "luminosityBlock": zeros, "event": events["entry"]}
    return {name: events.get(name, absent[name]) for name in IDENTITY}


def bookkeeping(events: Events, inputs: Sequence[str]) -> Events:
    """The branches that tie a friend's entries to the events that they were made from."""
    return {**identity(events), "parentHash": parent_hash(events, inputs)}


def without_variations(friend: Source) -> Source:
    return replace(friend, formulas={k: v for k, v in friend.formulas.items() if k.count("_") < 2})


def joined_size(parent: Source, names: Iterable[str], friends: Mapping[str, Source]) -> int:
    """The default chunk size of `joined_chunks`."""
    names = [*names, *(n for f in friends.values() for n in _parent_inputs(parent, f, friends))]
    return min([parent.chunk_size(names), *(f.chunk_size(f.names) for f in friends.values())])


def joined_chunks(
    parent: Source, names: Iterable[str], friends: Mapping[str, Source], size: int | None
) -> Iterator[tuple[Events, dict[str, Events]]]:
    """Chunks of the parent, each with the same entries of every friend, checked entry by entry."""
    names = list(names)
    for friend in friends.values():
        names += _parent_inputs(parent, friend, friends)
    size = size or joined_size(parent, names, friends)
    readers = [replace(f, part=parent.part).chunks(f.names, size) for f in friends.values()]
    for events, *others in zip(parent.chunks(names, size), *readers, strict=True):
        joined = dict(zip(friends, others, strict=True))
        for tag, friend in friends.items():
            made = friend.provenance[0]
            inputs = {**joined.get(made.get("jets", ""), {}), **events}
            wrong = np.flatnonzero(parent_hash(inputs, made["inputs"]) != joined[tag]["parentHash"])
            if len(wrong):
                raise _mismatch(parent, friend, f"entry {events['entry'][wrong[0]]} differs")
        yield events, joined


def _parent_inputs(parent: Source, friend: Source, friends: Mapping[str, Source]) -> list[str]:
    """The parent's branches that `friend` was made from."""
    if friend.n_events != parent.n_events:
        raise _mismatch(parent, friend, f"{friend.n_events:,} entries against {parent.n_events:,}")
    made = friend.provenance[0]
    if (tag := made.get("jets")) and tag not in friends:
        raise UnsmearError(f"{friend} was made from the {tag!r} friend of {parent}: put it back.")
    names = [name for name in made["inputs"] if not name.startswith("Clean")]
    if missing := [name for name in names if name not in parent.formulas]:
        detail = (
            f"it needs {', '.join(missing)}, which the layout {parent.layout_name} does not find"
        )
        raise _mismatch(parent, friend, detail)
    return names


def _mismatch(parent: Source, friend: Source, detail: str) -> UnsmearError:
    return UnsmearError(
        f"{friend} is no friend of {parent} ({detail}): it was made from another file, another "
        "version of it or another layout. Apply the method again with --overwrite."
    )
