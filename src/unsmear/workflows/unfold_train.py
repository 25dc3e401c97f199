"""`unsmear unfold train`."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import numpy as np

from unsmear.errors import UnsmearError
from unsmear.io.atomic import check_output
from unsmear.learn.device import pick_device
from unsmear.learn.loop import seeded
from unsmear.unfold.data import Simulated
from unsmear.unfold.model import Unfolder
from unsmear.unfold.recipes import RECIPES
from unsmear.unfold.training import MIN_MATCHED_JETS, train
from unsmear.workflows import options
from unsmear.workflows.checkpoints import monitored
from unsmear.workflows.inputs import common_origin, log, open_samples
from unsmear.workflows.jet_inputs import JetInput, kinematics
from unsmear.workflows.models import Trained, save_model
from unsmear.workflows.samples import mixed
from unsmear.workflows.selection import lepton_note, rejections

MAX_EVENTS = 1_500_000  # over all samples; larger ones are thinned at random
_SMALL_SAMPLE = 2000  # matched jets; smaller samples are pooled


def unfold_train(
    simulation: options.Files,
    output: options.Output,
    *,
    recipe: Literal["default", "paper"] = "default",
    dedicated: bool = False,
    jets: options.JetsTag = None,
    mix: options.Mix = None,
    steps: options.Steps = None,
    seed: options.Seed = 0,
    layout: options.LayoutName = None,
    friends: options.FriendsFolder = None,
    device: options.Device = "auto",
    chunk_size: options.ChunkSize = None,
    overwrite: options.Overwrite = False,
) -> Trained:
    """Train a diffusion model that unfolds jets.

    Args:
        simulation: Files with detector and truth jets. Each argument, or NAME=FILES, is one
            sample, and the samples count equally.
        output: The model file to write.
        recipe: default, or paper for D3PU as published.
        dedicated: Learn the posterior of this simulation alone, with no data-set context.
    """
    options.check_choice("--recipe", recipe, RECIPES)
    options.check_common(seed=seed, steps=steps, chunk_size=chunk_size)
    output, where = Path(output), pick_device(device)
    named = open_samples(simulation, layout)
    groups = [mixed(named, mix)] if mix else list(named.values())
    inputs = [[JetInput.open(source, jets, friends) for source in group] for group in groups]
    files = [file for group in inputs for file in group]
    sources = [file.source for file in files]
    for source in sources:
        source.require(kinematics("GenJet"), "to train")
    origin = common_origin([file.origin for file in files], sources)
    check_output(output, overwrite, inputs=[source.location.canonical.file for source in sources])
    for note in lepton_note(sources[0]):
        log.warning("%s", note)

    rng, counts = np.random.default_rng(seed), Counter[str]()
    samples = _pool_small(
        [_read(group, MAX_EVENTS // len(inputs), chunk_size, rng, counts) for group in inputs]
    )
    n_matched = sum(int(sample.matched.sum()) for sample in samples)
    if n_matched < MIN_MATCHED_JETS:
        raise UnsmearError(
            f"{files[0].source}: training needs {MIN_MATCHED_JETS} jets with a truth match, and "
            f"the input has {n_matched}. Give more simulation."
        )
    uses_met = RECIPES[recipe].whole_events and any(file.has_met for file in files)
    with seeded(seed):
        model = Unfolder(recipe, dedicated, uses_met).to(where)
    steps = steps or model.recipe.steps(n_matched)
    settings = {"kind": "unfold", **model.settings, "origin": origin, "seed": seed}
    settings |= {"samples": len(samples), "matched_jets": n_matched}
    settings["sample_seeds"] = sorted({row["seed"] for s in sources for row in s.provenance})
    with monitored(output, sources, settings, steps) as monitor:
        record = train(samples, model, steps, seed, monitor)
        save_model(output, model.state_dict(), settings | record)
    return Trained(
        output, f"{n_matched:,} matched jets", record["steps"], record["validation_loss"], counts
    )


def _read(
    files: Sequence[JetInput],
    limit: int,
    chunk_size: int | None,
    rng: np.random.Generator,
    counts: Counter[str],
) -> Simulated:
    share = limit / max(1, sum(file.source.n_events for file in files))
    parts = []
    for file in files:
        for events in file.chunks(chunk_size, truth=True):
            part = file.simulated(events)
            counts.update(rejections(file.source, file.jets(events), events))
            counts.update(rejections(file.source, events["GenJet"], events, truth=True))
            kept = (rng.random(len(part)) < share) & (part.observed.weight != 0)
            parts.append(part.take(np.flatnonzero(kept)))
    sample = Simulated.concatenate(parts)
    if len(sample) and sample.observed.weight.sum() <= 0:
        raise UnsmearError(
            f"{files[0].source}: the event weights of this sample do not add up to a positive "
            "number. Give it together with the rest of its sample, as one glob or list."
        )
    return sample


def _pool_small(samples: list[Simulated]) -> list[Simulated]:
    """Samples too small for a context join each other, and then the smallest of the rest."""
    samples = sorted(samples, key=lambda sample: sample.matched.sum())
    n_small = sum(sample.matched.sum() < _SMALL_SAMPLE for sample in samples)
    if sum(sample.matched.sum() for sample in samples[:n_small]) < _SMALL_SAMPLE:
        n_small += 1
    return [Simulated.concatenate(samples[:n_small]), *samples[n_small:]]
