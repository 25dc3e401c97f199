import hist
import numpy as np
import pytest
from scipy import stats

from unsmear.physics.ragged import Ragged
from unsmear.results.comparison import Spectra
from unsmear.results.distances import chi2_per_dof, ratio_deviation, wasserstein
from unsmear.unfold.binned import iterative_bayes


def spectra(pt, weight):
    zeros, filled = np.zeros(len(pt)), Spectra()
    filled.fill(
        Ragged.from_counts(np.ones(len(pt), int), pt=pt, eta=zeros, phi=zeros, mass=pt / 9), weight
    )
    return filled


def test_the_binned_wasserstein_distance_agrees_with_scipy():
    rng = np.random.default_rng(0)
    a, b, (u, v) = (
        30 + rng.exponential(50, 5000),
        30 + rng.exponential(52, 5000),
        rng.random((2, 5000)),
    )
    for name, scale in (("pt", 1), ("mass", 9), ("recoil", 1)):
        expected = stats.wasserstein_distance(a / scale, b / scale, u, v)
        assert wasserstein(spectra(a, u)[name], spectra(b, v)[name]) == pytest.approx(
            expected, rel=2e-3
        )


def test_chi2_and_ratio_deviation_by_hand():
    a, truth = (
        hist.new.Regular(3, 0, 3).Weight().fill(np.repeat([0, 1], n)) for n in ([12, 3], [8, 6])
    )
    assert chi2_per_dof(a, truth) == pytest.approx((16 / 20 + 9 / 9) / 2)
    assert ratio_deviation(a, truth) == pytest.approx(0.5 + 0.5)


def test_iterative_bayes_converges_to_the_inverse_with_fakes_and_misses():
    counts = np.array([[60.0, 20, 20], [20, 70, 10], [20, 10, 0]])  # fakes right, misses below
    truth = np.array([300.0, 100])
    observed = counts[:2, :2] / 100 @ truth / [0.8, 0.9]
    assert iterative_bayes(observed, counts, iterations=300) == pytest.approx(truth)
    assert iterative_bayes(counts[:2].sum(1), counts) == pytest.approx([100, 100])
