"""Histograms of truth, detector and corrected jets, filled chunk by chunk."""

from dataclasses import dataclass, field
from typing import Any

import hist
import numpy as np
from hist import Hist

from unsmear.physics.matching import flat_index
from unsmear.physics.observables import N_BINS, OBSERVABLES, is_fiducial
from unsmear.physics.ragged import KINEMATICS, Array, Ragged
from unsmear.results.distances import chi2_per_dof, quantiles, ratio_deviation, wasserstein

FINE = 100  # each bin is filled as this many, which makes distances all but unbinned
RESPONSES = ("pt", "mass")
HARD_PT = 100.0  # PUMML's selection: the two leading truth jets, above this pT


class Spectra(dict[str, Hist]):
    """One finely binned histogram for each observable."""

    def __init__(self) -> None:
        for name, observable in OBSERVABLES.items():
            axis = hist.axis.Variable(observable.edges(N_BINS * FINE), flow=False)
            self[name] = Hist(axis, storage=hist.storage.Weight())

    def fill(self, jets: Ragged, event_weight: Array) -> None:
        """The fiducial jets. A `weight` column counts for jets, and has no meaning for events."""
        jets = jets.where(is_fiducial(jets))
        jet_weight = event_weight[jets.event] * jets.columns.get("weight", 1)
        for name, observable in OBSERVABLES.items():
            edges = self[name].axes[0].edges
            values = np.clip(observable.values(jets).astype(float), edges[0], edges[-1] - 1e-6)
            self[name].fill(values, weight=event_weight if observable.per_event else jet_weight)


def _response_histograms() -> dict[str, Hist]:
    axis = hist.axis.Regular(40_000, 0, 20, flow=False)
    return {name: Hist(axis, storage=hist.storage.Weight()) for name in RESPONSES}


@dataclass
class Level:
    """One view of the jets: the detector's, or a method's."""

    kind: str  # detector, unfolded, or the pileup method
    spectra: Spectra = field(default_factory=Spectra)
    matched: Spectra = field(default_factory=Spectra)
    partners: Spectra = field(default_factory=Spectra)  # the truth jets of the matched ones
    response: dict[str, Hist] = field(default_factory=_response_histograms)
    hard_response: dict[str, Hist] = field(default_factory=_response_histograms)

    def fill_matched(self, jets: Ragged, truth: Ragged, partner: Array, weight: Array) -> None:
        """`partner` is each jet's index into its event's `truth`, or -1."""
        index = flat_index(jets, truth, partner)
        jets, index = jets.only(*KINEMATICS).where(index >= 0), index[index >= 0]
        true = Ragged(jets.offsets, {name: truth[name][index] for name in KINEMATICS})
        self.matched.fill(jets, weight)
        self.partners.fill(true, weight)
        rank = np.empty(truth.size, int)
        rank[np.lexsort((-truth.pt, truth.event))] = truth.position
        hard = (true.pt > HARD_PT) & (rank[index] < 2)
        for histograms, chosen in ((self.response, True), (self.hard_response, hard)):
            for name, histogram in histograms.items():
                keep = is_fiducial(true) & chosen & (true[name] > 0)
                ratio = np.clip(jets[name][keep] / true[name][keep], 0, 19.999)
                histogram.fill(ratio, weight=weight[jets.event[keep]])


@dataclass
class Comparison:
    """All levels of one sample. `truth` is None for collision data."""

    truth: Spectra | None
    levels: dict[str, Level] = field(default_factory=dict)
    binned: dict[str, Array] = field(default_factory=dict)  # iterative Bayes, in N_BINS bins

    def shown(self, name: str, values: Hist | Array) -> Hist:
        """In the bins of the plots: up to 99.9% of the jets, and wider where there are few."""
        reference = (self.truth or next(iter(self.levels.values())).spectra)[name]
        if isinstance(values, Hist):
            coarse: Any = values[:: hist.rebin(FINE)]
        else:
            coarse = Hist(hist.axis.Variable(OBSERVABLES[name].edges(), flow=False))
            coarse.view()[:] = values
        last = np.searchsorted(OBSERVABLES[name].edges(), quantiles(reference, [0.999])[0])
        effective = reference.values().sum() ** 2 / (reference.view()["variance"].sum() or 1)
        merge = 3 if name in ("eta", "phi") else 2 if effective < 20_000 else 1
        stop = min(N_BINS, merge * max(4, -(-int(last) // merge)))
        return coarse[0 : stop : hist.rebin(merge)]

    def metrics(self) -> dict[str, Any]:
        """For each level: counts and, with truth, distances to it and responses."""
        metrics: dict[str, Any] = {}
        for tag, level in self.levels.items():
            metrics[tag] = {"fiducial_jets": float(level.spectra["pt"].values().sum())}
            if self.truth:
                metrics[tag] |= {
                    "all": self._distances(level.spectra, self.truth),
                    "matched": self._distances(level.matched, level.partners),
                    "response": _summaries(level.response),
                    "hard_response": _summaries(level.hard_response),
                }
        return metrics

    def _distances(self, spectra: Spectra, truth: Spectra) -> dict[str, dict[str, float]]:
        distances = {}
        for name in OBSERVABLES:
            shown = self.shown(name, spectra[name]), self.shown(name, truth[name])
            distances[name] = {
                "wasserstein": wasserstein(spectra[name], truth[name]),
                "chi2_per_dof": chi2_per_dof(*shown),
                "ratio_deviation": ratio_deviation(*shown),
            }
        return distances


def _summaries(responses: dict[str, Hist]) -> dict[str, dict[str, float]]:
    """Bias is the median minus 1, and resolution the interquartile range over the median."""
    summaries = {}
    for name, histogram in responses.items():
        low, median, high = quantiles(histogram, [0.25, 0.5, 0.75])
        summaries[name] = {"bias": median - 1, "resolution": (high - low) / median}
    return summaries
