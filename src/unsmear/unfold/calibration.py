"""Two corrections of a sampler, measured on the data set that it unfolds. Neither reads truth."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from unsmear.physics.ragged import Array
from unsmear.unfold.context import Context
from unsmear.unfold.descriptors import faded, interpolate, kernels
from unsmear.unfold.refolding import log_pt_map
from unsmear.unfold.sums import LOG_PT

_WIDTH = 0.15  # in log pT
_HALF_TRUST = 100  # effective jets under that kernel at which the correction counts half


@dataclass(frozen=True)
class Draw:
    """A draw x = mean + scale z for each jet, with the noise that z came from."""

    noise: Array
    z: Array
    mean: Array
    scale: Array
    purity: Array

    @staticmethod
    def concatenate(parts: Sequence["Draw"]) -> "Draw":
        return Draw(*map(np.concatenate, zip(*(vars(d).values() for d in parts), strict=True)))

    def take(self, jets: Array) -> "Draw":
        return Draw(*(values[jets] for values in vars(self).values()))


@dataclass(frozen=True)
class Calibration:
    """Centres z, then maps log pT as `refolding` finds.

    The per-jet Gaussian carries over to any process. What an event's other jets add to it does
    not, but it must average out: at each detector pT, z has mean 0 and variance 1.
    """

    moments: Array  # (LOG_PT, 1, 8): shifts, then stretches
    edges: Array

    @classmethod
    def measure(cls, context: Context, draw: Draw, response: Array | None) -> "Calibration":
        """`draw` is for the jets of the context's excerpt. Without `response` it only centres."""
        data, sums = context.excerpt, context.sums
        log_pt = np.log(data.jets.pt)
        row, smooth = LOG_PT.nearest(log_pt), kernels(LOG_PT, _WIDTH)
        weight = draw.purity * data.weight[data.jets.event] / (np.abs(data.weight).sum() or 1)

        def by_row(values: Array, rows: Array = row) -> Array:
            return np.bincount(rows, values, LOG_PT.size).astype(np.float64)

        # The noise has the wanted moments, so subtracting it leaves only the error to measure.
        pairs = list(zip(draw.z.T, draw.noise.T, strict=True))
        errors = (z**power - noise**power for power in (1, 2) for z, noise in pairs)
        total, excess = smooth[0] @ by_row(weight), [smooth[0] @ by_row(weight * e) for e in errors]
        _, *means = faded(excess, total, smooth[4] @ by_row(weight**2), _HALF_TRUST)
        shift, second = np.split(np.array(means), 2)
        table = np.vstack([shift, np.clip(1 + second - shift**2, 0.5, 2) ** -0.5])
        centred = cls(np.ascontiguousarray(table.T[:, None], np.float32), LOG_PT.edges)
        if response is None:
            return centred

        unfolded = LOG_PT.nearest(log_pt + centred.apply(draw, log_pt)[:, 0])
        purity = (by_row(draw.purity) + 1e-9) / (by_row(np.ones(len(row))) + 1e-9)
        observed, variance = sums.density.sum(1) * purity, sums.variance.sum(1) * purity**2
        # Scaled to the whole data set in each detector bin, the excerpt adds no noise of its own.
        scale = np.maximum(observed, 0) / np.maximum(by_row(np.abs(weight)), 1e-300)
        start = by_row(np.abs(weight) * scale[row], unfolded)
        return cls(centred.moments, log_pt_map(start, observed, variance, response))

    def apply(self, draw: Draw, log_pt: Array) -> Array:
        """x for jets of this detector log pT."""
        row = LOG_PT.position(log_pt)
        shift, stretch = np.hsplit(interpolate(self.moments, row, row), 2)
        x = draw.mean + draw.scale * (draw.z - shift) * stretch
        x[:, 0] += np.interp(log_pt + x[:, 0], LOG_PT.edges, self.edges - LOG_PT.edges)
        return x
