"""Many priors from few samples: random reweightings and rearrangements of simulated events.

Weights depend on truth alone, so every prior has the same detector response.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy.ndimage import gaussian_filter1d

from unsmear.learn.weights import effective_count, local_mean, positive
from unsmear.physics.kinematics import transverse_sum
from unsmear.physics.ragged import Array
from unsmear.unfold.coordinates import mass_shape
from unsmear.unfold.data import Simulated
from unsmear.unfold.sums import LOG_PT

_KEPT_STATISTICS = 0.15  # a reweighting is softened until it keeps this share of effective events


class Reweighter:
    """Draws event weights that turn one sample into another plausible truth."""

    def __init__(self, sample: Simulated) -> None:
        self._sample, self._truth = sample, sample.truth
        self._row = LOG_PT.nearest(np.log(self._truth.pt))
        self._leading = np.zeros(len(sample), np.intp)
        np.maximum.at(self._leading, self._truth.event, self._row)

    @cached_property
    def positive(self) -> Array:
        """Non-negative weights that keep the spectrum of the leading truth jet."""
        return positive(self._sample.observed.weight, self._leading)

    @cached_property
    def unbiasing(self) -> Array:
        """Factors that give the rare, light events of a biased sample their share by number."""
        return 1 / np.maximum(
            local_mean(self.positive, self._leading), 1e-12 * self.positive.mean()
        )

    @cached_property
    def _event_traits(self) -> Array:
        truth = self._truth
        ht = truth.sum(truth.pt)
        balance = np.log(np.abs(transverse_sum(truth)) / (ht + 10) + 0.03)
        central = truth.sum(truth.pt * np.abs(truth.eta)) / (ht + 10)
        traits = np.stack([self._leading, np.log(ht + 10), truth.counts, balance, central])
        return (traits - traits.mean(1, keepdims=True)) / (traits.std(1, keepdims=True) + 1e-9)

    @cached_property
    def _mass_rank(self) -> Array:
        """Each truth jet's mass shape, standardised among jets of its pT."""
        shape = mass_shape(self._truth)
        sums = (np.bincount(self._row, w, LOG_PT.size) * 1.0 for w in (None, shape, shape**2))
        count, first, second = (gaussian_filter1d(s, 6)[self._row] for s in sums)
        spread = np.sqrt(np.maximum(second / count - (first / count) ** 2, 1e-4))
        return np.clip((shape - first / count) / spread, -3, 3).astype(np.float32)

    def draw(self, rng: np.random.Generator) -> Array:
        """A factor for each event's weight."""
        base = self.unbiasing ** rng.choice([0, rng.random(), 1], p=[0.2, 0.4, 0.4])
        strengths = rng.normal(0, [0.8, 0.4, 0.4, 0.8, 0.3]) * (rng.random(5) < 0.5)
        log = strengths @ np.clip(self._event_traits, -4, 4)
        if rng.random() < 0.6:
            log += _curve(rng, rng.uniform(0.15, 1.0), 1.0)[self._leading]
        per_jet = _curve(rng, rng.uniform(0.1, 0.8), rng.uniform(0, 0.4))[self._row]
        if rng.random() < 0.7:
            rank = self._mass_rank
            per_jet += _curve(rng, 1.5, 0.35)[self._row] * rank
            per_jet += rng.normal(0, 0.25) * np.cos(rng.uniform(1, 3) * rank + rng.uniform(0, 7))
        log += self._truth.sum(per_jet - per_jet.mean())
        log *= np.clip(rng.uniform(-0.2, 1.3), 0, 1)  # real data are mostly near some sample
        start = self.positive * base
        while effective_count(start * np.exp(log - log.max())) < _KEPT_STATISTICS * effective_count(
            start
        ):
            log *= 0.7
        factor = base * np.exp(log - log.max())
        return factor * self._bump(self.positive * factor, rng) if rng.random() < 0.35 else factor

    def _bump(self, weight: Array, rng: np.random.Generator) -> Array:
        """Factors that add a Gaussian excess in log pT to the weighted spectrum."""
        spectrum = np.bincount(self._row, weight[self._truth.event], LOG_PT.size)
        smooth = gaussian_filter1d(spectrum, 2) + 1e-9 * spectrum.max()
        centre = LOG_PT.points[rng.choice(self._row)]
        peak = np.exp(-(((LOG_PT.points - centre) / rng.uniform(0.06, 0.3)) ** 2) / 2)
        height = rng.exponential(1.0) * smooth[np.argmax(peak)]
        return 1 + self._truth.sum(np.minimum(height * peak / smooth, 20)[self._row])


def _curve(rng: np.random.Generator, length: float, size: float) -> Array:
    """A random smooth function on the log pT grid, with that correlation length and RMS."""
    frequency, phase = rng.normal(0, 1 / length, (6, 1)), rng.uniform(0, 2 * np.pi, (6, 1))
    return (size / np.sqrt(3) * np.cos(frequency * LOG_PT.points + phase).sum(0)).astype(np.float32)


def rearranged(sample: Simulated, rng: np.random.Generator) -> Simulated:
    """The sample as if other particles recoiled against its jets.

    In some share of the events a hard jet turns into a lepton, an invisible particle or one of
    each, and in some the MET gains a random vector. A model trained on dijets alone thereby learns
    to believe in balance only when the data set shows it.
    """
    data, truth, n = sample.observed, sample.truth, len(sample)
    share, extra = (
        rng.choice([0, 1, rng.random()], p=p) for p in ([0.3, 0.4, 0.3], [0.7, 0.1, 0.2])
    )
    score = truth.pt * rng.exponential(size=truth.size) ** 0.5
    best = np.zeros(n)
    np.maximum.at(best, truth.event, score)
    gone = (score == best[truth.event]) & (rng.random(n) < share)[truth.event]
    lost = np.zeros(data.jets.size, bool)
    lost[sample.matched] = gone[sample.partner]
    visible = (np.zeros(n), np.ones(n), rng.random(n), rng.random(n) < 0.5)[rng.integers(4)]
    met = data.met + transverse_sum(data.jets.where(lost))
    met -= visible * transverse_sum(truth.where(gone))
    kick = rng.uniform(10, 100) * (rng.normal(size=n) + 1j * rng.normal(size=n))
    met += kick * (rng.random(n) < extra)
    # The lost truth jet stays as a miss, so that partner indices hold.
    return Simulated(replace(data, jets=data.jets.where(~lost), met=met), truth)


def balanced(sample: Simulated, rng: np.random.Generator) -> Simulated:
    """The sample as if nothing invisible escaped, so that its MET is all mismeasurement."""
    data, n = sample.observed, len(sample)
    blur = rng.uniform(0.3, 1.5) * np.sqrt(50 + sample.truth.sum(sample.truth.pt) * rng.random())
    noise = blur * (rng.normal(size=n) + 1j * rng.normal(size=n))
    met = transverse_sum(sample.partners()) - transverse_sum(data.jets) + noise
    return replace(sample, observed=replace(data, met=np.where(np.isnan(data.met), np.nan, met)))
