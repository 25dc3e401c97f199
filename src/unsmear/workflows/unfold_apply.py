"""`unsmear unfold apply`."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from functools import cache, partial
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from cyclopts import Parameter

from unsmear.errors import UnsmearError
from unsmear.io.friends import bookkeeping
from unsmear.physics.kinematics import squared_mass
from unsmear.physics.ragged import Events, Ragged
from unsmear.workflows import options
from unsmear.workflows.inputs.amounts import parse_luminosity
from unsmear.workflows.inputs.backgrounds import Background, open_backgrounds
from unsmear.workflows.inputs.jets import JetInput, open_data
from unsmear.workflows.inputs.opening import common_origin
from unsmear.workflows.inputs.selection import rejections
from unsmear.workflows.measuring import variations as plans
from unsmear.workflows.measuring.survey import survey
from unsmear.workflows.measuring.unfolding import Unfolding, as_branches
from unsmear.workflows.running.models import choose_model, describe, warnings
from unsmear.workflows.running.outputs import (
    Applied,
    Friend,
    is_finished,
    plan_friends,
    write_friends,
)
from unsmear.workflows.running.parallel import Pool
from unsmear.workflows.unfold_context import load_context


def unfold_apply(
    data: options.Files,
    *,
    model: options.PathLike | None = None,
    output: options.OutputFolder = None,
    tag: options.Tag = None,
    seed: options.Seed = 0,
    jets: options.JetsTag = None,
    context: options.PathLike | None = None,
    variations: bool = False,
    systematic: options.Systematics = (),
    replicas: options.Replicas = None,
    background: Annotated[options.Files, Parameter(metavar="[NAME=]FILE")] = (),
    normalise: str | None = None,
    luminosity: options.Luminosity = None,
    mix: options.Mix = None,
    force: options.Force = False,
    layout: options.LayoutName = None,
    friends: options.FriendsFolder = None,
    device: options.Device = "auto",
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    chunk_size: options.ChunkSize = None,
    overwrite: options.Overwrite = False,
) -> Applied:
    """Unfold the jets of each file into a friend tree.

    Args:
        data: The files of one data set.
        model: A file from `unfold train`. Default: the shipped model, for atlas-jets.
        context: A file from `unfold context`. Default: the context of the files given here.
        variations: Also store the replicas and every other variation, to bin them later.
        background: Simulated background to subtract. Each name is one sample.
        normalise: Each background's expected events or cross section, as in w=2500+-10%,z=60pb.
            Default: the cross section in its files, times --luminosity.
    """
    options.check_common(seed=seed, chunk_size=chunk_size)
    pool = Pool(workers, scheduler)
    files, origin = open_data(data, jets, layout, friends, mix)
    sources = [file.source for file in files]
    stored = choose_model("unfold", model, origin, sources[0], force)
    backgrounds = open_backgrounds(
        background, normalise, parse_luminosity(luminosity), layout, sources
    )
    files += [JetInput.open(s, jets, friends, b.name) for b in backgrounds for s in b.sources]
    common_origin([file.origin for file in files], [file.source for file in files])

    systematics = plans.parse_systematics(systematic, (*plans.SHIFTS, "model"))
    if context and (backgrounds or any(v.change.startswith(plans.SHIFTS) for v in systematics)):
        raise UnsmearError(
            "Backgrounds and shifts change the context, so they need all files in one run. Leave "
            "out --context; --scheduler spreads that run over a cluster."
        )
    if replicas is not None and not variations:
        raise UnsmearError("--replicas says how many --variations stores. Add that, or drop it.")
    drawn = plans.replicas_of(replicas, stored, storing=True) if variations else []
    sizes = {b.name: b.uncertainty for b in backgrounds}
    planned = [*drawn, *plans.of_model(stored), *plans.of_backgrounds(sizes), *systematics]
    plans.check_names(planned)
    planned = planned if variations else systematics

    tag = tag or (f"{jets}-unfolded" if jets else "unfolded")
    tags = [f"{tag}-background" if file.background else tag for file in files]
    paths = plan_friends([file.source for file in files], tags, output, overwrite)
    if context:
        whole = load_context(Path(context), origin, len(drawn))
    else:
        whole = survey(files, pool, chunk_size, len(drawn))
    notes = warnings(stored, whole.context, sources, subtracted=bool(backgrounds))

    shared: dict[str, Any] = {"kind": "unfolded", "jets": jets, "seed": seed, **describe(stored)}
    shared |= {"detector": origin.get("detector"), "context_hash": whole.context.sums.hash}
    shared |= {"notes": notes, "variations": [asdict(variation) for variation in planned]}
    shared["context_moments"] = whole.context.sums.powers.tolist()
    record, missing = cache(partial(_record, backgrounds, files, paths)), []
    n_events = sum(source.n_events for source in sources)
    for file, path in zip(files, paths, strict=True):
        provenance = {**shared, "inputs": file.inputs, "weight_scale": file.source.scale}
        if file.background:
            provenance["background"] = file.background
        elif backgrounds:
            provenance |= {"data_events": n_events, "backgrounds": record(path.parent)}
        if overwrite or not is_finished(path, file.source, provenance, file.upstream):
            parts = file.split(chunk_size, len(planned))
            missing.append(Friend(path, provenance, parts, file.source.n_events))

    unfolding = Unfolding(stored, files, whole, planned, seed, pool, device, chunk_size)
    tasks = [part for friend in missing for part in friend.parts]
    compute = partial(_part, unfolding, pool.threads_each(len(tasks)))
    counts = write_friends(missing, pool.map(compute, tasks, len(tasks), threads=True), "Unfolding")
    return Applied(paths, counts, notes)


def _record(
    backgrounds: Sequence[Background],
    files: Sequence[JetInput],
    paths: Sequence[Path],
    folder: Path,
) -> list[dict[str, Any]]:
    pairs = list(zip(files, paths, strict=True))
    return [b.record([p for f, p in pairs if f.background == b.name], folder) for b in backgrounds]


def _part(unfolding: Unfolding, threads: int, part: JetInput) -> tuple[Events, Counter[str]]:
    events = part.read()
    found = unfolding(part, events, threads)
    counts = Counter(_count(part, events, found[""].jets))
    return bookkeeping(events, part.inputs) | as_branches(found), counts


def _count(file: JetInput, events: Events, unfolded: Ragged) -> dict[str, int]:
    inside, beyond, _ = np.bincount(unfolded["status"], minlength=3).tolist()
    counts = {
        "jets": unfolded.size,
        "of backgrounds": unfolded.size * bool(file.background),
        "unfolded": inside + beyond,
        "unfolded beyond the training range": beyond,
        **rejections(file.source, file.jets(events), events),
    }
    if "energy" in unfolded.columns:
        negative = squared_mass(*(unfolded[axis] for axis in ("px", "py", "pz", "energy"))) < 0
        counts["with a negative squared mass, stored as 0"] = int(negative.sum())
    return counts
