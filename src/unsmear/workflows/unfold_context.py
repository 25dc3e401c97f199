"""`unsmear unfold context`, and the file that it writes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from operator import add
from pathlib import Path
from typing import Any

import torch

from unsmear.errors import UnsmearError
from unsmear.io.atomic import check_output
from unsmear.learn.model_file import read_model
from unsmear.unfold.context import Context
from unsmear.workflows import options
from unsmear.workflows.inputs import common_origin, first_difference, open_inputs
from unsmear.workflows.jet_inputs import JetInput
from unsmear.workflows.models import save_model


@dataclass(frozen=True)
class SavedContext:
    path: Path
    hash: str
    effective_jets: float

    def __str__(self) -> str:
        return f"Wrote the context of {self.effective_jets:,.0f} effective jets to {self.path}."


def unfold_context(
    data: options.Files,
    output: options.Output,
    *,
    jets: options.JetsTag = None,
    mix: options.Mix = None,
    layout: options.LayoutName = None,
    friends: options.FriendsFolder = None,
    chunk_size: options.ChunkSize = None,
    overwrite: options.Overwrite = False,
) -> SavedContext:
    """Summarise a whole data set, so that batch jobs on its parts equal one run.

    Args:
        data: Every file of the data set.
        output: The file to write, for `unfold apply --context`.
    """
    options.check_common(chunk_size=chunk_size)
    files, origin = open_data(data, jets, layout, friends, mix)
    output = Path(output)
    check_output(output, overwrite, inputs=[file.source.location.canonical.file for file in files])
    context = measure_context(files, chunk_size)
    tensors = {name: torch.from_numpy(array) for name, array in context.arrays().items()}
    save_model(output, tensors, {"kind": "context", "origin": origin})
    return SavedContext(output, context.sums.hash, context.sums.effective_jets)


def open_data(
    data: options.Files,
    jets: str | None,
    layout: options.LayoutName,
    friends: options.PathLike | None,
    mix: str | None = None,
) -> tuple[list[JetInput], dict[str, Any]]:
    """The files of one data set, and their common origin."""
    files = [JetInput.open(source, jets, friends) for source in open_inputs(data, layout, mix)]
    by_truth = {"GenJet_pt" in file.source.names: file.source for file in files}
    if len(by_truth) > 1:
        raise UnsmearError(
            f"{by_truth[True]} is simulation and {by_truth[False]} has no truth: collision data "
            "and simulation are never pooled in one context. Run each apart."
        )
    return files, common_origin([file.origin for file in files], [file.source for file in files])


def measure_context(files: Sequence[JetInput], chunk_size: int | None) -> Context:
    chunks = (file.observed(events) for file in files for events in file.chunks(chunk_size))
    return reduce(add, map(Context.of, chunks))


def load_context(path: Path, origin: dict[str, Any]) -> Context:
    file = read_model(path, "context")
    if difference := first_difference(file.settings["origin"], origin):
        raise UnsmearError(
            f"The data differ from those of the context {path} in their {difference}. "
            "Make the context from the data set that they belong to."
        )
    return Context.from_arrays({name: tensor.numpy() for name, tensor in file.tensors.items()})
