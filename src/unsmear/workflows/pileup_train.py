"""`unsmear pileup train`."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np

from unsmear.errors import UnsmearError
from unsmear.io.atomic import check_output
from unsmear.io.source import Source
from unsmear.learn.device import pick_device
from unsmear.learn.loop import seeded
from unsmear.pileup.data import Crossings
from unsmear.pileup.losses import thinned
from unsmear.pileup.network import Weighter
from unsmear.pileup.training import MIN_EVENTS, RECIPES, check_samples, default_steps, train
from unsmear.workflows import options
from unsmear.workflows.checkpoints import monitored
from unsmear.workflows.inputs import open_inputs
from unsmear.workflows.models import Trained, save_model
from unsmear.workflows.particle_inputs import PARTICLE_INPUTS, crossings, particle_origin
from unsmear.workflows.selection import passes

MAX_EVENTS = 8000  # of each sample; larger ones are thinned at random


def pileup_train(
    *,
    noisy: options.Files,
    clean: options.Files = (),
    output: options.Output,
    recipe: Literal["default", "supervised"] = "default",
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
        recipe: default, which reads no truth, or supervised, which needs no clean sample.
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
    origin = particle_origin(sources)
    check_output(output, overwrite, inputs=[s.location.canonical.file for s in sources])

    rng = np.random.default_rng(seed)
    noisy_events = Crossings.concatenate(
        [thinned(part, rng) for part in _read(noisy_files, names, chunk_size, rng)]
    )
    clean_events = noisy_events
    if clean_files:
        parts = [
            replace(part, particles=part.particles.replace(count=np.ones_like(part.particles.pt)))
            for part in _read(clean_files, names, chunk_size, rng)
        ]
        clean_events = Crossings.concatenate(parts)
        check_samples(noisy_events, clean_events)
    with seeded(seed):
        model = Weighter().to(where)
    steps = steps or default_steps(len(clean_events))
    settings: dict[str, Any] = {"kind": "pileup", "recipe": recipe, "origin": origin, "seed": seed}
    settings["vertices"] = [int(noisy_events.vertices.min()), int(noisy_events.vertices.max())]
    with monitored(output, sources, settings, steps) as monitor:
        fit = train(noisy_events, clean_events, model, chosen, steps, seed, monitor)
        save_model(output, model.state_dict(), settings | asdict(fit))
    return Trained(output, f"{len(noisy_events):,} noisy events", fit.steps, fit.validation_loss)


def _read(
    sources: Sequence[Source], names: list[str], chunk_size: int | None, rng: np.random.Generator
) -> Iterator[Crossings]:
    total = sum(source.n_events for source in sources)
    if total < MIN_EVENTS:
        raise UnsmearError(
            f"{sources[0]}: training needs {MIN_EVENTS} events in each sample, and this one has "
            f"{total}. Give more events."
        )
    for source in sources:
        wanted = [*names, *source.present(["genWeight", "failed"])]
        for events in source.chunks(wanted, chunk_size or source.chunk_size(wanted)):
            part = crossings(events)
            yield part.take(
                np.flatnonzero(passes(events) & (rng.random(len(part)) < MAX_EVENTS / total))
            )
