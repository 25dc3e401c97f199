"""Training a weighter on a noisy and a clean sample."""

from collections.abc import Iterator

import numpy as np
from scipy.stats import ks_2samp

from unsmear.errors import UnsmearError
from unsmear.learn.loop import UNMONITORED, Fit, Monitor, fit, seeded
from unsmear.learn.weights import effective_count, positive
from unsmear.physics.ragged import Array
from unsmear.pileup.data import Crossings
from unsmear.pileup.features import SHOWER, WIDE, Graph
from unsmear.pileup.losses import Batch
from unsmear.pileup.network import Weighter
from unsmear.pileup.recipes import Recipe

MIN_EVENTS = 20
_BLIND = 0.15  # share of the batches without `pdgId`, so that the model also serves files with none


def check_samples(noisy: Crossings, clean: Crossings, matched: bool = False) -> None:
    """Raise unless the clean sample has less pileup and, by its tracks, the same hard process."""
    if clean.vertices.mean() - 1 > (noisy.vertices.mean() - 1) / 2 or noisy.vertices.max() <= 1:
        raise UnsmearError(
            f"The noisy sample has {noisy.vertices.mean():.1f} vertices an event and the clean one "
            f"{clean.vertices.mean():.1f}. The clean one needs under half the pileup: "
            "are they swapped?"
        )
    if matched and not np.corrcoef(_hardness(noisy), _hardness(clean))[0, 1] > 0.8:
        raise UnsmearError(
            "This recipe needs the same hard events in both samples, in the same order, and their "
            "leading-vertex tracks differ. Generate both with one --seed, one without pileup."
        )
    a, b = _typical_hardness(noisy), _typical_hardness(clean)
    test = ks_2samp(a, b, method="asymp")
    if test.pvalue < 1e-4 and test.statistic > 0.1:
        raise UnsmearError(
            "The noisy and clean samples hold different hard processes: the median pT sum of their "
            f"hard leading-vertex tracks is {np.median(a):.0f} and {np.median(b):.0f} GeV. "
            "Select both with the same trigger and cuts."
        )


def _hardness(data: Crossings) -> Array:
    particles = data.particles
    return particles.sum(particles.pt * ((particles["vertex"] == 0) & (particles.pt > 2)))


def _chances(data: Crossings) -> Array:
    """How often to draw each event, so that the loss needs no event weights."""
    weight = positive(data.weight, (10 * np.log1p(_hardness(data))).astype(int))
    if not weight.sum() > 0:
        raise UnsmearError("The event weights of a sample do not add up to a positive number.")
    return weight / weight.sum()


def _typical_hardness(data: Crossings) -> Array:
    """As many quantiles of the weighted distribution as it has effective events."""
    hardness, chances = _hardness(data), _chances(data)
    n = round(effective_count(chances))
    return np.quantile(hardness, (np.arange(n) + 0.5) / n, weights=chances, method="inverted_cdf")


def train(
    noisy: Crossings,
    clean: Crossings,
    model: Weighter,
    recipe: Recipe,
    steps: int,
    seed: int,
    monitor: Monitor = UNMONITORED,
) -> Fit:
    """Train `model` in place. The particles of both samples have `count`: see `mixing.thinned`."""
    rng = np.random.default_rng(seed)
    # In a mixed event, codes that only one sample has would give away where a particle is from.
    if not (recipe.sees_all and noisy.identified and clean.identified):
        noisy, clean = noisy.without_ids(), clean.without_ids()
    orders = [rng.permutation(len(sample)) for sample in (noisy, clean)]
    orders[1] = orders[0] if recipe.matched else orders[1]
    held_out, kept = zip(*(np.split(order, [len(order) // 10]) for order in orders), strict=True)

    noisy_chances, clean_chances = _chances(noisy), _chances(clean)

    def batches(noisy_events: Array, clean_events: Array) -> Iterator[Batch]:
        a, b = noisy_chances[noisy_events] + 1e-30, clean_chances[clean_events] + 1e-30
        while True:
            first = rng.choice(noisy_events, recipe.noisy_events, p=a / a.sum())
            second = rng.choice(clean_events, recipe.clean_events, p=b / b.sum())
            second = first if recipe.matched else second
            drawn = noisy.take(first), clean.take(second)
            if rng.random() < _BLIND:
                drawn = drawn[0].without_ids(), drawn[1].without_ids()
            yield Batch(*drawn, int(rng.integers(2**32)))

    # The network holds each input inside the range that it sees here.
    features = Graph.of(noisy.take(kept[0][:300])).features
    features[:1, SHOWER] = 0
    features[:, WIDE:] *= recipe.sees_all
    model.inputs.fit(model.tensor(features))
    checks = batches(*held_out)
    validation = [next(checks) for _ in range(max(2, steps // 150))]
    monitor.skip_used(rng)
    with seeded(seed):
        return fit(model, recipe.loss, batches(*kept), validation, recipe.optimiser, steps, monitor)
