"""A first layout for an ntuple that no built-in one fits, guessed from its branch names."""

import json
import re

import awkward as ak
import numpy as np

from unsmear.io.files import branch_names, open_file
from unsmear.io.source import Source

_FIELDS = {"pt": "pt", "eta": "eta", "phi": "phi", "mass": "mass", "m": "mass"}
_FIELDS |= {"px": "px", "py": "py", "pz": "pz", "e": "energy", "energy": "energy"}
_COORDINATES = [
    (*direction, size)
    for size in ("mass", "energy")
    for direction in (("pt", "eta", "phi"), ("px", "py", "pz"))
]
_TRUTH = r"gen|truth|true|mc|part"
_EVENT = {"event": r"(event|evt)_?(number|num|id)?", "genWeight": r"(gen|mc|event|evt)?_?weights?"}


def draft_layout(source: Source) -> str | None:
    """TOML for the user to check, or None where no branches look like jets."""
    with open_file(source.location) as file:
        tree = file[source.tree]
        keys = sorted(branch_names(tree))
        jets = _collections(keys)
        truth = [name for name in jets if re.search(_TRUTH, name, re.IGNORECASE)]
        detector = [name for name in jets if name not in truth]
        if not detector:
            return None
        sections = {"Jet": jets[detector[0]]} | ({"GenJet": jets[truth[0]]} if truth else {})
        sample = tree[next(iter(sections["Jet"].values()))].array(entry_stop=1000)
    typical = np.abs(ak.to_numpy(ak.ravel(sample)))
    unit = "MeV" if np.sum(typical > 2000) > len(typical) / 2 else "GeV"
    lines = [f"tree = {json.dumps(source.tree)}", f'unit = "{unit}" # a guess from the values']
    for name, pattern in _EVENT.items():
        found = [key for key in keys if re.fullmatch(pattern, key, re.IGNORECASE)]
        lines += [f"{name} = {json.dumps(key)}" for key in found[:1]]
    for name, fields in sections.items():
        lines += [
            "",
            f"[{name}]",
            *(f"{field} = {json.dumps(key)}" for field, key in fields.items()),
        ]
    return "\n".join(lines)


def _collections(keys: list[str]) -> dict[str, dict[str, str]]:
    """Groups of branches that make four-vectors, those named like jets first."""
    groups: dict[str, dict[str, str]] = {}
    for key in keys:
        # The field is a word of its own: after a separator, or starting with a capital.
        words = re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+", key)
        for i, word in enumerate(words):
            if word.lower() in _FIELDS:
                rest = "_".join(words[:i] + words[i + 1 :])
                groups.setdefault(rest, {})[_FIELDS[word.lower()]] = key
    complete = {}
    for name in sorted(groups, key=lambda name: ("jet" not in name.lower(), len(name))):
        if fitting := [fields for fields in _COORDINATES if {*fields} <= groups[name].keys()]:
            complete[name] = {field: groups[name][field] for field in fitting[0]}
    return complete
