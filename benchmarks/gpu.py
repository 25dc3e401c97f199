"""Both shipped models on synthetic arrays in memory, on a device and on the CPU.

PYTHONPATH=src python benchmarks/gpu.py [cuda|mps|cpu]

It needs only torch, numpy, scipy, numba and safetensors.
"""

import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch

import unsmear
from unsmear.learn.model_file import read_model
from unsmear.physics.ragged import Array, Ragged
from unsmear.pileup.data import Crossings
from unsmear.pileup.network import Weighter
from unsmear.unfold.context import Context
from unsmear.unfold.data import Observed
from unsmear.unfold.model import Unfolder
from unsmear.unfold.sampler import Sampler

SHIPPED = Path(unsmear.__file__).parent / "pretrained"
RNG = np.random.default_rng(0)


def objects(counts: Array, pt: Callable[[int], Array], mass: float) -> Ragged:
    n = counts.sum()
    columns = {"pt": pt(n), "eta": RNG.uniform(-3, 3, n), "phi": RNG.uniform(-np.pi, np.pi, n)}
    columns["mass"] = columns["pt"] * mass * RNG.lognormal(0, 0.4, n)
    return Ragged.from_counts(counts, **{k: v.astype(np.float32) for k, v in columns.items()})


def jets(n_events: int) -> Observed:
    made = objects(RNG.poisson(5, n_events), lambda n: 10 + RNG.exponential(35, n), 0.2)
    met = RNG.normal(0, 25, (n_events, 2)).view(complex)[:, 0]
    return Observed(made, met, np.ones(n_events), np.arange(n_events, dtype=np.uint64))


def crossings(n_events: int) -> Crossings:
    """As many particles as at mu = 140, with two jets' worth of hard ones."""
    made = objects(RNG.poisson(16_000, n_events), lambda n: RNG.exponential(0.47, n) + 1e-3, 0)
    hard = made.position < 80
    made.pt[hard] *= 12
    made.eta[hard] = RNG.normal(0, 0.1, hard.sum())
    made.phi[hard] = RNG.normal(3 * (made.position[hard] % 2) - 1.5, 0.1)
    vertex = np.where((RNG.random(made.size) < 0.55) & (made.pt > 0.5), 1 - hard, -1)
    made = made.replace(vertex=vertex, pdgId=RNG.choice([22, 22, 130], made.size))
    return Crossings(made, np.full(n_events, 135), np.ones(n_events))


def race(job: str, count: int, run: Callable[[str], Array], device: str) -> None:
    rates, results = [], []
    for where in (device, "cpu"):
        run(where)
        start = time.perf_counter()
        results.append(run(where))
        rates.append(count / (time.perf_counter() - start))
    worst = np.abs(results[0] - results[1]).max()
    print(
        f"| {job} | {rates[0]:,.0f} | {rates[1]:,.0f} | {rates[0] / rates[1]:.1f} | {worst:.1g} |"
    )


if __name__ == "__main__":
    device = sys.argv[1] if len(sys.argv) > 1 else "cuda"
    size = 1 if device == "cpu" else 20
    unfolder = Unfolder.load(read_model(SHIPPED / "unfold-atlas-jets.safetensors"))
    weighter = Weighter.load(read_model(SHIPPED / "pileup-ideal-particles.safetensors"))
    data, events = jets(100_000 * size), crossings(50 * size)
    context = Context.of(data)

    def unfold(where: str) -> Array:
        return np.log(Sampler(unfolder.on(where), context, remember=False)(data).pt)

    def weigh(where: str) -> Array:
        return weighter.on(where).weigh(events)

    print(f"| Each second | {device} | cpu | Ratio | Largest difference |\n{'| --- ' * 5}|")
    for precision in ("single", "TF32")[: 1 + (device == "cuda")]:
        torch.backends.cuda.matmul.allow_tf32 = precision == "TF32"
        race(f"jets (log pT), {precision}", data.jets.size, unfold, device)
        race(f"events (weights), {precision}", len(events), weigh, device)
