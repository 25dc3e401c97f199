"""`unsmear generate`."""

import secrets
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from cyclopts import Parameter

from unsmear.errors import UnsmearError
from unsmear.io.atomic import check_output, existing_parent
from unsmear.io.write import create
from unsmear.physics.clustering import DEFAULT_RADIUS
from unsmear.physics.ragged import Ragged
from unsmear.simulate import lhe
from unsmear.simulate.detector_cards import JetDetector, load_detector
from unsmear.simulate.overlay import Pileup, save_pool
from unsmear.simulate.pythia import MAX_SEED, Generator, configure, cross_section
from unsmear.simulate.sample import BLOCK, Job, Piece, event_block, lhe_file_of, pool_block
from unsmear.simulate.settings import Setting, parse, read_card
from unsmear.workflows.options import Output, Overwrite, PathLike, Scheduler, Workers, check_range
from unsmear.workflows.running.parallel import Pool
from unsmear.workflows.running.progress import progress


@dataclass(frozen=True)
class Generated:
    """A sample on disk. `cross_section` is in pb."""

    path: Path
    events: int
    seed: int
    cross_section: float

    def __str__(self) -> str:
        return (
            f"Wrote {self.events:,} events to {self.path} "
            f"(seed {self.seed}, cross section {self.cross_section:.4g} pb)."
        )


def generate(
    process: PathLike,
    events: Annotated[int, Parameter(alias="-n")],
    output: Output,
    *,
    pileup: Annotated[str | float | None, Parameter(allow_leading_hyphen=True)] = None,
    detector: PathLike | None = None,
    seed: int | None = None,
    set: Sequence[str] = (),
    radius: float = DEFAULT_RADIUS,
    pool_size: int | None = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    overwrite: Overwrite = False,
) -> Generated:
    """Simulate collisions with Pythia and a detector.

    Args:
        process: ttbar, wjets, zjets, dijet, leptoquark, graviton, scalar, minbias, a .cmnd card
            or an LHE file.
        events: The number of events.
        output: The ROOT file to write.
        pileup: The mean number of pileup collisions, or LOW:HIGH for a range.
        detector: A built-in detector or a TOML card. Default: atlas-jets, or cms-particles
            with --pileup.
        seed: From 1 to 900,000,000. Default: a new one, so that two samples are independent.
        set: A Pythia setting such as "PhaseSpace:pTHatMin = 200". May be repeated.
        radius: The anti-kT radius of truth and detector jets.
        pool_size: The number of soft collisions that pileup is drawn from. Default: up to 20,000.
    """
    check_range("-n", events, 1, 2**31)
    check_range("--seed", seed, 1, MAX_SEED)
    check_range("--radius", radius, 0.05, 2)
    pool = Pool(workers, scheduler)
    seed = seed or 1 + secrets.randbelow(MAX_SEED)
    mu = Pileup.parse(0 if pileup is None else pileup)
    check_range("--pool-size", pool_size, mu.smallest_pool, 200_000)
    pool_size = (pool_size or mu.pool_size(events)) if mu.high else 0
    detector = detector or ("atlas-jets" if pileup is None else "cms-particles")
    card = load_detector(detector)
    if isinstance(card, JetDetector) and mu.high:
        raise UnsmearError(
            f"Detector {detector} smears jets and cannot see pileup. "
            "Use cms-particles or ideal-particles with --pileup."
        )
    settings, lhe_file = _read_process(process, [set] if isinstance(set, str) else set)
    output = Path(output)
    check_output(output, overwrite)
    provenance: dict[str, Any] = {
        "kind": "sample",
        "process": Path(process).name,
        "settings": [str(setting) for setting in settings],
        "seed": seed,
        "detector": {"name": Path(detector).name, "card": card.model_dump()},
        "radius": radius,
        "pileup": {**asdict(mu), "pool_size": pool_size},
        "pythia_version": version("pythia8mc"),
    }
    # A cluster's workers read the pileup pool, and see the output's folder rather than our own.
    shared = existing_parent(output) if scheduler else None
    with tempfile.TemporaryDirectory(prefix=".unsmear-", dir=shared) as scratch:
        job = Job(settings, card, mu, radius, seed, Path(scratch))
        run = partial(pool.map, worth=(events + pool_size) // (2 * BLOCK), alone=True)
        if pool_size:
            _make_pool(job, pool_size, lhe_file, run)
        sums, tallies = np.zeros(3), []
        with (
            create(output, "Events", provenance) as file,
            progress("Generating", events) as advance,
        ):
            for block, tally in run(partial(event_block, job), _blocks(events, lhe_file)):
                file.append(block)
                weights = block["genWeight"].astype(np.float32).astype(np.float64)
                sums += len(weights), weights.sum(), (weights**2).sum()
                tallies.append(tally)
                advance(len(weights))
            if not sums[0]:
                raise UnsmearError(f"Pythia accepted no event of {process}. Check the file.")
            sigma = cross_section(tallies)
            names = ("genEventCount", "genEventSumw", "genEventSumw2", "crossSection", "run")
            file.write(
                "Runs", dict(zip(names, np.array([*sums, sigma, seed])[:, None], strict=True))
            )
    return Generated(output, int(sums[0]), seed, sigma)


def _read_process(
    process: PathLike, lines: Sequence[str]
) -> tuple[tuple[Setting, ...], Path | None]:
    """The checked settings, and the LHE file if the process or its card names one."""
    extra = [parse(line, "--set") for line in lines]
    if any(setting.key.lower().startswith("random:") for setting in extra):
        raise UnsmearError("--set cannot change Pythia's random numbers. Use --seed.")
    settings = (*([] if lhe.is_lhe(process) else read_card(process)), *extra)
    chosen = configure(settings).settings
    if not lhe.is_lhe(process) and chosen.mode("Beams:frameType") != 4:
        return settings, None
    path = Path(process if lhe.is_lhe(process) else chosen.word("Beams:LHEF"))
    switches = [s for s in settings if chosen.hasHardProc() and chosen.isFlag(s.key)]
    switched_on = [s for s in switches if configure([s]).settings.hasHardProc()]
    if switched_on:
        raise UnsmearError(
            f"{switched_on[0].origin}: '{switched_on[0]}' would replace the events of {path}. "
            "Remove it."
        )
    return settings, path


def _blocks(n_events: int, lhe_file: Path | None = None) -> Iterator[Piece]:
    sizes = ((min(BLOCK, n_events - start), "") for start in range(0, n_events, BLOCK))
    pieces = lhe.split(lhe_file, n_events, BLOCK) if lhe_file else sizes
    return (Piece(block, *piece) for block, piece in enumerate(pieces))


def _make_pool(job: Job, size: int, lhe_file: Path | None, run: Callable[..., Any]) -> None:
    with lhe_file_of(next(_blocks(1, lhe_file))) as first:
        settings = (*read_card("minbias"), *Generator(job.settings, first).beams)
    parts = []
    with progress("Pileup pool", size) as advance:
        for part in run(partial(pool_block, job, settings), _blocks(size)):
            parts.append(part)
            advance(len(part))
    save_pool(Ragged.concatenate(parts), job.scratch)
