"""Tests of an unfolding, each with a plain verdict."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from scipy.special import ndtri

from unsmear.physics.ragged import Array
from unsmear.results.measurement import Measurement, plain
from unsmear.results.tally import ENSEMBLE, PRIOR

TOLERANCE = 0.05
FEW = 25  # effective entries, below which a bin's uncertainty is not Gaussian
_FALSE_ALARMS = 0.005  # the chance that a sound model fails one test


@dataclass(frozen=True)
class Verdict:
    test: str
    result: str  # passed, failed, warning or not run
    detail: str

    @classmethod
    def of(cls, test: str, passed: bool, detail: str) -> "Verdict":
        return cls(test, "passed" if passed else "failed", detail)

    @classmethod
    def skipped(cls, test: str, reason: str = "Too few jets.") -> "Verdict":
        return cls(test, "not run", reason)

    def __str__(self) -> str:
        return f"{self.test}: {self.result}. {self.detail}"


@dataclass(frozen=True)
class Findings:
    """Of one unfolding: measurements by observable, and verdicts by the events tested on."""

    measurements: Mapping[str, Measurement]
    tests: Mapping[str, list[Verdict]]

    def as_json(self) -> tuple[dict[str, Any], dict[str, Any]]:
        measurements = {
            name: {
                "edges": m.edges.tolist(),
                "values": m.values.tolist(),
                "unit": m.unit or "count",
                "errors": {k: np.sqrt(np.diag(c)).tolist() for k, c in m.covariances.items()},
                "covariance": m.covariance.tolist(),
                "effective_counts": m.effective_counts.tolist(),
                "not_evaluated": m.not_evaluated,
                "corrected": m.corrected,
            }
            for name, m in self.measurements.items()
        }
        return measurements, {k: list(map(asdict, found)) for k, found in self.tests.items()}


def closure(test: str, measurements: Mapping[str, Measurement]) -> Verdict:
    """No bin may miss truth by more than both `TOLERANCE` and what chance allows in so many.

    Sigma has the statistics and the model's own uncertainties, and none of the user's systematics.
    """
    bins = []
    for m in measurements.values():
        if m.truth is not None and m.closure_variance is not None and m.corrected:
            own = sum(np.diag(m.covariances[k]) for k in (PRIOR, ENSEMBLE) if k in m.covariances)
            true, sigma = m.truth.values(), np.sqrt(m.closure_variance + own)
            filled = np.maximum(true, 0) ** 2 > FEW * m.truth.view()["variance"]
            bins += [
                (m, i, m.values[i] / true[i] - 1, sigma[i] / true[i]) for i in filled.nonzero()[0]
            ]
    if not bins:
        return Verdict.skipped(test)
    limit = -ndtri(_FALSE_ALARMS / 2 / len(bins))
    excess = [abs(off) / max(TOLERANCE, limit * sigma) for _, _, off, sigma in bins]
    m, i, off, sigma = bins[np.argmax(excess)]
    return Verdict.of(
        test,
        max(excess) <= 1,
        f"{sum(e > 1 for e in excess)} of {len(bins)} bins miss truth by over {TOLERANCE:.0%} and "
        f"{limit:.1f} sigma. The worst is {off:+.1%} ± {sigma:.1%}, at {plain(m.label)} "
        f"{m.edges[i]:.4g} to {m.edges[i + 1]:.4g}.",
    )


def chi2(difference: Array, covariance: Array) -> float:
    return float(difference @ np.linalg.pinv(covariance, hermitian=True) @ difference)


def bottom_line(unfolded: float, detector: float, n_bins: int) -> Verdict:
    """Unfolding adds no information, so it must not separate two spectra better than the detector.

    The arguments are chi-squares between the same two. The margin is for the noise of the draws and
    of the replicas.
    """
    margin = n_bins + 0.25 * detector + 3 * np.sqrt(4 * detector + 2 * n_bins)
    return Verdict.of(
        "Bottom line",
        unfolded <= detector + margin,
        f"A reweighted sample differs from the original by a chi-square of {detector:.0f} at the "
        f"detector and {unfolded:.0f} after unfolding, which may be up to {detector + margin:.0f}.",
    )


def calibration(ranks: Mapping[str, Array], weight: Array) -> Verdict:
    """`ranks` counts how many of four draws lie below each jet's truth. All five are as likely."""
    n = max(weight.sum(), 0) ** 2 / max((weight**2).sum(), 1e-300)
    if n < 4 * FEW:
        return Verdict.skipped("Calibration")
    passed, parts = True, []
    for name, rank in ranks.items():
        inside = np.average((rank > 0) & (rank < 4), weights=weight)
        below = np.average(rank, weights=weight) / 4
        off = float(max(abs(inside - 0.6), abs(below - 0.5)))
        passed &= off < max(TOLERANCE, 2 / float(n) ** 0.5)
        parts.append(f"{inside:.1%} and {below:.1%} in {name}")
    return Verdict.of(
        "Calibration",
        passed,
        "Four draws should enclose the truth for 60% of the jets, and a draw lie below it for 50%. "
        f"Found: {', '.join(parts)}.",
    )


def effective_counts(measurements: Mapping[str, Measurement]) -> Verdict:
    counts = np.concatenate([m.effective_counts for m in measurements.values()])
    few = int((counts < FEW).sum())
    advice = " Their uncertainties are rough: merge them before a fit." * bool(few)
    return Verdict(
        "Effective counts",
        "warning" if few else "passed",
        f"{few} of {len(counts)} bins have under {FEW} effective entries.{advice}",
    )
