"""`unsmear unfold apply`."""

from collections import Counter
from functools import partial
from pathlib import Path

import numpy as np

from unsmear.io.friends import write_friend
from unsmear.learn.device import pick_device
from unsmear.physics.kinematics import is_sound, squared_mass
from unsmear.physics.ragged import Events, Ragged
from unsmear.unfold.model import Unfolder
from unsmear.unfold.novelty import remarks
from unsmear.unfold.sampler import Sampler
from unsmear.workflows import options
from unsmear.workflows.inputs import log
from unsmear.workflows.jet_inputs import JetInput
from unsmear.workflows.models import choose_model, describe
from unsmear.workflows.outputs import Applied, is_finished, plan_friends
from unsmear.workflows.progress import progress
from unsmear.workflows.selection import rejections
from unsmear.workflows.unfold_context import load_context, measure_context, open_data

NOT_UNFOLDED = 2


def unfold_apply(
    data: options.Files,
    *,
    model: options.PathLike | None = None,
    output: options.OutputFolder = None,
    tag: options.Tag = None,
    seed: options.Seed = 0,
    jets: options.JetsTag = None,
    context: options.PathLike | None = None,
    mix: options.Mix = None,
    force: options.Force = False,
    layout: options.LayoutName = None,
    friends: options.FriendsFolder = None,
    device: options.Device = "auto",
    workers: options.Workers = None,
    chunk_size: options.ChunkSize = None,
    overwrite: options.Overwrite = False,
) -> Applied:
    """Unfold the jets of each file into a friend tree.

    Args:
        data: The files of one data set.
        model: A file from `unfold train`. Default: the shipped model, for atlas-jets.
        context: A file from `unfold context`. Default: the context of the files given here.
    """
    options.check_common(seed=seed, workers=workers, chunk_size=chunk_size)
    files, origin = open_data(data, jets, layout, friends, mix)
    sources = [file.source for file in files]
    stored = choose_model("unfold", model, origin, sources[0], force)
    unfolder = Unfolder.load(stored).to(pick_device(device))
    tag = tag or (f"{jets}-unfolded" if jets else "unfolded")
    paths = plan_friends(sources, tag, output, overwrite)

    whole = load_context(Path(context), origin) if context else measure_context(files, chunk_size)
    notes = remarks(
        whole.sums if unfolder.uses_met else whole.sums.without_met(),
        stored.settings["seen"],
        adapts=not stored.settings["dedicated"],
    )
    if {row["seed"] for s in sources for row in s.provenance} & {*stored.settings["sample_seeds"]}:
        notes.append("These events have a seed of the model's training: they are no fair test.")
    for note in notes:
        log.warning("%s", note)

    sampler = Sampler(unfolder, whole, seed, workers)
    counts: Counter[str] = Counter()
    with progress("Unfolding", sum(source.n_events for source in sources)) as advance:

        def compute(file: JetInput, events: Events) -> Events:
            unfolded = _unfold(sampler, file, events)
            counts.update(_count(file, events, unfolded))
            advance(len(unfolded))
            return {"UnfoldedJet": unfolded}

        for file, path in zip(files, paths, strict=True):
            provenance = {
                "kind": "unfolded",
                "inputs": file.inputs,
                "jets": jets,
                "seed": seed,
                "weight_scale": file.source.scale,
                "detector": origin.get("detector"),
                **describe(stored),
                "context_hash": whole.sums.hash,
                "notes": notes,
            }
            if not overwrite and is_finished(path, file.source, provenance, file.upstream):
                advance(file.source.n_events)
            else:
                write_friend(path, file.chunks(chunk_size), partial(compute, file), provenance)
    return Applied(paths, counts, notes)


def _unfold(sampler: Sampler, file: JetInput, events: Events) -> Ragged:
    """One row for each input jet; the unsound and rejected ones are zeros with status 2."""
    jets = file.selected_jets(events)
    unfolded = sampler(file.observed(events))
    sound = is_sound(jets)
    columns = {name: np.zeros(jets.size, values.dtype) for name, values in unfolded.columns.items()}
    columns["status"][:] = NOT_UNFOLDED
    for name, values in columns.items():
        values[sound] = unfolded[name]
    return Ragged(jets.offsets, columns)


def _count(file: JetInput, events: Events, unfolded: Ragged) -> dict[str, int]:
    inside, beyond, _ = np.bincount(unfolded["status"], minlength=3).tolist()
    counts = {
        "jets": unfolded.size,
        "unfolded": inside + beyond,
        "unfolded beyond the training range": beyond,
        **rejections(file.source, file.jets(events), events),
    }
    if "energy" in unfolded.columns:
        negative = squared_mass(*(unfolded[axis] for axis in ("px", "py", "pz", "energy"))) < 0
        counts["with a negative squared mass, stored as 0"] = int(negative.sum())
    return counts
