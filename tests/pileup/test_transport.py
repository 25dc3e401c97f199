import numpy as np
import ot
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from unsmear.pileup.transport import padded_distance, random_directions, sliced_distance


@given(st.integers(0, 1000), st.integers(1, 60), st.integers(1, 60), st.integers(1, 5))
def test_the_sliced_distance_agrees_with_pot(seed, n, m, dimensions):
    rng = np.random.default_rng(seed)
    x, y = rng.normal(size=(n, dimensions)), rng.normal(0.5, 2, (m, dimensions))
    a, b = rng.dirichlet(np.ones(n)), rng.dirichlet(np.ones(m))
    torch.manual_seed(seed)
    directions = random_directions(dimensions, 20).double()
    ours = sliced_distance(torch.tensor(np.vstack([x, y])), torch.tensor(np.r_[a, -b]), directions)
    theirs = ot.sliced_wasserstein_distance(x, y, a, b, p=1, projections=directions.numpy())
    assert ours.item() == pytest.approx(theirs)


def test_excess_mass_costs_something():
    points = torch.tensor([[0.0], [1.0], [0.0], [1.0]])
    masses = torch.tensor([[1.0, 1, -1, -1], [2, 2, -1, -1]])
    assert sliced_distance(points, masses, torch.ones(1, 1)).tolist() == [0, 1]


@given(st.integers(0, 1000))
def test_the_padded_distance_is_pots_with_the_padding_written_out(seed):
    rng = np.random.default_rng(seed)
    a, b, count = rng.normal(size=(7, 3)), rng.normal(size=(5, 3)), rng.integers(1, 4, 7)
    directions = rng.normal(size=(3, 4))
    directions /= np.linalg.norm(directions, axis=0)
    many = np.repeat(a, count, axis=0)
    padded = np.vstack([b, np.zeros((len(many) - len(b), 3))])
    expected = len(many) * ot.sliced_wasserstein_distance(many, padded, projections=directions) ** 2
    found = padded_distance(*map(torch.tensor, (a, 1.0 * count, b, directions)))
    assert found.item() == pytest.approx(expected)
