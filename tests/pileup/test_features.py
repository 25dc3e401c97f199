"""The grid's sums and neighbours against a comparison of all pairs."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from unsmear.physics.ragged import Ragged
from unsmear.pileup.data import Crossings
from unsmear.pileup.features import SHOWER, UNDERLYING, Graph


def event(seed, n):
    """Crowded around the seam in phi, and reaching beyond the grid in eta."""
    rng = np.random.default_rng(seed)
    columns = {
        "pt": rng.exponential(2, n) + 0.01,
        "eta": rng.normal(rng.choice([0, -5.9, 6.5]), 0.6, n),
        "phi": np.angle(-np.exp(1j * rng.normal(0, 0.6, n))),
    }
    columns = {name: values.astype(np.float32) for name, values in columns.items()}
    ids = {"vertex": rng.choice([-1, -1, 0, 3], n), "pdgId": rng.choice([0, 22, 130], n)}
    return Crossings(Ragged.from_counts([n], **columns, **ids), np.array([50]), np.ones(1))


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.integers(0, 10**6), st.integers(0, 400))
def test_cones_and_neighbours_are_those_of_all_pairs(seed, n):
    data = event(seed, n)
    graph = Graph.of(Crossings.concatenate([data, event(seed + 1, 50)]))
    particles, vertex = data.particles, data.particles["vertex"]
    pt, eta, phi = (particles[name].astype(float) for name in ("pt", "eta", "phi"))
    for row, i in enumerate(np.flatnonzero(vertex < 0)):
        distance = np.hypot(eta - eta[i], np.angle(np.exp(1j * (phi - phi[i]))))
        distance[i] = 9
        kinds = [vertex == 0, (vertex < 0) & (pt > 1.5), (vertex > 0) & (pt > 1.5)]
        radii = [(0.025, 0.05, 0.1, 0.2, 0.4)] * 2 + [(0.05, 0.2, 0.4)]
        sums = [pt @ (k & (distance < r)) for k, rs in zip(kinds, radii, strict=True) for r in rs]
        wide = kinds[0] & (distance < 0.8)
        found = np.expm1(graph.features[row])
        assert found[2:15] == pytest.approx(sums, rel=1e-4)
        assert found[19:21] == pytest.approx([pt @ wide, wide.sum()], rel=1e-4)
        assert found[UNDERLYING] == pytest.approx(np.sum(kinds[0] & (pt < 2)), rel=1e-4)
        assert graph.features[row, SHOWER] == {0: 0, 22: 1, 130: -1}[particles["pdgId"][i]]

        assert (row in graph.busy) == (sums[4] > 3 or pt[i] > 2.5)
        for edges in graph.edges[graph.busy == row]:
            near = np.flatnonzero(np.any(kinds, axis=0) & (distance < 0.4))
            score = (pt * np.where(vertex == 0, 4, 1) / (distance**2 + 1e-4))[near]
            strongest = pt[near[np.argsort(-score)[:10]]]
            expected = np.pad(strongest, (0, 10 - len(strongest)))
            assert np.expm1(edges[:, 3]) == pytest.approx(expected, rel=1e-4)


def test_the_photons_of_a_pion_stand_out():
    angle = 0.135 / np.sqrt(3 * 6)
    columns = {"pt": [3, 6, 6, 6], "eta": [0, angle, -2 * angle, 0], "phi": [0, 0, 0, angle]}
    columns |= {"vertex": [-1] * 4, "pdgId": [22, 22, 22, 130]}
    particles = Ragged.from_counts([4], **{name: np.array(v) for name, v in columns.items()})
    graph = Graph.of(Crossings(particles, np.array([1]), np.ones(1)))
    hadron, other, partner = np.sort(graph.edges[graph.busy == 0][0, :3, 7])
    assert hadron == 0 < other < 0.1 * partner
