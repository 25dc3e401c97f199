"""Opening a ROOT file, and finding its trees."""

import json
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import uproot

from unsmear.errors import UnsmearError, suggestion
from unsmear.io.paths import Location
from unsmear.io.write import FORMAT_VERSION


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


def tree_names(file: Any) -> list[str]:
    classes = file.classnames(cycle=False)
    return [name for name, kind in classes.items() if kind.endswith(("TTree", "uple", "TNtupleD"))]


def branch_names(tree: Any) -> set[str]:
    return set(tree.keys(full_paths=False))


def pick_tree(file: Any, location: Location, usual: Sequence[str]) -> str:
    """The tree that the user named, or the only one with a usual name, or the only one."""
    trees = tree_names(file)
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


def read_provenance(file: Any, location: Location) -> tuple[dict[str, Any], ...]:
    tree = file["Provenance"] if "Provenance" in tree_names(file) else {}
    rows = tuple(map(json.loads, tree["json"].array().tolist())) if "json" in tree else ()
    if any(row["format_version"] > FORMAT_VERSION for row in rows):
        raise UnsmearError(
            f"{location} has a newer format than this unsmear reads. Upgrade unsmear."
        )
    return rows


def read_runs(location: Location) -> dict[str, Any]:
    """The sums of weights and cross sections of a `Runs` tree, as far as the file has them."""
    with open_file(location) as file:
        runs = file["Runs"] if "Runs" in tree_names(file) else None
        names = {"genEventSumw", "genEventSumw_", "crossSection"} & (
            branch_names(runs) if runs is not None else set()
        )
        return {name.rstrip("_"): file["Runs"][name].array().to_numpy() for name in names}
