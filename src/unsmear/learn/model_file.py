"""A model or a context on disk: one safetensors file, with its settings as JSON metadata."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import safetensors.torch
from torch import Tensor

from unsmear import __version__
from unsmear.errors import UnsmearError

FORMAT_VERSION = 3
WRITTEN_BY = {
    "checkpoint": "an unfinished training",
    "unfold": "unfold train",
    "pileup": "pileup train",
    "context": "unfold context",
}


@dataclass(frozen=True)
class ModelFile:
    path: Path
    settings: dict[str, Any]
    tensors: dict[str, Tensor]
    hash: str


def serialise(tensors: Mapping[str, Tensor], settings: dict[str, Any]) -> bytes:
    """The file's content. `settings["kind"]` is one of `WRITTEN_BY`."""
    row = {"format_version": FORMAT_VERSION, "program_version": __version__, **settings}
    tensors = {name: tensor.cpu().contiguous() for name, tensor in tensors.items()}
    return safetensors.torch.save(tensors, {"unsmear": json.dumps(row)})


def read_model(path: Path, kind: str | None = None) -> ModelFile:
    remedy = f"Give a file that `unsmear {WRITTEN_BY.get(kind or '', '... train')}` wrote."
    if not path.is_file():
        raise UnsmearError(f"{path}: no such file. {remedy}")
    try:
        with safetensors.safe_open(path, "pt") as file:
            settings = json.loads((file.metadata() or {})["unsmear"])
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (safetensors.SafetensorError, OSError, KeyError, ValueError) as error:
        raise UnsmearError(
            f"{path} is no unsmear model or context, or is truncated. {remedy}"
        ) from error
    if settings["format_version"] > FORMAT_VERSION:
        raise UnsmearError(f"{path} has a newer format than this unsmear reads. Upgrade unsmear.")
    if kind and settings["kind"] != kind:
        raise UnsmearError(
            f"{path} is the wrong kind of file (from `{WRITTEN_BY[settings['kind']]}`). {remedy}"
        )
    return ModelFile(path, settings, tensors, hashlib.sha256(path.read_bytes()).hexdigest()[:16])
