"""A first layout for an ntuple that no built-in one fits, guessed from its branch names."""

import json
import re

import awkward as ak
import numpy as np

from unsmear.io.files import branch_names, open_file
from unsmear.io.source import Source

_FIELDS = {"pt": "pt", "eta": "eta", "phi": "phi", "mass": "mass", "m": "mass"}
_FIELDS |= {"px": "px", "py": "py", "pz": "pz", "e": "energy", "energy": "energy"}
_OF_PARTICLES = {"charge": "charge", "q": "charge", "vertex": "vertex", "vtx": "vertex"}
_OF_PARTICLES |= {"pdg": "pdgId", "pid": "pdgId"}
_COORDINATES = [
    (*direction, size)
    for size in ("mass", "energy")
    for direction in (("pt", "eta", "phi"), ("px", "py", "pz"))
]
_TRUTH = r"gen|truth|true|mc|part"
_EVENT = {"event": r"(event|evt)_?(number|num|id)?", "genWeight": r"(gen|mc|event|evt)?_?weights?"}
_EVENT |= {"PV_npvs": r"(pv_?)?(n|num)_?(pvs?|vtx|vertices)"}
_REMARKS = {"vertex": " # must be 0 for the leading vertex, above 0 for pileup and -1 if unknown"}


def draft_layout(source: Source) -> str | None:
    """TOML for the user to check, or None where no branches look like jets or particles."""
    with open_file(source.location) as file:
        tree = file[source.tree]
        keys = sorted(branch_names(tree))
        sections = _sections(keys)
        first = next((name for name in ("Jet", "PFCands") if name in sections), None)
        if not first:
            return None
        sample = tree[next(iter(sections[first].values()))].array(entry_stop=1000)
    typical, limit = np.abs(ak.to_numpy(ak.ravel(sample))), 2000 if first == "Jet" else 50
    unit = "MeV" if np.sum(typical > limit) > len(typical) / 2 else "GeV"
    lines = [f"tree = {json.dumps(source.tree)}", f'unit = "{unit}" # a guess from the values']
    for name, pattern in _EVENT.items():
        found = [key for key in keys if re.fullmatch(pattern, key, re.IGNORECASE)]
        lines += [f"{name} = {json.dumps(key)}" for key in found[:1]]
    for name, fields in sections.items():
        lines += ["", f"[{name}]"]
        lines += [f"{k} = {json.dumps(key)}{_REMARKS.get(k, '')}" for k, key in fields.items()]
    return "\n".join(lines)


def _sections(keys: list[str]) -> dict[str, dict[str, str]]:
    """The best collection for each section. What has a charge is no jet, unless it is named so."""
    sections: dict[str, dict[str, str]] = {}
    for name, (vector, extra) in _collections(keys).items():
        if "jet" in name.lower() or "charge" not in extra:
            sections.setdefault("GenJet" if re.search(_TRUTH, name, re.I) else "Jet", vector)
        elif "vertex" in extra:
            sections.setdefault("PFCands", vector | extra)
    return {name: sections[name] for name in ("Jet", "GenJet", "PFCands") if name in sections}


def _collections(keys: list[str]) -> dict[str, tuple[dict[str, str], dict[str, str]]]:
    """Groups of branches: four-vectors, and what else a particle has. Those of jets come first."""
    groups: dict[str, dict[str, str]] = {}
    for key in keys:
        # The field is a word of its own: after a separator, or starting with a capital.
        words = re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+", re.sub("(?i)(?<=pdg)_?id", "", key))
        for i, word in enumerate(words):
            if field := (_FIELDS | _OF_PARTICLES).get(word.lower()):
                rest = "_".join(words[:i] + words[i + 1 :])
                groups.setdefault(rest, {})[field] = key
    complete = {}
    for name in sorted(groups, key=lambda name: ("jet" not in name.lower(), len(name))):
        if fitting := [fields for fields in _COORDINATES if {*fields} <= groups[name].keys()]:
            extra = {k: key for k, key in groups[name].items() if k in _OF_PARTICLES.values()}
            complete[name] = {field: groups[name][field] for field in fitting[0]}, extra
    return complete
