"""The ways to weight particles, and what a friend holds of any of them."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from unsmear.io.source import Source
from unsmear.physics.clustering import cluster
from unsmear.physics.kinematics import is_sound, polar, scaled, transverse_sum
from unsmear.physics.ragged import Array, Events, Ragged
from unsmear.pileup.data import Crossings, charged_hadron_subtraction
from unsmear.pileup.puppi import PRESETS
from unsmear.pileup.softkiller import SoftKiller
from unsmear.workflows import options
from unsmear.workflows.inputs.opening import log
from unsmear.workflows.inputs.particles import PARTICLE_IDS, PARTICLE_INPUTS, crossings, has_ids

if TYPE_CHECKING:
    from unsmear.learn.model_file import ModelFile

MIN_JET_PT = 15.0
_BEYOND = "events with more or fewer vertices than the model has seen"


@dataclass(frozen=True)
class Method:
    weigh: Callable[[Crossings, int | None], Array]  # with that many threads
    provenance: dict[str, Any]
    vertices: tuple[float, float] = (0, np.inf)  # the range that it is good for
    reads_ids: bool = False  # where a file has them

    def inputs(self, source: Source) -> list[str]:
        return [*PARTICLE_INPUTS, *[PARTICLE_IDS] * (self.reads_ids and has_ids(source))]

    def clean(
        self, events: Events, radius: float, threads: int | None
    ) -> tuple[Events, Counter[str]]:
        """The weights, jets and MET, and counts for the summary."""
        data, everything = crossings(events), events["PFCands"]
        weight = np.zeros(everything.size, np.float32)
        weight[is_sound(everything)] = sound = self.weigh(data, threads)
        kept, (low, high) = scaled(data.particles, sound), self.vertices
        blind = self.reads_ids and "pdgId" not in everything.columns
        counts = {
            "particles": everything.size,
            "not finite or without positive pT, with weight 0": everything.size - len(sound),
            "without a usable pdgId, and so weighted less precisely": len(sound) * blind,
            _BEYOND: int(np.sum((data.vertices < low) | (data.vertices > high))),
        }
        cleaned = {
            "Cand": Ragged(everything.offsets, {"weight": weight}),
            "CleanJet": cluster(kept, radius, MIN_JET_PT),
            **polar("CleanMET", -transverse_sum(kept)),
        }
        return cleaned, Counter(counts)


def classical(method: str, puppi: str | None, origin: dict[str, Any]) -> Method:
    ideal = "detector" in origin and not origin["detector"]["card"].get("ecal")
    preset = puppi or ("pumml" if ideal else "cms")
    options.check_choice("--puppi", preset, PRESETS)
    methods: dict[str, Callable[[Crossings], Array]] = {
        "puppi": PRESETS[preset],
        "softkiller": SoftKiller(),
        "chs": charged_hadron_subtraction,
    }
    options.check_choice("--method", method, methods)
    settings = {"settings": preset} if method == "puppi" else {}
    return Method(lambda data, _: methods[method](data), {"method": method, **settings})


def learned(stored: "ModelFile", device: str) -> Method:
    from unsmear.pileup.network import Weighter  # the classical methods need no torch
    from unsmear.workflows.running.models import describe

    model, (low, high) = Weighter.load(stored), stored.settings["vertices"]
    return Method(
        lambda data, threads: model.on(device).weigh(data, threads),
        {"method": "wotan", **describe(stored)},
        (0.8 * low, 1.2 * high),
        model.knows_showers,
    )


def warnings(counts: Counter[str]) -> list[str]:
    """Take the counts that call for a warning out of `counts`, and log those."""
    if not (beyond := counts.pop(_BEYOND, 0)):
        return []
    log.warning("%s", note := f"{beyond:,} {_BEYOND} may be biased. Train on pileup like theirs.")
    return [note]
