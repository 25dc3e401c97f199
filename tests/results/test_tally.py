import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from unsmear.physics.observables import OBSERVABLES
from unsmear.physics.ragged import Ragged
from unsmear.results.measurement import Measurement
from unsmear.results.tally import DATA, Binning, Variation, Varied, tally
from unsmear.unfold.bootstrap import counts

BINNING = Binning.between(OBSERVABLES["pt"], np.array([30, 50, 70, 100.0, 200]))


def jets(rng, n):
    per_event = rng.poisson(3, n)
    return Ragged.from_counts(per_event, pt=rng.uniform(20, 90, per_event.sum()))


@given(st.integers(0, 1000))
def test_chunks_add_up_to_the_covariance_of_whole_events(seed):
    rng = np.random.default_rng(seed)
    whole, weight, cut = jets(rng, 50), rng.normal(1, 1, 50), rng.integers(51)
    first, second = (
        tally(BINNING, weight[part], {"unfolded": Varied(whole.take(part), np.ones(len(part)))})
        for part in np.split(np.arange(50), [cut])
    )
    events = np.split(whole.pt, whole.offsets[1:-1])
    rows = np.array([np.histogram(pt, BINNING.edges)[0] for pt in events]) * weight[:, None]
    found = Measurement.of(first + second, BINNING, [], has_truth=False)
    assert found.values == pytest.approx(rows.sum(0))
    assert found.covariance == pytest.approx(rows.T @ rows)


def test_replicas_see_an_estimator_that_magnifies_fluctuations():
    """Weights that grow with the count of the first bin double its error, and no other bin's."""
    whole, keys = jets(np.random.default_rng(0), 4000), np.arange(4000, dtype=np.uint64)
    nominal, first = Varied(whole, np.ones(4000)), (whole.pt >= 30) & (whole.pt < 50)
    varied = []
    for r in range(200):
        count = counts(keys, r)
        weight = np.where(first, count[whole.event][first].mean(), 1)
        varied.append(
            (Variation(str(r), DATA, ""), Varied(whole.replace(weight=weight), count), nominal)
        )
    plain, full = (
        Measurement.of(tally(BINNING, np.ones(4000), {"unfolded": nominal}, v), BINNING, [], False)
        for v in ([], varied)
    )
    assert full.errors[:3] / plain.errors[:3] == pytest.approx([2, 1, 1], rel=0.1)
    assert full.errors[3] == 0  # an empty bin


def test_bootstrap_counts_are_poisson_and_independent():
    a, b = (counts(np.arange(200_000, dtype=np.uint64), r) for r in (0, 1))
    assert np.bincount(a)[:4] / len(a) == pytest.approx(
        np.exp(-1) / np.array([1, 1, 2, 6]), rel=0.03
    )
    assert abs(np.corrcoef(a, b)[0, 1]) < 0.01
