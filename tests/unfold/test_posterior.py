"""Learned posteriors against analytic ones."""

import numpy as np
import pytest
import torch
import toys
from scipy.stats import wasserstein_distance

import unsmear
from unsmear.learn.model_file import read_model
from unsmear.unfold.diffusion import Angular, Linear


def unfolded(path, model, **options):
    friend = unsmear.unfold_apply(path, model=model, **options).friends[0]
    return {
        k.removeprefix("UnfoldedJet_"): toys.flat(v)
        for k, v in toys.read(friend, "Unfolded").items()
    }


def test_the_posterior_of_a_linear_gaussian_problem(tmp_path):
    """x is (log pT, eta), with a Gaussian prior, and y = x + offset + correlated noise."""
    rng, n = np.random.default_rng(0), 100_000
    mean, offset = np.array([4.5, 0.0]), np.array([-0.2, 0.0])
    prior, noise = np.diag([0.3, 0.5]) ** 2, np.array([[0.04, 0.021], [0.021, 0.0225]])

    def jets(name, points):
        size, pt = len(points), np.exp(points[:, 0])
        angle, ones = np.zeros(size), np.ones(size, int)
        mass = 0.1 * pt * rng.lognormal(0, 0.1, size)
        return toys.jets(name, ones, pt, points[:, 1], angle + rng.normal(0, 0.02, size), mass)

    x = rng.multivariate_normal(mean, prior, n)
    y = x + rng.multivariate_normal(offset, noise, n)
    index = {"Jet_genJetIdx": [[0]] * n}
    training = toys.write(tmp_path / "train.root", jets("GenJet", x) | jets("Jet", y) | index)
    model = unsmear.unfold_train(training, tmp_path / "model", dedicated=True, steps=800).path

    covariance = np.linalg.inv(np.linalg.inv(prior) + np.linalg.inv(noise))
    width = np.sqrt(np.diag(covariance))
    for i, point in enumerate(np.array([[4.0, -0.4], [4.6, 0.3]])):
        data = toys.write(tmp_path / f"{i}.root", jets("Jet", np.tile(point, (20_000, 1))))
        draws = unfolded(data, model)
        sample = np.stack([np.log(draws["pt"]), draws["eta"]])
        expected = covariance @ (
            np.linalg.solve(prior, mean) + np.linalg.solve(noise, point - offset)
        )
        assert np.abs((sample.mean(1) - expected) / width).max() < 0.06
        assert sample.std(1) == pytest.approx(width, rel=0.04)
        assert np.corrcoef(sample)[0, 1] == pytest.approx(covariance[0, 1] / width.prod(), abs=0.03)
        assert np.all(draws["weight"] == 1)  # training had no fakes and no misses


@pytest.mark.parametrize(("diffusion", "tolerance"), [(Angular(), 0.03), (Linear(), 0.02)])
def test_samplers_are_right_given_the_exact_denoiser(diffusion, tolerance):
    mean, width = 0.3, 0.7
    torch.manual_seed(0)

    def exact(state, t):
        one, zero = torch.ones(1, 1), torch.zeros(1, 1)
        (alpha, x_part), (sigma, noise_part) = (
            diffusion.corrupt(a, t, b) for a, b in ((one, zero), (zero, one))
        )
        pull = (state - alpha * mean) / ((alpha * width) ** 2 + sigma**2)
        return x_part * (mean + alpha * width**2 * pull) + noise_part * sigma * pull

    x = diffusion.sample(exact, lambda _: torch.randn(20_000, 1))
    assert (x.mean().item(), x.std().item()) == pytest.approx((mean, width), abs=tolerance)


def test_one_training_sample_unfolds_another_spectrum(tmp_path, toy_model):
    log_pt = np.random.default_rng(5).normal(4.9, 0.2, 30_000)
    events = toys.smeared_events(30_000, seed=5, log_pt=log_pt)
    pt = unfolded(toys.write(tmp_path / "x.root", events), toy_model)["pt"]
    # The exact posterior under the training's own prior would leave this much:
    gain = 0.45**2 / (0.45**2 + 0.15**2)
    centre = 4.5 + gain * (np.log(toys.flat(events["Jet_pt"]) / 0.8) - 4.5)
    fixed = np.exp(np.random.default_rng(6).normal(centre, 0.15 * gain**0.5))
    truth = np.exp(log_pt)
    assert wasserstein_distance(pt, truth) < wasserstein_distance(fixed, truth) / 4


def test_negative_weights_train_and_close(tmp_path):
    def sample(name, seed):
        events = toys.smeared_events(40_000, seed)
        pt = toys.flat(events["GenJet_pt"])
        negative = np.random.default_rng(seed + 9).random(len(pt)) < 0.45 / (1 + (pt / 100) ** 3)
        weight = np.where(negative, -1.0, 1.0)
        return toys.write(tmp_path / name, events | {"genWeight": weight}), pt, weight

    (training, _, _), (data, truth, weight) = sample("a.root", 1), sample("b.root", 2)
    assert 0.22 < np.mean(weight < 0) < 0.28
    model = unsmear.unfold_train(training, tmp_path / "model", dedicated=True, steps=400).path
    edges = [0, 60, 80, 100, 130, 170, 1000]
    found, true = (
        np.histogram(pt, edges, weights=weight)[0] for pt in (unfolded(data, model)["pt"], truth)
    )
    assert np.all(np.abs(found - true) < 3.5 * np.sqrt(np.histogram(truth, edges)[0]))


def test_the_paper_recipe_stores_its_seven_components(tmp_path):
    path = toys.write(tmp_path / "x.root", toys.smeared_events(400, seed=1))
    model = unsmear.unfold_train(path, tmp_path / "model", recipe="paper", steps=10).path
    data = toys.write(tmp_path / "data.root", toys.smeared_events(30, seed=2))
    done = unsmear.unfold_apply(data, model=model)
    jets = {
        k: toys.flat(v).astype(float) for k, v in toys.read(done.friends[0], "Unfolded").items()
    }
    squared = jets["UnfoldedJet_energy"] ** 2 - sum(jets[f"UnfoldedJet_p{a}"] ** 2 for a in "xyz")
    assert jets["UnfoldedJet_mass"] == pytest.approx(np.sqrt(np.maximum(squared, 0)), rel=1e-3)
    assert done.counts["with a negative squared mass, stored as 0"] == np.sum(squared < 0) > 0
    sizes = [v.numel() for k, v in read_model(model).tensors.items() if k.startswith("network.")]
    assert sum(sizes) == pytest.approx(1e6, rel=0.2)  # as the paper says
