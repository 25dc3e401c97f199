"""`unsmear unfold context`, and the file that it writes."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from unsmear.errors import UnsmearError
from unsmear.io.atomic import check_output
from unsmear.learn.model_file import read_model
from unsmear.unfold.bootstrap import REPLICAS
from unsmear.unfold.context import Context
from unsmear.unfold.sums import Sums
from unsmear.workflows import options
from unsmear.workflows.inputs.jets import open_data
from unsmear.workflows.inputs.opening import first_difference
from unsmear.workflows.measuring.survey import Survey, survey
from unsmear.workflows.running.models import save_model
from unsmear.workflows.running.parallel import Pool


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
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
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
    whole = survey(files, Pool(workers, scheduler), chunk_size, REPLICAS)
    arrays = whole.context.arrays()
    for r, sums in enumerate(whole.replicas):
        arrays |= sums.stored(f"replica{r}_")
    tensors = {name: torch.from_numpy(array) for name, array in arrays.items()}
    save_model(output, tensors, {"kind": "context", "origin": origin, "replicas": REPLICAS})
    return SavedContext(output, whole.context.sums.hash, whole.context.sums.effective_jets)


def load_context(path: Path, origin: dict[str, Any], n_replicas: int) -> Survey:
    file = read_model(path, "context")
    if difference := first_difference(file.settings["origin"], origin):
        raise UnsmearError(
            f"The data differ from those of the context {path} in their {difference}. "
            "Make the context from the data set that they belong to."
        )
    if (held := file.settings.get("replicas", 0)) < n_replicas:
        remedy = f"Pass --replicas {held}." if held else "Make it again with `unfold context`."
        raise UnsmearError(f"The context {path} holds {held} replicas, not {n_replicas}. {remedy}")
    arrays = {name: tensor.numpy() for name, tensor in file.tensors.items()}
    replicas = [Sums.restored(arrays, f"replica{r}_") for r in range(n_replicas)]
    return Survey(Context.from_arrays(arrays), replicas)
