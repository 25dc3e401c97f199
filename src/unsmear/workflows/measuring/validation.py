"""Testing an unfolder on simulated events in memory."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from unsmear.physics.observables import USUAL, Region
from unsmear.physics.ragged import Array, Ragged
from unsmear.results import verdicts
from unsmear.results.measurement import Measurement
from unsmear.results.tally import DATA, Binning, Tally, Variation, Varied, tally
from unsmear.results.verdicts import Verdict
from unsmear.unfold import bootstrap
from unsmear.unfold.context import Context
from unsmear.unfold.data import Simulated
from unsmear.unfold.model import Unfolder
from unsmear.unfold.sampler import Sampler

MAX_JETS = 40_000
TESTS = ("Closure", "Stress test", "Bottom line", "Calibration")
_MIN_JETS = 1000
_REPLICAS = 24
_BINS = 6


def validate(
    model: Unfolder, sample: Simulated, region: Region = USUAL, workers: int | None = None
) -> list[Verdict]:
    """A verdict for each of `TESTS`, from at most `MAX_JETS` of the sample."""
    if not model.recipe.whole_events:
        return [Verdict.skipped(test, "This recipe samples too slowly.") for test in TESTS]
    if np.sum(region.contains(sample.truth)) < _MIN_JETS:
        return [Verdict.skipped(test) for test in TESTS]
    sample = sample.thinned(MAX_JETS, np.random.default_rng(0))
    binnings = {name: _binning(name, sample.truth, region) for name in ("pt", "mass")}
    data, context = sample.observed, Context.of(sample.observed)
    draws = [Sampler(model, context, seed, workers)(data, workers) for seed in range(4)]
    plain = _tallies(sample, binnings, region, draws[0], [])

    tilted = replace(sample, observed=replace(data, weight=data.weight * _tilt(sample.truth)))
    stressed = _tallies(tilted, binnings, region, *_with_replicas(model, tilted, workers))

    def closure(test: str, tallies: Mapping[str, Tally]) -> Verdict:
        found = {k: Measurement.of(t, binnings[k], [], True) for k, t in tallies.items()}
        return verdicts.closure(test, found)

    matched, truth = sample.matched, sample.partners()
    ranks = {
        label: np.sum([np.heaviside(truth[name] - d[name], 0.5) for d in draws], axis=0)[matched]
        for name, label in (("pt", "pT"), ("mass", "mass"))
    }
    return [
        closure("Closure", plain),
        closure("Stress test", stressed),
        _bottom_line(sample, tilted, plain["pt"], stressed["pt"]),
        verdicts.calibration(ranks, data.weight[data.jets.event][matched]),
    ]


def _binning(name: str, truth: Ragged, region: Region) -> Binning:
    """Bins that hold about equal numbers of truth jets."""
    observable = region.observables[name]
    values = observable.values(truth.where(region.contains(truth)))
    edges = np.unique(np.quantile(values, np.linspace(0, 1, _BINS + 1)))
    return Binning.between(observable, edges)


def _tilt(truth: Ragged) -> Array:
    """Event weights that favour a harder and heavier leading truth jet."""
    jets, log = truth.leading(), np.zeros(len(truth))
    for power, values in ((0.6, jets.pt), (0.5, jets.mass / jets.pt + 0.03)):
        log[jets.event] += power * np.clip(np.log(values / np.median(values)), -2, 2)
    return np.exp(log) / np.exp(log).mean()


def _with_replicas(
    model: Unfolder, sample: Simulated, workers: int | None
) -> tuple[Ragged, list[Varied]]:
    data, context = sample.observed, Context.of(sample.observed)
    keys, replicas = bootstrap.event_keys(data), []
    for r, sums in enumerate(bootstrap.replica_sums(data, _REPLICAS * model.varies_priors)):
        sampler = Sampler(model, bootstrap.replica_context(context.excerpt, sums, r), 0, workers)
        count = bootstrap.counts(keys, r)
        drawn = sampler(data.take(count.nonzero()[0]), workers)
        replicas.append(Varied(drawn.spread(data.jets, count[data.jets.event] > 0), count))
    return Sampler(model, context, 0, workers)(data, workers), replicas


def _tallies(
    sample: Simulated,
    binnings: Mapping[str, Binning],
    region: Region,
    unfolded: Ragged,
    replicas: list[Varied],
) -> dict[str, Tally]:
    ones = np.ones(len(sample))
    jets = {"unfolded": unfolded, "truth": sample.truth}
    levels = {name: Varied(level, ones).inside(region) for name, level in jets.items()}
    varied = [
        (Variation(str(r), DATA, ""), replica.inside(region), levels["unfolded"])
        for r, replica in enumerate(replicas)
    ]
    return {k: tally(b, sample.observed.weight, levels, varied) for k, b in binnings.items()}


def _bottom_line(sample: Simulated, tilted: Simulated, plain: Tally, stressed: Tally) -> Verdict:
    """In jet pT. The detector's chi-square takes all its jets, as the unfolding does."""
    jets, n = sample.observed.jets, len(plain.totals) // 3
    edges = np.unique(np.quantile(jets.pt, np.linspace(0, 1, 4 * _BINS + 1)))
    binning = Binning.between(USUAL.observables["pt"], edges)
    everything = {"unfolded": Varied(jets, np.ones(len(sample)))}
    before, after = (tally(binning, s.observed.weight, everything) for s in (sample, tilted))
    detector = verdicts.chi2(after.totals - before.totals, after.products[0])
    difference = stressed.totals[:n] - plain.totals[:n]
    unfolded = verdicts.chi2(difference, stressed.statistics(np.eye(n, 3 * n))[0])
    return verdicts.bottom_line(unfolded, detector, n)
