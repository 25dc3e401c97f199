"""Histograms of truth, detector and corrected jets, filled chunk by chunk."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import hist
import numpy as np
from hist import Hist

from unsmear.physics.matching import flat_index
from unsmear.physics.observables import N_BINS, USUAL, Region
from unsmear.physics.ragged import KINEMATICS, Array, Ragged
from unsmear.results.distances import chi2_per_dof, quantiles, ratio_deviation, wasserstein

FINE = 100  # each bin is filled as this many, which makes distances all but unbinned
RESPONSES = ("pt", "mass")
HARD_PT = 100.0  # PUMML's selection: the two leading truth jets, above this pT


class Spectra(dict[str, Hist]):
    """One finely binned histogram for each observable."""

    def __init__(self, region: Region = USUAL) -> None:
        self.region = region
        for name, observable in region.observables.items():
            axis = hist.axis.Variable(observable.edges(N_BINS * FINE), flow=False)
            self[name] = Hist(axis, storage=hist.storage.Weight())

    def fill(self, jets: Ragged, event_weight: Array) -> None:
        """The fiducial jets. A `weight` column counts for jets, and has no meaning for events."""
        jets = jets.where(self.region.contains(jets))
        jet_weight = event_weight[jets.event] * jets.columns.get("weight", 1)
        for name, observable in self.region.observables.items():
            low, high = observable.edges(1)
            values = np.clip(observable.values(jets).astype(float), low, high - 1e-6)
            self[name].fill(values, weight=event_weight if observable.per_event else jet_weight)


def pairs(jets: Ragged, truth: Ragged, partner: Array) -> tuple[Ragged, Ragged]:
    """The matched jets and their truth jets. `partner` indexes each event's `truth`, or is -1."""
    index = flat_index(jets, truth, partner)
    jets, index = jets.only(*KINEMATICS).where(index >= 0), index[index >= 0]
    return jets, Ragged(jets.offsets, {name: truth[name][index] for name in truth.columns})


def _response_histograms() -> dict[str, Hist]:
    axis = hist.axis.Regular(40_000, 0, 20, flow=False)
    return {name: Hist(axis, storage=hist.storage.Weight()) for name in RESPONSES}


@dataclass
class Level:
    """One view of the jets: the detector's, or a method's."""

    kind: str  # detector, unfolded, or the pileup method
    spectra: Spectra
    matched: Spectra
    partners: Spectra  # the truth jets of the matched ones
    response: dict[str, Hist] = field(default_factory=_response_histograms)
    hard_response: dict[str, Hist] = field(default_factory=_response_histograms)
    # (detector, truth) in N_BINS bins, and a last row of all jets, wherever the detector saw them
    migrations: dict[str, Array] = field(default_factory=dict)

    def fill_matched(self, jets: Ragged, truth: Ragged, partner: Array, weight: Array) -> None:
        rank = np.empty(truth.size, int)
        rank[np.lexsort((-truth.pt, truth.event))] = truth.position
        jets, true = pairs(jets, truth.only(*KINEMATICS).replace(rank=rank), partner)
        self.matched.fill(jets, weight)
        self.partners.fill(true, weight)
        hard = (true.pt > HARD_PT) & (true["rank"] < 2)
        for histograms, chosen in ((self.response, True), (self.hard_response, hard)):
            for name, histogram in histograms.items():
                keep = self.spectra.region.contains(true) & chosen & (true[name] > 0)
                ratio = np.clip(jets[name][keep] / true[name][keep], 0, 19.999)
                histogram.fill(ratio, weight=weight[jets.event[keep]])

    def fill_migrations(
        self, seen: Ragged, unfolded: Ragged, truth: Ragged | None, partner: Any, weight: Array
    ) -> None:
        """Without truth, the unfolded jets stand for it."""
        region = self.spectra.region
        seen, true = (seen, unfolded) if truth is None else pairs(seen, truth, partner)
        weight = weight[seen.event] * region.contains(true) * true.columns.get("weight", 1)
        for name in RESPONSES:
            observable = region.observables[name]
            values = (observable.values(seen), observable.values(true))
            counts = np.histogram2d(*values, observable.edges(), weights=weight)[0]
            total = np.histogram(values[1], observable.edges(), weights=weight)[0]
            self.migrations[name] = self.migrations.get(name, 0) + np.vstack([counts, total])


