"""Training and sampling on arrays alone, on each device. The CUDA cases need a GPU."""

import numpy as np
import pytest
import torch

from unsmear.learn.loop import seeded
from unsmear.physics.ragged import Ragged
from unsmear.pileup import training
from unsmear.pileup.data import Crossings
from unsmear.pileup.network import Weighter
from unsmear.pileup.recipes import RECIPES
from unsmear.unfold.context import Context
from unsmear.unfold.data import Observed, Simulated
from unsmear.unfold.model import Unfolder
from unsmear.unfold.sampler import Sampler
from unsmear.unfold.training import train

NO_GPU = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
pytestmark = pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=NO_GPU)])


def objects(n_events, per_event, pt, rng, **columns):
    n = n_events * per_event
    angles = {"eta": rng.uniform(-2, 2, n), "phi": rng.uniform(-3, 3, n)}
    return Ragged.from_counts(np.full(n_events, per_event), pt=pt, mass=pt / 9, **angles, **columns)


def test_the_unfolder_learns_a_scale_and_agrees_with_the_cpu(device):
    rng, n = np.random.default_rng(0), 2000
    truth = objects(n, 2, rng.lognormal(4.5, 0.4, 2 * n), rng)
    jets = truth.replace(pt=truth.pt * rng.lognormal(-0.3, 0.1, 2 * n), partner=truth.position)
    data = Observed(jets, np.zeros(n, complex), np.ones(n), np.arange(n, dtype=np.uint64))
    with seeded(0):
        model = Unfolder("default", dedicated=False, uses_met=True).to(device)
    train([Simulated(data, truth)], model, steps=30, seed=0)
    here, cpu = (Sampler(model.to(d), Context.of(data))(data).pt for d in (device, "cpu"))
    assert here.mean() == pytest.approx(truth.pt.mean(), rel=0.03)
    assert here == pytest.approx(cpu, rel=1e-3)


def test_the_weighter_learns_a_pt_cut_and_agrees_with_the_cpu(device):
    rng = np.random.default_rng(0)

    def events(n_soft, vertices):
        pt = np.hstack([rng.uniform(5, 20, (40, 10)), rng.uniform(0.2, 1, (40, n_soft))]).ravel()
        extra = {"vertex": np.full(pt.size, -1), "count": np.ones(pt.size)}
        particles = objects(40, 10 + n_soft, pt, rng, **extra)
        return Crossings(particles, np.full(40, vertices), np.ones(40))

    noisy = events(100, 50)
    with seeded(0):
        model = Weighter().to(device)
    training.train(noisy, events(0, 1), model, RECIPES["default"], steps=150, seed=0)
    here, cpu = (model.to(d).weigh(noisy) for d in (device, "cpu"))
    hard = noisy.particles.pt > 2
    assert here[hard].mean() > 0.9 > 0.05 > here[~hard].mean()
    assert here == pytest.approx(cpu, abs=1e-3)
