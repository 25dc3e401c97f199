"""Writing chunks of events to a TTree, in NanoAOD's conventions."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import awkward as ak
import numpy as np
import uproot

from unsmear import __version__
from unsmear.io.atomic import atomic
from unsmear.io.branches import branch_title, branch_type
from unsmear.physics.ragged import Events, Ragged, concatenate, n_events

FORMAT_VERSION = 1
_BASKET_VALUES = 2_000_000  # values of all branches: small chunks wait, large ones are cut


class Writer:
    """A ROOT file with one streamed tree. Use `create`."""

    def __init__(self, file: Any, tree: str) -> None:
        self._file, self._tree = file, tree
        self._trees: dict[str, Any] = {}
        self._waiting: list[Events] = []
        self._n_waiting = 0

    def append(self, events: Events) -> None:
        self._waiting.append(events)
        self._n_waiting += _n_values(events)
        if self._n_waiting >= _BASKET_VALUES:
            self.flush()

    def flush(self) -> None:
        if self._waiting:
            self.write(self._tree, concatenate(self._waiting))
        self._waiting, self._n_waiting = [], 0

    def put(self, name: str, histogram: Any, title: str) -> None:
        """Add a `hist.Hist`, as a TH1D or TH2D."""
        histogram.title = title
        self._file[name] = histogram

    def write(self, tree: str, events: Events) -> None:
        """Add `events` to `tree` at once."""
        arrays = {name: _stored(name, values) for name, values in events.items()}
        if tree not in self._trees:
            # Assigning a dict would write an RNTuple, which ROOT cannot attach as a friend.
            types = {name: array.type.content for name, array in arrays.items()}
            self._trees[tree] = self._file.mktree(tree, types)
            _add_titles(self._trees[tree])
        n = n_events(events)
        step = max(1, n // max(1, _n_values(events) // _BASKET_VALUES))
        for start in range(0, n, step):
            self._trees[tree].extend({k: v[start : start + step] for k, v in arrays.items()})


@contextmanager
def create(path: Path, tree: str, provenance: dict[str, Any]) -> Iterator[Writer]:
    """A writer whose file appears at `path`, with its provenance, when the block ends."""
    row = {"format_version": FORMAT_VERSION, "program_version": __version__, **provenance}
    with (
        atomic(path) as partial,
        partial.open("w+b") as stream,
        uproot.recreate(stream, compression=uproot.ZSTD(1)) as file,
    ):
        writer = Writer(file, tree)
        yield writer
        writer.flush()
        writer.write("Provenance", {"json": [json.dumps(row)]})


def _n_values(events: Events) -> int:
    return sum(
        v.size * len(v.columns) if isinstance(v, Ragged) else len(v) for v in events.values()
    )


def _stored(name: str, values: Any) -> ak.Array:
    if isinstance(values, Ragged):
        fields: Events = {
            k: v.astype(branch_type(k), copy=False) for k, v in values.columns.items()
        }
        return ak.unflatten(ak.zip(fields), values.counts)
    if isinstance(values, np.ndarray):
        return ak.Array(values.astype(branch_type(name), copy=False))
    return ak.Array(values)


def _add_titles(tree: Any) -> None:
    """uproot has no public way to title a branch."""
    for branch in tree._cascading._branch_data:
        if "fTitle" in branch:
            branch["fTitle"] = branch_title(branch["fName"])
    tree._cascading._relocate(tree._file, tree._file.sink)
