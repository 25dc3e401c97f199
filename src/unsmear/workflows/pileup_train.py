"""`unsmear pileup train`."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, Literal

import numpy as np

from unsmear.errors import UnsmearError
from unsmear.io.atomic import check_output
from unsmear.io.source import Source
from unsmear.learn.device import pick_device
from unsmear.learn.loop import seeded
from unsmear.physics.ragged import Array
from unsmear.pileup.data import Crossings
from unsmear.pileup.mixing import thinned, whole
from unsmear.pileup.network import Weighter
from unsmear.pileup.recipes import RECIPES
from unsmear.pileup.training import MIN_EVENTS, check_samples, train
from unsmear.workflows import options
from unsmear.workflows.inputs.opening import open_inputs
from unsmear.workflows.inputs.particles import (
    PARTICLE_IDS,
    PARTICLE_INPUTS,
    crossings,
    has_ids,
    particle_origin,
)
from unsmear.workflows.inputs.selection import passes
from unsmear.workflows.running.checkpoints import monitored
from unsmear.workflows.running.models import Trained, save_model

MAX_EVENTS = 8000  # of each sample; larger ones are thinned at random


def pileup_train(
    *,
    noisy: options.Files,
    clean: options.Files = (),
    output: options.Output,
    recipe: Literal["default", "paper", "total", "total-shuffled", "supervised"] = "default",
    steps: options.Steps = None,
    seed: options.Seed = 0,
    layout: options.LayoutName = None,
    device: options.Device = "auto",
    chunk_size: options.ChunkSize = None,
    overwrite: options.Overwrite = False,
) -> Trained:
    """Train a network that gives each particle a pileup weight.

    Args:
        noisy: Files with pileup.
        clean: Other events of the same hard process, with little or no pileup.
        output: The model file to write.
        recipe: default; paper, WOTAN as published; total, which needs the same hard events in both
            samples; total-shuffled; or supervised, which reads truth and needs no clean sample.
    """
    options.check_choice("--recipe", recipe, RECIPES)
    options.check_common(seed=seed, steps=steps, chunk_size=chunk_size)
    output, where, chosen = Path(output), pick_device(device), RECIPES[recipe]
    if chosen.clean_events and not clean:
        raise UnsmearError(f"The {recipe} recipe needs a clean sample. Give it with --clean.")
    noisy_files = open_inputs(noisy, layout)
    clean_files = open_inputs(clean, layout) if chosen.clean_events else []
    sources = noisy_files + clean_files
    names = [*PARTICLE_INPUTS, *(f"PFCands_{field}" for field in chosen.truth)]
    for source in sources:
        source.require(names, f"to train the {recipe} recipe")
    names += [PARTICLE_IDS] * all(map(has_ids, sources))
    origin = particle_origin(sources)
    check_output(output, overwrite, inputs=[s.location.canonical.file for s in sources])

    rng = np.random.default_rng(seed)
    events = _choose_events([noisy_files, clean_files or noisy_files], chosen.matched, rng)
    parts = _read(noisy_files, names, events[0], chunk_size)
    noisy_events = clean_events = Crossings.concatenate([thinned(part, rng) for part in parts])
    if clean_files:
        parts = _read(clean_files, names, events[1], chunk_size)
        clean_events = Crossings.concatenate([whole(part) for part in parts])
        check_samples(noisy_events, clean_events, chosen.matched)
    with seeded(seed):
        model = Weighter().to(where)
    steps = steps or chosen.steps(len(clean_events))
    settings: dict[str, Any] = {"kind": "pileup", "recipe": recipe, "origin": origin, "seed": seed}
    settings["vertices"] = [int(noisy_events.vertices.min()), int(noisy_events.vertices.max())]
    with monitored(output, sources, settings, steps) as monitor:
        fit = train(noisy_events, clean_events, model, chosen, steps, seed, monitor)
        made = settings | asdict(fit) | {"pdgId": model.knows_showers}
        save_model(output, model.state_dict(), made)
    without = "" if model.knows_showers else " without pdgId"
    return Trained(
        output, f"{len(noisy_events):,} noisy events{without}", fit.steps, fit.validation_loss
    )


def _choose_events(
    samples: Sequence[Sequence[Source]], matched: bool, rng: np.random.Generator
) -> list[Array]:
    """For each sample, which of its events to train on."""
    passed = [np.concatenate([_passing(source) for source in sample]) for sample in samples]
    if matched:
        if len(passed[0]) != len(passed[1]):
            raise UnsmearError(
                f"This recipe needs the same hard events in both samples, but they have "
                f"{len(passed[0]):,} and {len(passed[1]):,} events."
            )
        passed = [passed[0] & passed[1]]
    for sample, events in zip(samples, passed, strict=False):
        if events.sum() < MIN_EVENTS:
            raise UnsmearError(
                f"{sample[0]}: training needs {MIN_EVENTS} selected events in each sample, and "
                f"this one has {events.sum()}. Give more events."
            )
        events &= rng.random(len(events)) < MAX_EVENTS / events.sum()
    return passed * 2 if matched else passed


def _passing(source: Source) -> Array:
    return np.concatenate([passes(e) for e in source.chunks(source.present(["failed"]), 100_000)])


def _read(
    sources: Sequence[Source], names: list[str], chosen: Array, chunk_size: int | None
) -> Iterator[Crossings]:
    ends = np.cumsum([source.n_events for source in sources])
    for source, mine in zip(sources, np.split(chosen, ends[:-1]), strict=True):
        wanted = [*names, *source.present(["genWeight"])]
        for events in source.chunks(wanted, chunk_size or source.chunk_size(wanted)):
            yield crossings(events).take(np.flatnonzero(mine[events["entry"]]))
