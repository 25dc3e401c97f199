"""Reading a tree in chunks of whole events, in GeV and under NanoAOD names."""

import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import awkward as ak
import numpy as np
import uproot

from unsmear.errors import UnsmearError, suggestion
from unsmear.io.branches import branch_type
from unsmear.io.layout import BUILT_IN, Layout, built_in_layouts, load_layout
from unsmear.io.paths import Location
from unsmear.io.write import FORMAT_VERSION
from unsmear.physics.kinematics import wrap
from unsmear.physics.ragged import Events, Ragged

FRIEND_TREES = {"unfolded": "Unfolded", "pileup": "Pileup"}  # by the kind in their provenance
MAX_OBJECTS = {"Jet": 1_000, "GenJet": 1_000, "PFCands": 200_000}  # in one event
_COLLECTIONS = (*MAX_OBJECTS, "GenCands", "UnfoldedJet", "CleanJet", "Cand")
_CHUNK_VALUES = 2_500_000
_FIRST_CHUNK = 100  # events, read to learn how large they are
_TYPICAL_LIMIT = {"Jet": 5000.0, "GenJet": 5000.0, "PFCands": 50.0}  # median pT in GeV


@dataclass(frozen=True)
class Source:
    """A tree that has been found and checked. It holds no open file."""

    location: Location
    tree: str
    layout_name: str
    layout: Layout | None  # None for a friend, whose names need no mapping
    branches: Mapping[str, str]  # by flat name, only those that the tree has
    n_events: int
    provenance: tuple[dict[str, Any], ...]  # several rows after hadd; none in others' files

    def __str__(self) -> str:
        return str(self.location)

    @property
    def kind(self) -> str:
        return self.provenance[0]["kind"] if self.provenance else "sample"

    @property
    def match_radius(self) -> float:
        return self.layout.match_radius if self.layout else 0.0

    def fields(self, prefix: str) -> list[str]:
        """The flat names that the tree has for one collection, such as `Jet`."""
        return [name for name in self.branches if name.startswith(f"{prefix}_")]

    def present(self, names: Iterable[str]) -> list[str]:
        return [name for name in names if name in self.branches]

    def require(self, names: Iterable[str], purpose: str) -> None:
        wanted = self.layout.branches if self.layout else {}
        if missing := [wanted.get(name, name) for name in names if name not in self.branches]:
            raise UnsmearError(
                f"{self} has no {', '.join(missing)} (layout {self.layout_name}), "
                f"needed {purpose}. "
                "Use a file that has them, or give their names with --layout FILE.toml."
            )

    def chunk_size(self, names: Iterable[str]) -> int:
        """A number of events that is quick to work on and small in memory."""
        first = next(self.chunks(names, _FIRST_CHUNK))
        values = sum(v.size * len(v.columns) for v in first.values() if isinstance(v, Ragged))
        return max(1, int(_CHUNK_VALUES / (10 + values / max(1, min(_FIRST_CHUNK, self.n_events)))))

    def chunks(self, names: Iterable[str], size: int) -> Iterator[Events]:
        """Chunks with `entry` and the flat `names`. An empty tree gives one empty chunk."""
        names = list(dict.fromkeys(names))
        with open_file(self.location) as file:
            tree = file[self.tree]
            branches = {name: tree[self.branches[name]] for name in names}
            for start in range(0, max(1, self.n_events), size):
                stop = min(start + size, self.n_events)
                arrays = {
                    k: b.array(entry_start=start, entry_stop=stop) for k, b in branches.items()
                }
                events = {"entry": np.arange(start, stop), **self._convert(arrays)}
                if start == 0:
                    self._check_units(events)
                yield events

    def _convert(self, arrays: dict[str, ak.Array]) -> Events:
        events: Events = {}
        for name, array in arrays.items():
            prefix, _, field = name.partition("_")
            if prefix not in _COLLECTIONS:
                # Delphes and PHYSLITE keep event values in lists, the nominal one first.
                values = ak.fill_none(ak.firsts(array), 1) if array.ndim > 1 else array
                events[name] = self._column(name, values)
                continue
            if array.ndim == 1:  # one jet a row
                array = array[:, np.newaxis]
            counts = ak.to_numpy(ak.num(array))
            objects = events.get(prefix, Ragged.from_counts(counts))
            if not np.array_equal(objects.counts, counts):
                raise UnsmearError(f"{self}: the branches of {prefix} differ in length.")
            if counts.max(initial=0) > MAX_OBJECTS.get(prefix, np.inf):
                raise UnsmearError(
                    f"{self}: an event has {counts.max():,} {prefix} objects, and the limit is "
                    f"{MAX_OBJECTS[prefix]:,}. Check that each entry is one event."
                )
            events[prefix] = objects.replace(**{field: self._column(name, ak.flatten(array))})
        return events

    def _column(self, name: str, array: ak.Array) -> np.ndarray:
        values = ak.to_numpy(array)
        with np.errstate(invalid="ignore", over="ignore"):  # unsound values are flagged later
            if name.endswith(("_pt", "_mass")) and self.layout and self.layout.unit == "MeV":
                values = values / 1000
            return (wrap(values) if name.endswith("_phi") else values).astype(branch_type(name))

    def _check_units(self, events: Events) -> None:
        for name, limit in _TYPICAL_LIMIT.items():
            pt = events[name].columns.get("pt", ()) if name in events else ()
            if len(pt) >= 10 and np.mean(np.greater(pt, limit)) > 0.5:
                raise UnsmearError(
                    f"{self}: the median {name} pT reads as {np.nanmedian(pt):,.0f} GeV. The units "
                    'are likely MeV: say unit = "MeV" in a layout and pass it with --layout.'
                )


