"""From a file's branches to a `Source`: finding the layout that fits."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import awkward as ak

from unsmear.errors import UnsmearError, suggestion
from unsmear.io.expressions import expression
from unsmear.io.files import branch_names, open_file, pick_tree, read_provenance
from unsmear.io.layout import TRUTH, Layout, LayoutLike, built_in_layouts, load_layout
from unsmear.io.paths import Location, expand
from unsmear.io.source import Source
from unsmear.physics.ragged import KINEMATICS

FRIEND_TREES = {"unfolded": "Unfolded", "pileup": "Pileup"}  # by the kind in their provenance


def open_source(location: Location, layout: LayoutLike | None = None) -> Source:
    """Find the tree and its layout: the one given, or the built-in one that serves the most."""
    label = "given from Python" if isinstance(layout, Mapping) else str(layout)
    candidates = {label: load_layout(layout)} if layout else built_in_layouts()
    with open_file(location) as file:
        provenance = read_provenance(file, location)
        if provenance and (name := FRIEND_TREES.get(provenance[0]["kind"])):
            stored = {key: expression(key, True) for key in file[name].keys() if key[0] != "n"}  # noqa: SIM118
            return Source(
                location, name, "friend", None, stored, file[name].num_entries, provenance
            )
        name = pick_tree(file, location, [card.tree for card in candidates.values()])
        keys, n_events = branch_names(file[name]), file[name].num_entries
    extras = {}
    for prefix, pattern in candidates[label].friends.items() if layout else ():
        extras[prefix], theirs = _open_extra(location, pattern, n_events)
        keys |= {f"{prefix}.{key}" for key in theirs}
    served = {label: _served(card, keys) for label, card in candidates.items()}
    best = max(served, key=lambda label: len(served[label]))
    _check_own_formulas(location, best, candidates[best], served[best], keys)
    return Source(
        location, name, best, candidates[best], served[best], n_events, provenance, extras
    )


def array_source(events: ak.Array, layout: LayoutLike | None = None) -> Source:
    """Events in memory: records such as `Jet` with a field `pt`, or branches such as `Jet_pt`."""
    if not isinstance(events, ak.Array) or not events.fields or events.ndim != 1:
        raise UnsmearError("Events must be an awkward array with one record for each event.")
    arrays: dict[str, ak.Array] = {}
    for name in events.fields:
        record = events[name]  # a vector gives its kinematics whichever coordinates it stores
        inner = {f"{name}_{k}": getattr(record, k) for k in KINEMATICS if hasattr(record, k)}
        inner |= {f"{name}_{field}": record[field] for field in record.fields}
        arrays |= {key: a for key, a in (inner or {name: record}).items() if not a.fields}
    card, location = load_layout(layout or "nanoaod"), Location("The array")
    served, label = _served(card, set(arrays)), "given" if layout else "nanoaod"
    _check_own_formulas(location, label, card, served, set(arrays))
    # `load` keeps what the layout's cuts rejected, and marks it.
    for name in arrays.keys() & {"failed", "genFailed", "Jet_failed", "GenJet_failed"}:
        served[f"{name}:loaded"] = expression(f"{name} == 0", False)
    return Source(location, "", label, card, served, len(events), (), arrays=arrays)


def _served(layout: Layout, keys: set[str]) -> dict[str, Any]:
    formulas: dict[str, Any] = {
        name: expression(formula, formula in keys) if isinstance(formula, str) else formula
        for name, formula in layout.formulas().items()
    }
    served = {name: f for name, f in formulas.items() if getattr(f, "branches", set()) <= keys}
    # What belongs to a collection, and a truth-level cut, needs those jets in the file.
    needs = {"Jet_": "Jet_pt", "GenJet_": "GenJet_pt", "genFailed": "GenJet_pt"}
    return {
        name: formula
        for name, formula in served.items()
        if all(first in served for start, first in needs.items() if name.startswith(start))
    }


def _check_own_formulas(
    location: Location, label: str, layout: Layout, served: Mapping[str, Any], keys: set[str]
) -> None:
    """A built-in layout lists what a file may hold; the user's own says what it does hold.

    Only truth as a whole may be missing, so that one layout serves data and simulation.
    """
    is_data = not any(name.startswith(("GenJet", "GenCands")) for name in served)
    is_data &= not any(key.startswith(("gen", "Gen")) for key in keys)
    for name, formula in layout.own_formulas().items():
        if (
            isinstance(formula, str)
            and formula not in keys
            and not (is_data and name.startswith(TRUTH))
        ):
            for branch in sorted(expression(formula, False).branches - keys):
                raise UnsmearError(
                    f"{location} has no branch {branch!r}, which the layout {label} names. "
                    + suggestion(branch, keys)
                )


def _open_extra(parent: Location, pattern: str, n_events: int) -> tuple[Location, set[str]]:
    """One of the user's own friends, and its branches. `{stem}` is the parent's name."""
    location = next(expand(pattern.replace("{stem}", parent.stem), Path(parent.file).parent))
    with open_file(location) as file:
        name = pick_tree(file, location, [])
        if file[name].num_entries != n_events:
            raise UnsmearError(
                f"{location} is no friend of {parent}: it has {file[name].num_entries:,} entries "
                f"against {n_events:,}. Make it again from that file."
            )
        return Location(location.file, name), branch_names(file[name])
