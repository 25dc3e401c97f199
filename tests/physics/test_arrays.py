import awkward as ak
import numpy as np
import pytest
import vector
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from unsmear.physics.clustering import cluster
from unsmear.physics.hashing import checksum, keyed_normal
from unsmear.physics.matching import match
from unsmear.physics.ragged import Ragged

lists = st.lists(st.lists(st.integers(0, 99), max_size=4), min_size=1, max_size=8)


def ragged(rows):
    return Ragged.from_counts([len(r) for r in rows], x=np.array([x for r in rows for x in r]))


def rows_of(objects):
    return ak.unflatten(objects["x"], objects.counts).tolist()


def one_event(**columns):
    arrays = {name: np.array(values, float) for name, values in columns.items()}
    return Ragged.from_counts([len(arrays["eta"])], **arrays)


@given(lists, st.data())
def test_ragged_operations_agree_with_python_lists(rows, data):
    objects = ragged(rows)
    picks = data.draw(st.lists(st.integers(0, len(rows) - 1), max_size=10))
    assert rows_of(objects.take(np.array(picks, int))) == [rows[i] for i in picks]
    assert rows_of(objects.where(objects["x"] > 40)) == [[x for x in r if x > 40] for r in rows]
    assert rows_of(objects.merge(objects)) == [r + r for r in rows]
    assert objects.sum(objects["x"]).tolist() == [sum(r) for r in rows]
    assert np.concatenate(objects.batches(3)).tolist() == list(range(len(rows)))


def test_matching_is_one_to_one_closest_first_and_periodic():
    jets = one_event(eta=[0.10, 0.02, 2.0, -1.0], phi=[0, 0, 3.1, 0])
    truth = one_event(eta=[2.0, 0.0], phi=[-3.1, 0])
    assert match(jets, truth, 0.2).tolist() == [-1, 1, 0, -1]


def test_clustering_sums_four_vectors_within_the_radius():
    columns = {"pt": [50, 20, 30], "eta": [0, 0.1, 2], "phi": [3.1, -3.1, 0], "mass": [1, 0, 0]}
    a, b, _ = (
        vector.obj(**dict(zip(columns, v, strict=True)))
        for v in zip(*columns.values(), strict=True)
    )
    jets = cluster(one_event(**columns), 0.4, 10)
    assert jets.pt == pytest.approx([(a + b).pt, 30])
    assert jets.mass[0] == pytest.approx((a + b).mass)


def test_keyed_noise_is_normal_and_independent():
    keys = np.arange(50_000, dtype=np.uint64)
    noise = np.hstack([keyed_normal(keys, 0, 3), keyed_normal(keys, 1, 3)])
    assert stats.kstest(noise.ravel(), "norm").pvalue > 0.01
    assert np.abs(np.corrcoef(np.hstack([noise[1:], noise[:-1]]).T) - np.eye(12)).max() < 0.02


def test_checksum_is_splitmix64_so_that_stored_friends_stay_valid():
    def mix(state, value):
        z = ((state ^ value) + 0x9E3779B97F4A7C15) % 2**64
        z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        z = (z ^ z >> 27) * 0x94D049BB133111EB % 2**64
        return z ^ z >> 31

    expected = mix(mix(mix(mix(0, 1), 7), 1), 0x3FC00000)  # the bits of 1.5 in single precision
    assert checksum(1, [np.array([7]), np.array([1.5])]).tolist() == [expected]