@dataclass
class Comparison:
    """All levels of one sample. `truth` is None for collision data."""

    region: Region
    truth: Spectra | None
    levels: dict[str, Level]
    binned: dict[str, Array] = field(default_factory=dict)  # iterative Bayes, in N_BINS bins

    @classmethod
    def empty(cls, region: Region, kinds: Mapping[str, str], has_truth: bool) -> "Comparison":
        levels = {
            tag: Level(kind, Spectra(region), Spectra(region), Spectra(region))
            for tag, kind in kinds.items()
        }
        return cls(region, Spectra(region) if has_truth else None, levels)

    def __add__(self, other: "Comparison") -> "Comparison":
        """Adds in place, as the histograms are large."""
        for mine, theirs in zip(self._tables(), other._tables(), strict=True):
            for name in mine:
                mine[name] += theirs[name]
        return self

    def _tables(self) -> list[dict[str, Any]]:
        parts = [part for level in self.levels.values() for part in vars(level).values()]
        return [part for part in [self.truth, *parts] if isinstance(part, dict)]

    def edges(self, name: str) -> Array:
        """Of the plots: up to 99.9% of the jets, and wider where there are few."""
        return self.region.observables[name].edges()[self._range(name)]

    def _range(self, name: str) -> slice:
        best = max(self.levels.values(), key=lambda level: level.kind == "unfolded")
        reference, edges = (self.truth or best.spectra)[name], self.region.observables[name].edges()
        last = np.searchsorted(edges, quantiles(reference, [0.999])[0])
        effective = reference.values().sum() ** 2 / (reference.view()["variance"].sum() or 1)
        merge = 3 if name in ("eta", "phi") else 2 if effective < 20_000 else 1
        return slice(0, min(N_BINS, merge * max(4, -(-int(last) // merge))) + 1, merge)

    def shown(self, name: str, values: Hist | Array) -> Hist:
        """In the bins of the plots."""
        if isinstance(values, Hist):
            coarse: Any = values[:: hist.rebin(FINE)]
        else:
            coarse = Hist(hist.axis.Variable(self.region.observables[name].edges(), flow=False))
            coarse.view()[:] = values
        chosen = self._range(name)
        return coarse[0 : chosen.stop - 1 : hist.rebin(chosen.step)]

    def migration(self, tag: str, name: str) -> Array:
        """In the bins of the plots: the share of each truth bin's jets in each detector bin."""
        cuts, counts = np.arange(N_BINS + 1)[self._range(name)], self.levels[tag].migrations[name]
        columns = np.add.reduceat(counts[:, : cuts[-1]], cuts[:-1], axis=1)
        total = columns[-1]
        return np.add.reduceat(columns[: cuts[-1]], cuts[:-1]) / np.where(total > 0, total, np.nan)

    def metrics(self) -> dict[str, Any]:
        """For each level: counts and, with truth, distances to it and responses."""
        metrics: dict[str, Any] = {}
        for tag, level in self.levels.items():
            metrics[tag] = {"fiducial_jets": float(level.spectra["pt"].values().sum())}
            if self.truth:
                metrics[tag] |= {
                    "all": self._distances(level.spectra, self.truth),
                    "matched": self._distances(level.matched, level.partners),
                    "response": {k: summary(h) for k, h in level.response.items()},
                    "hard_response": {k: summary(h) for k, h in level.hard_response.items()},
                }
        return metrics

    def _distances(self, spectra: Spectra, truth: Spectra) -> dict[str, dict[str, float]]:
        distances = {}
        for name in self.region.observables:
            shown = self.shown(name, spectra[name]), self.shown(name, truth[name])
            distances[name] = {
                "wasserstein": wasserstein(spectra[name], truth[name]),
                "chi2_per_dof": chi2_per_dof(*shown),
                "ratio_deviation": ratio_deviation(*shown),
            }
        return distances


def summary(response: Hist) -> dict[str, float]:
    """Bias is the median minus 1, and resolution the interquartile range over the median."""
    low, median, high = quantiles(response, [0.25, 0.5, 0.75])
    return {"bias": median - 1, "resolution": (high - low) / median}
