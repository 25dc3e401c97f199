"""`unsmear pileup apply`."""

from collections import Counter
from functools import partial
from typing import Literal

from unsmear.errors import UnsmearError
from unsmear.io.friends import bookkeeping
from unsmear.io.layout import IDENTITY
from unsmear.io.source import Source
from unsmear.physics.clustering import DEFAULT_RADIUS
from unsmear.physics.ragged import Events
from unsmear.workflows import options
from unsmear.workflows.inputs.opening import open_inputs, origin
from unsmear.workflows.inputs.particles import PARTICLE_IDS, PARTICLE_INPUTS, particle_origin
from unsmear.workflows.running.outputs import (
    Applied,
    Friend,
    is_finished,
    plan_friends,
    write_friends,
)
from unsmear.workflows.running.parallel import Pool
from unsmear.workflows.running.pileup_methods import Method, classical, learned, warnings


def pileup_apply(
    data: options.Files,
    *,
    model: options.PathLike | None = None,
    method: Literal["puppi", "softkiller", "chs"] | None = None,
    output: options.OutputFolder = None,
    tag: options.Tag = None,
    radius: float | None = None,
    puppi: Literal["cms", "pumml"] | None = None,
    force: options.Force = False,
    layout: options.LayoutName = None,
    device: options.Device = "auto",
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    chunk_size: options.ChunkSize = None,
    overwrite: options.Overwrite = False,
) -> Applied:
    """Weight the particles of each file, and write the weights, jets and MET to a friend tree.

    Args:
        data: Files with particles.
        model: A file from `pileup train`. Default: the shipped model for the files' detector.
        method: A classical method, instead of a model.
        radius: The anti-kT radius of the cleaned jets. Default: the sample's own, or 0.4.
        puppi: PUPPI's settings. Default: pumml for a detector without calorimeters, else cms.
    """
    options.check_common(chunk_size=chunk_size)
    options.check_range("--radius", radius, 0.05, 2)
    pool = Pool(workers, scheduler)
    if model and method:
        raise UnsmearError("Give either --model or --method, not both.")
    if puppi and method != "puppi":
        raise UnsmearError("--puppi chooses settings for --method puppi. Add that, or drop it.")
    sources = open_inputs(data, layout)
    for source in sources:
        source.require(PARTICLE_INPUTS, "to remove pileup")
    known = particle_origin(sources)
    if method:
        chosen = classical(method, puppi, known)
    else:
        from unsmear.workflows.running.models import choose_model  # PUPPI need not wait for torch

        chosen = learned(choose_model("pileup", model, known, sources[0], force), device)
    tags = [tag or chosen.provenance["method"]] * len(sources)
    paths = plan_friends(sources, tags, output, overwrite)

    friends = []
    for source, path in zip(sources, paths, strict=True):
        jet_radius = radius or origin(source).get("jet radius", DEFAULT_RADIUS)
        names = [*source.present(IDENTITY), *chosen.inputs(source)]
        provenance = {"kind": "pileup", "inputs": names, "radius": jet_radius}
        provenance |= {"detector": known.get("detector"), **chosen.provenance}
        provenance |= {"pdgId": PARTICLE_IDS in names} if chosen.reads_ids else {}
        if overwrite or not is_finished(path, source, provenance, {}):
            size = chunk_size or source.chunk_size(names)
            parts = [(part, names, jet_radius) for part in source.split(size)]
            friends.append(Friend(path, provenance, parts, source.n_events))
    tasks = [part for friend in friends for part in friend.parts]
    worth = len(tasks) // (12 if method else 4)  # a new process costs as much as that many chunks
    results = pool.map(partial(_part, chosen, pool.threads_each(worth)), tasks, worth)
    counts = write_friends(friends, results, "Weighting")
    return Applied(paths, counts, warnings(counts))


def _part(
    method: Method, threads: int, task: tuple[Source, list[str], float]
) -> tuple[Events, Counter[str]]:
    source, names, radius = task
    (events,) = source.chunks(names, source.n_events or 1)
    cleaned, counts = method.clean(events, radius, threads)
    return bookkeeping(events, names) | cleaned, counts
