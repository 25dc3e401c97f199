"""Reading a tree in chunks of whole events, in GeV and under NanoAOD names."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from typing import Any

import awkward as ak
import numpy as np

from unsmear.errors import UnsmearError, suggestion
from unsmear.io.branches import branch_type
from unsmear.io.expressions import Branches, expression
from unsmear.io.files import branch_names, open_file
from unsmear.io.layout import Layout
from unsmear.io.paths import Location
from unsmear.io.shifts import Shift, plain_branches, shifted_branch
from unsmear.physics.kinematics import wrap
from unsmear.physics.ragged import KINEMATICS, Array, Events, Ragged

MAX_OBJECTS = {"Jet": 1_000, "GenJet": 1_000, "PFCands": 200_000}  # in one event
_COLLECTIONS = (*MAX_OBJECTS, "GenCands", "UnfoldedJet", "CleanJet", "Cand")
_CHUNK_VALUES = 2_500_000
_FIRST_CHUNK = 20  # events, read to learn how large they are
_TYPICAL_LIMIT = {"Jet": 5000.0, "GenJet": 5000.0, "PFCands": 50.0}  # median pT in GeV


@dataclass(frozen=True)
class Source:
    """A tree that has been found and checked. It holds no open file.

    Cuts are read by the flat names `failed`, `Jet_failed`, `genFailed` and `GenJet_failed`: each
    gives the number, from 1, of the first cut that an event or jet fails, and 0 if it passes.
    """

    location: Location
    tree: str
    layout_name: str
    layout: Layout | None  # None for a friend, whose names need no mapping
    formulas: Mapping[str, Any]  # by flat name, only those that the tree can serve
    n_events: int
    provenance: tuple[dict[str, Any], ...]  # several rows after hadd; none in others' files
    extras: Mapping[str, Location] = field(default_factory=dict)  # the user's own friends
    scale: float = 1.0  # of the event weights
    factor: str | None = None  # an expression that multiplies them
    shift: Shift | None = None
    part: range | None = None  # the entries to read, if not all
    arrays: Mapping[str, ak.Array] | None = None  # the branches, if they are in memory

    def __str__(self) -> str:
        return str(self.location)

    @property
    def kind(self) -> str:
        return self.provenance[0]["kind"] if self.provenance else "sample"

    @property
    def entries(self) -> range:
        return range(self.n_events) if self.part is None else self.part

    @property
    def within_reach(self) -> "Source":
        """As a worker in another working directory finds it."""
        extras = {name: location.absolute for name, location in self.extras.items()}
        location = self.location.absolute if self.arrays is None else self.location
        return replace(self, location=location, extras=extras)

    def split(self, size: int) -> list["Source"]:
        """Parts of at most `size` entries, for workers."""
        whole, starts = self.within_reach, range(0, max(1, len(self.entries)), size)
        return [replace(whole, part=self.entries[start : start + size]) for start in starts]

    @property
    def match_radius(self) -> float:
        return self.layout.match_radius if self.layout else 0.0

    @property
    def names(self) -> list[str]:
        """The flat names that can be read."""
        weight = ["genWeight"] if self.scale != 1 or self.factor else []
        return list(dict.fromkeys([*(name.partition(":")[0] for name in self.formulas), *weight]))

    def cuts(self, name: str) -> list[str]:
        """The names of the cuts behind a flat name such as `Jet_failed`, in order."""
        return [key.partition(":")[2] for key in self.formulas if key.startswith(f"{name}:")]

    def fields(self, prefix: str) -> list[str]:
        """The flat names of one collection, such as `Jet`."""
        return [name for name in self.names if name.startswith(f"{prefix}_")]

    def present(self, names: Iterable[str]) -> list[str]:
        available = self.names
        return [name for name in names if name in available]

    def require(self, names: Iterable[str], purpose: str) -> None:
        if missing := [name for name in names if name not in self.formulas]:
            raise UnsmearError(
                f"{self} has no {', '.join(missing)} (layout {self.layout_name}), needed "
                f"{purpose}. If it has them under other names, `unsmear inspect` drafts a --layout."
            )

    def chunk_size(self, names: Iterable[str]) -> int:
        """A number of events that is quick to work on and small in memory."""
        names = list(names)
        if not any(name.startswith(("PFCands", "GenCands", "Cand")) for name in names):
            return 50_000 * 30 // max(30, len(names))
        first = next(self.chunks(names, _FIRST_CHUNK))
        values = sum(v.size * len(v.columns) for v in first.values() if isinstance(v, Ragged))
        return max(1, int(_CHUNK_VALUES / (50 + values / max(1, len(first["entry"])))))

    def chunks(self, names: Iterable[str], size: int) -> Iterator[Events]:
        """Chunks with `entry` and the flat `names`. An empty tree gives one empty chunk."""
        # Cuts come last: they take their shape from their collection.
        names = sorted(dict.fromkeys(names), key=lambda name: name.lower().endswith("failed"))
        with ExitStack() as stack:
            files = {**self.extras, "": Location(str(self), self.tree)}
            trees = (
                {"": self.arrays}
                if self.arrays is not None
                else {
                    prefix: stack.enter_context(open_file(location))[location.tree]
                    for prefix, location in files.items()
                }
            )
            for start in self.entries[::size] or range(1):
                stop = min(start + size, self.entries.stop)
                events: Events = {"entry": np.arange(start, stop)}
                branches = _Chunk(trees, start, stop)
                done = self._shift(events, branches)
                for name in names:
                    if name not in done:
                        self._add(events, name, branches)
                if start == 0:
                    self._check_units(events)
                yield events

    def _shift(self, events: Events, branches: "_Chunk") -> list[str]:
        """Read and shift jets and MET, and the branches that cuts see. Returns their names."""
        if not (self.shift and self.layout):
            return []
        names = self.present([*(f"Jet_{field}" for field in KINEMATICS), "MET_pt", "MET_phi"])
        for name in names:
            self._add(events, name, branches)
        changed, factor = self.shift(events)
        events |= changed
        plain = plain_branches(self.layout, set(branches))
        for name, branch in plain.items():
            unit = self.layout.unit
            branches[branch] = shifted_branch(name, branches[branch], events, factor, unit)
        behind: set[str] = getattr(self.formulas["Jet_pt"], "branches", set())
        for name, cut in self.formulas.items() if behind.isdisjoint(plain.values()) else ():
            if "failed:" in name and behind & getattr(cut, "branches", set()):
                raise UnsmearError(
                    f"{self}: the cut {name.partition(':')[2]!r} cannot be redone after a shift, "
                    "as the jet pT is a formula of its branches. Store that pT as a branch."
                )
        return names

    def _add(self, events: Events, name: str, branches: Branches) -> None:
        prefix, _, column = name.partition("_")
        if cuts := self.cuts(name):
            objects = events.get(prefix) if column else None
            failed = np.zeros(
                objects.size if objects is not None else len(events["entry"]), np.int32
            )
            for number, cut in reversed(list(enumerate(cuts, 1))):
                passed = self._cut(f"{name}:{cut}", branches, objects, len(events["entry"]))
                failed[~passed] = number
            events[prefix] = failed if objects is None else objects.replace(failed=failed)
        elif prefix in _COLLECTIONS:
            array = self._evaluate(name, branches, len(events["entry"]))
            events[prefix] = self._with_column(events.get(prefix), name, array)
        elif name in self.formulas:
            events[name] = self._of_events(name, branches, len(events["entry"]))
        if name == "genWeight":
            events[name] = events.get(name, np.ones(len(events["entry"]))) * self.scale
            if self.factor:
                other = replace(self, formulas={name: expression(self.factor, False)})
                events[name] = events[name] * other._of_events(name, branches, len(events[name]))

    def _of_events(self, name: str, branches: Branches, n_events: int) -> Array:
        array = self._evaluate(name, branches, n_events)
        # Delphes and PHYSLITE keep event values in lists, the nominal one first.
        return self._column(name, ak.firsts(array) if array.ndim > 1 else array)

    def _evaluate(self, name: str, branches: Branches, n_events: int) -> ak.Array:
        try:
            array = self.formulas[name](branches)
        except UnsmearError as error:
            raise UnsmearError(f"{self}: {error}") from error
        array = ak.Array(np.full(n_events, array) if np.isscalar(array) else array)
        if len(array) != n_events or array.ndim > 2:
            raise UnsmearError(f"{self}: {name} must give a number or a list for each event.")
        return array

    def _cut(self, name: str, branches: Branches, objects: Ragged | None, n_events: int) -> Array:
        """Whether each event, or each of `objects`, passes. A missing value fails."""
        array = ak.fill_none(self._evaluate(name, branches, n_events), False)
        if array.ndim == 1:
            return ak.to_numpy(array).astype(bool)[
                slice(None) if objects is None else objects.event
            ]
        if objects is None or not np.array_equal(ak.to_numpy(ak.num(array)), objects.counts):
            what = "event: use any(), all() or [0]" if objects is None else "of its jets"
            raise UnsmearError(
                f"{self}: the cut {name.partition(':')[2]!r} needs one value for each {what}."
            )
        return ak.to_numpy(ak.flatten(array)).astype(bool)

    def _with_column(self, objects: Ragged | None, name: str, array: ak.Array) -> Ragged:
        prefix, _, column = name.partition("_")
        if array.ndim == 1:  # one jet a row, or one value for all of an event's
            counts = np.ones(len(array), int) if objects is None else objects.counts
            values = np.repeat(self._column(name, array), counts)
        else:
            counts, values = ak.to_numpy(ak.num(array)), self._column(name, ak.flatten(array))
        objects = Ragged.from_counts(counts) if objects is None else objects
        if not np.array_equal(objects.counts, counts):
            raise UnsmearError(
                f"{self}: {name} and the other branches of {prefix} differ in length."
            )
        if counts.max(initial=0) > MAX_OBJECTS.get(prefix, np.inf):
            raise UnsmearError(
                f"{self}: an event has {counts.max():,} {prefix} objects, and the limit is "
                f"{MAX_OBJECTS[prefix]:,}. Check that each entry is one event."
            )
        return objects.replace(**{column: values})

    def _column(self, name: str, array: ak.Array) -> Array:
        kind, values = branch_type(name), ak.to_numpy(array)
        if np.ma.isMaskedArray(values):
            values = np.ma.filled(values.astype(float), np.nan if kind is np.float32 else -1)
        with np.errstate(invalid="ignore", over="ignore"):  # unsound values are flagged later
            if name.endswith(("_pt", "_mass")) and self.layout and self.layout.unit == "MeV":
                values = values / 1000
            return (wrap(values) if name.endswith("_phi") else values).astype(kind)

    def _check_units(self, events: Events) -> None:
        for name, limit in _TYPICAL_LIMIT.items():
            pt = events[name].columns.get("pt", ()) if name in events else ()
            if len(pt) >= 10 and np.mean(np.greater(pt, limit)) > 0.5:
                raise UnsmearError(
                    f"{self}: the median {name} pT reads as {np.nanmedian(pt):,.0f} GeV. The units "
                    'are likely MeV: say unit = "MeV" in a layout and pass it with --layout.'
                )


class _Chunk(dict[str, ak.Array]):
    """The branches of some entries, each read on first use. `NAME.branch` is a friend's."""

    def __init__(self, trees: Mapping[str, Any], start: int, stop: int) -> None:
        self._trees, self._start, self._stop = trees, start, stop

    def __missing__(self, name: str) -> ak.Array:
        prefix, _, rest = name.partition(".")
        tree, key = (
            (self._trees[prefix], rest) if prefix in self._trees else (self._trees[""], name)
        )
        try:
            branch = tree[key]
        except KeyError as error:
            valid = tree if isinstance(tree, dict) else branch_names(tree)
            raise UnsmearError(f"no branch {name!r}. {suggestion(key, valid)}") from error
        if isinstance(branch, ak.Array):
            self[name] = branch[self._start : self._stop]
        else:
            self[name] = branch.array(entry_start=self._start, entry_stop=self._stop)
        return self[name]
