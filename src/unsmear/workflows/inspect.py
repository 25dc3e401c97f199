"""`unsmear inspect`."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from unsmear.io.draft import draft_layout
from unsmear.io.paths import expand
from unsmear.io.recognise import open_source
from unsmear.workflows import options
from unsmear.workflows.inputs.jets import kinematics
from unsmear.workflows.inputs.particles import PARTICLE_INPUTS

_NEEDS = {
    "unfold apply": kinematics("Jet"),
    "unfold train": kinematics("Jet") + kinematics("GenJet"),
    "pileup apply, pileup train": list(PARTICLE_INPUTS),
}


@dataclass(frozen=True)
class Inspection:
    """What each file holds, by its name."""

    files: dict[str, dict[str, Any]]

    def __str__(self) -> str:
        lines = []
        for name, facts in self.files.items():
            lines.append(name)
            for key, value in facts.items():
                lines.append(f"  {key}: {value if isinstance(value, str) else json.dumps(value)}")
        return "\n".join(lines)


def inspect(file: options.PathLike, *, layout: options.LayoutName = None) -> Inspection:
    """Say what a file holds and which commands can use it.

    Args:
        file: An event file, a friend, a model or a context.
    """
    found = {}
    for location in expand(str(file)):
        if _is_safetensors(Path(location.file)):
            from unsmear.learn.model_file import read_model  # imports torch

            model = read_model(Path(location.file))
            found[str(location)] = {"hash": model.hash, **model.settings}
            continue
        source = open_source(location, layout)
        facts: dict[str, Any] = {"tree": source.tree, "entries": source.n_events}
        if source.layout:
            facts |= {
                "layout": source.layout_name,
                "holds": ", ".join(source.names) or "nothing",
            }
            for command, names in _NEEDS.items():
                missing = [name for name in names if name not in source.names]
                facts[command] = f"no, it lacks {', '.join(missing)}" if missing else "yes"
            if not source.present(["Jet_pt", "PFCands_pt"]) and (draft := draft_layout(source)):
                facts["layout"] = "none fits"
                facts["a draft to check, save as FILE.toml and give to --layout"] = f"\n\n{draft}\n"
        if len(source.provenance) > 1:
            facts["merged files"] = f"{len(source.provenance)}, the first of which follows"
        found[str(location)] = facts | (source.provenance[0] if source.provenance else {})
    return Inspection(found)


def _is_safetensors(path: Path) -> bool:
    """Such a file starts with the length of its JSON header, in eight bytes."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(10)[8:] == b'{"'
