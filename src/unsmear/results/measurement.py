"""An unfolded histogram with its uncertainties."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import hist
import numpy as np
from hist import Hist

from unsmear.physics.observables import USUAL, Region
from unsmear.physics.ragged import Array
from unsmear.results.tables import as_text
from unsmear.results.tally import BACKGROUND, DATA, LEVELS, Binning, Tally, Variation

NOT_CORRECTED = "Not corrected for fakes, misses or the event selection."


@dataclass(frozen=True)
class Amount:
    """A luminosity or a normalisation, with its relative uncertainty if that is known."""

    value: float
    uncertainty: float | None = None


@dataclass(frozen=True, repr=False)
class Measurement:
    """Values are per bin: in pb with a luminosity, and else weighted counts.

    `corrected` is False for an event observable, to which jet weights do not apply.
    """

    values: Array
    edges: Array
    label: str
    covariances: dict[str, Array]  # by uncertainty
    not_evaluated: list[str] = field(default_factory=list)
    corrected: bool = True
    unit: str = ""
    region: Region = USUAL
    levels: dict[str, Hist] = field(default_factory=dict)  # detector, and truth if there is any
    closure_variance: Array | None = None  # of unfolded minus truth, which share their events

    @classmethod
    def of(
        cls,
        tally: Tally,
        binning: Binning,
        variations: Sequence[Variation],
        has_truth: bool,
        edges: Array | None = None,
        **known: Any,
    ) -> "Measurement":
        """In the bins of the tally, or between `edges`, which are some of its own."""
        edges = binning.edges if edges is None else edges
        centres = (binning.edges[1:] + binning.edges[:-1]) / 2
        merge = 1.0 * ((edges[:-1, None] < centres) & (centres < edges[1:, None]))
        unfolded, truth, detector = (np.kron(row, merge) for row in np.eye(len(LEVELS)))
        data, background = tally.statistics(unfolded)
        covariances = {DATA: data, **({BACKGROUND: background} if background.any() else {})}
        shown = {"detector": detector, **({"truth": truth} if has_truth else {})}
        levels = {
            name: _hist(
                edges, binning.label, m @ tally.totals, np.diag(m @ tally.products.sum(0) @ m.T)
            )
            for name, m in shown.items()
        }
        return cls(
            unfolded @ tally.totals,
            edges,
            binning.label,
            covariances | tally.others(merge, variations),
            corrected=not tally.per_event,
            levels=levels,
            closure_variance=np.diag(sum(tally.statistics(unfolded - truth)))
            if has_truth
            else None,
            **known,
        )

    def per_luminosity(self, luminosity: Amount | None) -> "Measurement":
        """As a cross section, for a luminosity in 1/pb."""
        if luminosity is None:
            return self
        values, squared = self.values / luminosity.value, luminosity.value**2
        covariances = {name: matrix / squared for name, matrix in self.covariances.items()}
        if luminosity.uncertainty is not None:
            covariances["luminosity"] = np.outer(values, values) * luminosity.uncertainty**2
        closure = self.closure_variance
        return replace(
            self,
            values=values,
            covariances=covariances,
            not_evaluated=self.not_evaluated + ["luminosity"] * (luminosity.uncertainty is None),
            unit="pb",
            levels={name: h / luminosity.value for name, h in self.levels.items()},
            closure_variance=None if closure is None else closure / squared,
        )

    @property
    def covariance(self) -> Array:
        """The sum of `covariances`."""
        return np.sum(list(self.covariances.values()), axis=0)

    @property
    def errors(self) -> Array:
        return np.sqrt(np.diag(self.covariance))

    @property
    def correlation(self) -> Array:
        return self.covariance / np.maximum(np.outer(self.errors, self.errors), 1e-300)

    @property
    def hist(self) -> Hist:
        """The values, with the diagonal of `covariance` as their variances."""
        return _hist(self.edges, self.label, self.values, np.diag(self.covariance))

    @property
    def detector(self) -> Hist:
        return self.levels["detector"]

    @property
    def truth(self) -> Hist | None:
        return self.levels.get("truth")

    @property
    def effective_counts(self) -> Array:
        """For each bin, the number of independent entries that would be as precise."""
        variance = np.diag(self.covariances[DATA] + self.covariances.get(BACKGROUND, 0))
        return np.maximum(self.values, 0) ** 2 / np.maximum(variance, 1e-300)

    @property
    def statement(self) -> str:
        """What the uncertainties include, and what a reader must not assume."""
        sentences = [f"Uncertainties included: {', '.join(self.covariances)}."]
        sentences += [f"Not evaluated: {', '.join(self.not_evaluated)}."] * bool(self.not_evaluated)
        return " ".join(sentences + [NOT_CORRECTED] * (not self.corrected))

    def table(self) -> list[list[str]]:
        columns = (self.edges, self.edges[1:], self.values, self.errors, self.effective_counts)
        rows = [
            [f"{low:.4g} to {high:.4g}", f"{value:.4g}", f"{error:.2g}", f"{count:,.0f}"]
            for low, high, value, error, count in zip(*columns, strict=False)
        ]
        return [[plain(self.label), self.unit or "count", "uncertainty", "effective count"], *rows]

    def __repr__(self) -> str:
        return f"{as_text(self.table())}\n{self.statement}"


def plain(label: str) -> str:
    """One of unsmear's own labels without its LaTeX."""
    for latex, text in ((r"$p_\mathrm{T}$", "pT"), (r"$\eta$", "eta"), (r"$\phi$", "phi")):
        label = label.replace(latex, text)
    return label


def _hist(edges: Array, label: str, values: Array, variances: Array) -> Hist:
    histogram = Hist(hist.axis.Variable(edges, label=label), storage=hist.storage.Weight())
    histogram[...] = np.stack([values, variances], axis=1)
    return histogram
