"""`unsmear pileup apply`."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import numpy as np

from unsmear.errors import UnsmearError
from unsmear.io.friends import write_friend
from unsmear.io.layout import IDENTITY
from unsmear.physics.clustering import DEFAULT_RADIUS, cluster
from unsmear.physics.kinematics import is_sound, polar, scaled, transverse_sum
from unsmear.physics.ragged import Array, Events, Ragged
from unsmear.pileup.data import Crossings, charged_hadron_subtraction
from unsmear.pileup.puppi import PRESETS
from unsmear.pileup.softkiller import SoftKiller
from unsmear.workflows import options
from unsmear.workflows.inputs import log, open_inputs, origin
from unsmear.workflows.outputs import Applied, is_finished, plan_friends
from unsmear.workflows.particle_inputs import PARTICLE_INPUTS, crossings, particle_origin
from unsmear.workflows.progress import progress

MIN_JET_PT = 15.0
_BEYOND = "events with more or fewer vertices than the model has seen"


@dataclass(frozen=True)
class Method:
    weigh: Callable[[Crossings], Array]
    provenance: dict[str, Any]
    vertices: tuple[float, float] = (0, np.inf)  # the range that it is good for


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
    chunk_size: options.ChunkSize = None,
    overwrite: options.Overwrite = False,
) -> Applied:
    """Weight the particles of each file, and write the weights, jets and MET to a friend tree.

    Args:
        data: Files with particles.
        model: A file from `pileup train`.
        method: A classical method, instead of a model.
        radius: The anti-kT radius of the cleaned jets. Default: the sample's own, or 0.4.
        puppi: PUPPI's settings. Default: pumml for a detector without calorimeters, else cms.
    """
    options.check_common(workers=workers, chunk_size=chunk_size)
    options.check_range("--radius", radius, 0.05, 2)
    if bool(model) == bool(method):
        raise UnsmearError(
            "Give either --model, with a file from `pileup train`, or --method, such as puppi."
        )
    if puppi and method != "puppi":
        raise UnsmearError("--puppi chooses settings for --method puppi. Add that, or drop it.")
    sources = open_inputs(data, layout)
    for source in sources:
        source.require(PARTICLE_INPUTS, "to remove pileup")
    known = particle_origin(sources)
    if method:
        chosen = _classical(method, puppi, known)
    else:
        from unsmear.learn.device import pick_device  # torch takes seconds that PUPPI need not wait
        from unsmear.pileup.network import Weighter
        from unsmear.workflows.models import choose_model, describe

        stored = choose_model("pileup", model, known, sources[0], force)
        weigh = partial(Weighter.load(stored).to(pick_device(device)).weigh, workers=workers)
        low, high = stored.settings["vertices"]
        chosen = Method(weigh, {"method": "wotan", **describe(stored)}, (0.8 * low, 1.2 * high))
    paths = plan_friends(sources, tag or chosen.provenance["method"], output, overwrite)

    counts: Counter[str] = Counter()
    with progress("Weighting", sum(source.n_events for source in sources)) as advance:

        def compute(jet_radius: float, events: Events) -> Events:
            cleaned = _clean(events, chosen, jet_radius, counts)
            advance(len(events["entry"]))
            return cleaned

        for source, path in zip(sources, paths, strict=True):
            names = [*source.present(IDENTITY), *PARTICLE_INPUTS]
            jet_radius = radius or origin(source).get("jet radius", DEFAULT_RADIUS)
            provenance = {"kind": "pileup", "inputs": names, "radius": jet_radius}
            provenance |= {"detector": known.get("detector"), **chosen.provenance}
            if not overwrite and is_finished(path, source, provenance, {}):
                advance(source.n_events)
            else:
                chunks = source.chunks(names, chunk_size or source.chunk_size(names))
                write_friend(path, chunks, partial(compute, jet_radius), provenance)
    notes = []
    if counts[_BEYOND]:
        notes.append(f"{counts[_BEYOND]:,} {_BEYOND} may be biased. Train on pileup like theirs.")
        log.warning("%s", notes[0])
    del counts[_BEYOND]
    return Applied(paths, counts, notes)


def _classical(method: str, puppi: str | None, known: dict[str, Any]) -> Method:
    ideal = "detector" in known and not known["detector"]["card"].get("ecal")
    preset = puppi or ("pumml" if ideal else "cms")
    options.check_choice("--puppi", preset, PRESETS)
    methods = {
        "puppi": Method(PRESETS[preset], {"method": "puppi", "settings": preset}),
        "softkiller": Method(SoftKiller(), {"method": "softkiller"}),
        "chs": Method(charged_hadron_subtraction, {"method": "chs"}),
    }
    options.check_choice("--method", method, methods)
    return methods[method]


def _clean(events: Events, method: Method, radius: float, counts: Counter[str]) -> Events:
    data, everything = crossings(events), events["PFCands"]
    weight = np.zeros(everything.size, np.float32)
    weight[is_sound(everything)] = sound = method.weigh(data)
    kept = scaled(data.particles, sound)
    low, high = method.vertices
    counts["particles"] += everything.size
    counts["not finite or without positive pT, with weight 0"] += everything.size - len(sound)
    counts[_BEYOND] += int(np.sum((data.vertices < low) | (data.vertices > high)))
    return {
        "Cand": Ragged(everything.offsets, {"weight": weight}),
        "CleanJet": cluster(kept, radius, MIN_JET_PT),
        **polar("CleanMET", -transverse_sum(kept)),
    }
