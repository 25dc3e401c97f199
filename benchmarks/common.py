"""What the unfolding benchmarks share: samples in memory, cached models, distances and floors."""

import argparse
import time
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from scipy.stats import wasserstein_distance

import unsmear
from unsmear.learn.model_file import read_model
from unsmear.physics.observables import is_fiducial
from unsmear.physics.ragged import Array, Ragged
from unsmear.unfold.context import Context
from unsmear.unfold.data import Observed, Simulated
from unsmear.unfold.model import Unfolder
from unsmear.unfold.sampler import Sampler
from unsmear.workflows.inputs.jets import open_data

SEEDS = (0, 1, 2)


def parser(description: str | None) -> argparse.ArgumentParser:
    arguments = argparse.ArgumentParser(description=description)
    arguments.add_argument("samples", type=Path, help="the folder of generation/campaign.py")
    return arguments


def read(files: Path | Sequence[Path]) -> Simulated:
    opened, _ = open_data(files, None, None, None)
    parts = [file.simulated(events) for file in opened for events in file.chunks(None, truth=True)]
    return Simulated.concatenate(parts)


def trained(samples: Path, name: str, files: Sequence[Path], **options: object) -> Unfolder:
    """The model `samples/models/name`, trained on `files` unless an earlier run left it there."""
    path = samples / "models" / f"{name}.safetensors"
    if not path.exists():
        start = time.perf_counter()
        result = unsmear.unfold_train(files, path, **options)
        print(f"{result} That took {time.perf_counter() - start:.0f} s.", flush=True)
    return Unfolder.load(read_model(path))


def universal(samples: Path, seed: int) -> Unfolder:
    return trained(samples, f"default-{seed}", sorted((samples / "train").iterdir()), seed=seed)


def unfold(model: Unfolder, data: Observed, seed: int = 0, whole: Observed | None = None) -> Ragged:
    """`whole` is the data set that `data` is a part of."""
    return Sampler(model, Context.of(whole or data), seed)(data)


def selected(jets: Ragged, keep: Array | bool = True) -> Ragged:
    """Each level is cut on its own pT and eta, as in a measurement."""
    return jets.where(is_fiducial(jets) & keep)


def distance(a: Array, a_weight: Array, b: Array, b_weight: Array) -> float:
    """Wasserstein-1 between (points, lines) arrays of projections, averaged over the lines."""
    pairs = zip(a.reshape(len(a), -1).T, b.reshape(len(b), -1).T, strict=True)
    return float(np.mean([wasserstein_distance(x, y, a_weight, b_weight) for x, y in pairs]))


def floor(values: Array, event: Array, weight: Array, replicas: int = 41) -> float:
    """The median distance between two samples like this one, from bootstraps of whole events."""
    rng, lines = np.random.default_rng(0), values.reshape(len(values), -1).T
    orders = np.argsort(lines, axis=1)
    gaps = np.diff(np.take_along_axis(lines, orders, axis=1))
    distances = []
    for _ in range(replicas):
        a, b = (weight * rng.poisson(size=(2, len(weight))))[:, event]
        flow = np.cumsum((a / a.sum() - b / b.sum())[orders], axis=1)[:, :-1]
        distances.append((np.abs(flow) * gaps).sum(1).mean())
    return float(np.median(distances))


def spread(values: Iterable[float], digits: int = 2) -> str:
    values = list(values)
    if len(values) == 1:
        return f"{values[0]:.{digits}f}"
    return f"{np.mean(values):.{digits}f} ± {np.std(values, ddof=1):.{digits}f}"


def header(*cells: str) -> None:
    row(*cells)
    row(*["---"] * len(cells))


def row(*cells: object) -> None:
    print(
        "| " + " | ".join(f"{c:.2f}" if isinstance(c, float) else str(c) for c in cells) + " |",
        flush=True,
    )