@contextmanager
def open_file(location: Location) -> Iterator[Any]:
    """The open file; any failure to read it becomes one clear error."""
    try:
        with ExitStack() as stack:
            # A stream keeps uproot from reading a colon or a bracket in the name as syntax.
            file = location.file
            target = {file: None} if location.is_url else stack.enter_context(Path(file).open("rb"))
            yield stack.enter_context(uproot.open(target, array_cache=None))
    except UnsmearError:
        raise
    except Exception as error:  # uproot and its codecs raise many types on a damaged file
        cause = " ".join(str(error).split("in file")[0].split())[:150]
        raise UnsmearError(
            f"Cannot read {location}: it is no ROOT file, or is truncated or unreachable "
            f"({cause}). Check the file, or copy it again."
        ) from error


def open_source(location: Location, layout: str | Path | None = None) -> Source:
    """Find the tree and its layout: the one given, or the built-in one that fits best."""
    candidates = {str(layout): load_layout(layout)} if layout else built_in_layouts()
    with open_file(location) as file:
        classes = file.classnames(cycle=False)
        trees = [k for k, kind in classes.items() if kind.endswith(("TTree", "Tuple", "TNtupleD"))]
        provenance = _read_provenance(file, location) if "Provenance" in trees else ()
        if provenance and (name := FRIEND_TREES.get(provenance[0]["kind"])):
            names = {branch: branch for branch in file[name].keys()}  # noqa: SIM118
            return Source(location, name, "friend", None, names, file[name].num_entries, provenance)
        name = _pick_tree(location, trees, [card.tree for card in candidates.values()])
        tree = file[name]
        keys = {*tree.keys(full_paths=False)}
        found = {
            label: {flat: branch for flat, branch in card.branches.items() if branch in keys}
            for label, card in candidates.items()
        }
        best = max(found, key=lambda label: len(found[label]))
        if best not in BUILT_IN:
            # A built-in layout lists what a file may hold; the user's own says what it does hold.
            for flat, branch in candidates[best].branches.items():
                if branch not in keys and not _is_truth(flat, found[best]):
                    raise UnsmearError(
                        f"{location} has no branch {branch!r}, which {best} names. "
                        + suggestion(branch, keys)
                    )
        return Source(
            location, name, best, candidates[best], found[best], tree.num_entries, provenance
        )


def _is_truth(flat: str, found: Mapping[str, str]) -> bool:
    """Whether `flat` is truth that collision data may lack, so that one layout serves both."""
    truth = ("gen", "Gen", "Jet_genJetIdx", "PFCands_hardFraction", "Pileup_nPU")
    return flat.startswith(truth) and not any(name.startswith(truth) for name in found)


def _pick_tree(location: Location, trees: list[str], usual: list[str]) -> str:
    if location.tree:
        if location.tree.strip("/").split(";")[0] in trees:
            return location.tree
        raise UnsmearError(
            f"{location} has no tree {location.tree!r}. {suggestion(location.tree, trees)}"
        )
    trees = [tree for tree in trees if tree not in ("Runs", "Provenance")]
    fitting = (
        [tree for tree in trees if tree in usual]
        or [tree for tree in trees if tree.rpartition("/")[2] in usual]
        or trees
    )
    if not fitting:
        raise UnsmearError(
            f"{location} holds no tree. The job that wrote it may not have finished."
        )
    if len(fitting) > 1:
        raise UnsmearError(
            f"{location} holds several trees ({', '.join(fitting)}). "
            f"Name one, as in {location}:{fitting[0]}."
        )
    return fitting[0]


def _read_provenance(file: Any, location: Location) -> tuple[dict[str, Any], ...]:
    tree = file["Provenance"]
    rows = tuple(map(json.loads, tree["json"].array().tolist())) if "json" in tree else ()
    if any(row["format_version"] > FORMAT_VERSION for row in rows):
        raise UnsmearError(
            f"{location} has a newer format than this unsmear reads. Upgrade unsmear."
        )
    return rows
