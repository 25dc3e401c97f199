"""`unsmear unfold train`."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
import torch
from cyclopts import Parameter
from torch import Tensor

from unsmear.io.atomic import check_output
from unsmear.learn.device import pick_device
from unsmear.results.tally import Variation
from unsmear.unfold.context import Context
from unsmear.unfold.data import Observed
from unsmear.unfold.recipes import RECIPES
from unsmear.workflows import options
from unsmear.workflows.inputs.opening import common_origin, log
from unsmear.workflows.inputs.selection import lepton_note
from unsmear.workflows.measuring import variations as plans
from unsmear.workflows.measuring.validation import validate
from unsmear.workflows.running.checkpoints import monitored, resumed
from unsmear.workflows.running.members import Member, open_simulation, train_member
from unsmear.workflows.running.models import Trained, save_model
from unsmear.workflows.running.parallel import Pool
from unsmear.workflows.running.progress import progress

_SYSTEMATIC = (
    "Train one more model for NAME=files:FILES, NAME=weight:EXPRESSION, NAME=scale:0.03 or "
    "NAME=resolution:0.05. May be repeated."
)


def unfold_train(
    simulation: options.Files,
    output: options.Output,
    *,
    recipe: Literal["default", "paper"] = "default",
    dedicated: bool = False,
    ensemble: int = 0,
    systematic: Annotated[Sequence[str], Parameter(help=_SYSTEMATIC, show_default=False)] = (),
    jets: options.JetsTag = None,
    mix: options.Mix = None,
    steps: options.Steps = None,
    seed: options.Seed = 0,
    layout: options.LayoutName = None,
    friends: options.FriendsFolder = None,
    device: options.Device = "auto",
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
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
        ensemble: Train this many more models, from 2 to 50, on bootstraps of the simulation.
    """
    options.check_choice("--recipe", recipe, RECIPES)
    options.check_common(seed=seed, steps=steps, chunk_size=chunk_size)
    options.check_range("--ensemble", ensemble or None, 2, 50)
    output, pool = Path(output), Pool(workers, scheduler)
    pick_device("auto" if scheduler else device)
    reopen = partial(open_simulation, layout=layout, jets=jets, folder=friends)
    nominal = Member(reopen(simulation, mix), recipe, dedicated, steps, seed, device, chunk_size)
    variations = plans.parse_systematics(systematic, (*plans.SHIFTS, "files"))
    listed = plans.as_members(variations, ensemble)
    plans.check_names(listed)
    varied = [nominal.varied(v.change, reopen) for v in variations]
    files = [file for member in (nominal, *varied) for file in member.files]
    sources = [file.source for file in nominal.files]
    origin = common_origin([file.origin for file in nominal.files], sources)
    for member in varied:
        _check_comparable(member, origin)
    check_output(output, overwrite, inputs=[file.source.location.canonical.file for file in files])
    for note in lepton_note(sources[0]):
        log.warning("%s", note)

    rng = np.random.default_rng(seed)
    samples, counts = nominal.read(rng)
    n_matched = sum(int(sample.matched.sum()) for sample in samples)
    nominal = replace(nominal, steps=steps or RECIPES[recipe].steps(n_matched))
    model = nominal.untrained("auto" if scheduler else device)
    settings = {"kind": "unfold", **model.settings, "origin": origin, "seed": seed}
    settings |= {"samples": len(samples), "matched_jets": n_matched}
    settings["sample_seeds"] = sorted({row["seed"] for s in sources for row in s.provenance})
    settings["marks"] = Context.of(Observed.concatenate([s.observed for s in samples])).marks
    with monitored(output, sources, settings, nominal.steps or 0) as monitor:
        record, held_out = nominal.fit(model, samples, monitor)
        verdicts = validate(model, max(held_out, key=len), workers=pool.cores)
        del samples, held_out
        others = [replace(m, steps=nominal.steps, met=model.uses_met) for m in varied]
        others += [
            replace(nominal, seed=(seed + i + 1) % 2**32, resampled=True) for i in range(ensemble)
        ]
        tensors = model.state_dict() | _members(output, settings, listed, others, pool)
        settings |= {
            "members": [asdict(v) for v in listed],
            "validation": [asdict(v) for v in verdicts],
        }
        save_model(output, tensors, settings | record)
    what = f"{n_matched:,} matched jets" + f", and {len(listed)} more models" * bool(listed)
    ran = [verdict for verdict in verdicts if verdict.result != "not run"]
    return Trained(output, what, record["steps"], record["validation_loss"], counts, ran)


def _check_comparable(member: Member, origin: dict[str, Any]) -> None:
    """A varied sample may have another detector, and must have the same jets and cuts."""
    for file in member.files:
        same = {key: value for key, value in file.origin.items() if key != "detector"}
        common_origin([origin, same], [file.source] * 2)


def _members(
    output: Path,
    settings: dict[str, Any],
    listed: Sequence[Variation],
    members: Sequence[Member],
    pool: Pool,
) -> dict[str, Tensor]:
    """Their tensors, each under its member's name."""
    sources = [file.source for member in members for file in member.files]
    job = [settings, [(v.name, m.steps) for v, m in zip(listed, members, strict=True)]]
    with resumed(output, sources, job) as (tensors, keep):
        done = {name.partition("/")[0] for name in tensors}
        todo = {v.name: m for v, m in zip(listed, members, strict=True) if v.name not in done}
        trained = pool.map(train_member, todo.values(), len(todo), alone=True)
        with progress("Further models", len(todo)) as advance:
            for name, state in zip(todo, trained, strict=True):
                tensors |= {
                    f"{name}/{key}": torch.from_numpy(value) for key, value in state.items()
                }
                keep()
                advance(1)
        return tensors
