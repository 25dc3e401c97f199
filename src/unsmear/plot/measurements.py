"""Views of a `Measurement`. Each takes matplotlib axes, or makes them, and returns them."""

from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import StepPatch

from unsmear.physics.ragged import Array
from unsmear.plot.looks import (
    DASHES,
    KINDS,
    TRUTH,
    Look,
    band,
    draw,
    finish,
    footnote,
    is_geometric,
    logarithmic,
    looks,
)
from unsmear.results.measurement import Measurement

_LOOKS = looks({"detector": "detector", "unfolded": "unfolded"})
_SHORT = {"statistics of the ": "", "dependence on the ": "", "normalisation of": "size of"}


def draw_unfolded(axes: Axes, measurement: Measurement, divisor: Any, look: Look) -> None:
    """A line, inside the band of the total uncertainty."""
    values, edges = measurement.values / divisor, measurement.edges
    band(axes, values, measurement.errors / divisor, edges, color=look["color"], alpha=0.3)
    axes.stairs(values, edges, baseline=None, linewidth=1.8, **look)


def spectrum(measurement: Measurement, ax: Axes | None = None, *, log: bool = True) -> Axes:
    """Truth, detector and unfolded, over the bin width, with the list of uncertainties."""
    ax, widths = _prepared(measurement, ax), np.diff(measurement.edges)
    if measurement.truth is not None:
        ax.stairs(measurement.truth.values() / widths, measurement.edges, **TRUTH)
    draw(ax, measurement.detector, widths, _LOOKS["detector"])
    draw_unfolded(ax, measurement, widths, _LOOKS["unfolded"])
    unit = measurement.label.rpartition("[")[2][:-1] if measurement.label.endswith("]") else "unit"
    ax.set_ylabel(rf"$\sigma$ [pb] / {unit}" if measurement.unit else f"Entries / {unit}")
    heights = [measurement.values, *(h.values() for h in measurement.levels.values())]
    drawn = [patch.get_data()[0] for patch in ax.patches if isinstance(patch, StepPatch)]
    finish(ax, np.concatenate([(heights / widths).ravel(), *drawn]), log, measurement.region)
    footnote(ax, measurement.statement)
    return ax


def ratio(measurement: Measurement, ax: Axes | None = None) -> Axes:
    """Detector and unfolded over truth or, where there is none, over unfolded."""
    ax, truth = _prepared(measurement, ax), measurement.truth
    base = measurement.values if truth is None else truth.values()
    base = np.where(base > 0, base, np.nan)
    ax.axhline(1, color="black", linewidth=0.8)
    draw(ax, measurement.detector, base, _LOOKS["detector"])
    draw_unfolded(ax, measurement, base, _LOOKS["unfolded"])
    ax.set_ylabel(f"Ratio to\n{'unfolded' if truth is None else 'truth'}", loc="center")
    ax.set_ylim(0.4, 1.6)
    return ax


def uncertainties(measurement: Measurement, ax: Axes | None = None) -> Axes:
    """Each uncertainty and their total, as a share of the bin's value."""
    ax, edges = _prepared(measurement, ax), measurement.edges
    percent = 100 / np.where(measurement.values > 0, measurement.values, np.nan)
    total = measurement.errors * percent
    ax.stairs(total, edges, baseline=None, color="black", linewidth=2.5, label="total")
    styles = zip(cycle(colour for _, colour in KINDS.values()), cycle(DASHES))
    for (name, matrix), (colour, dashes) in zip(
        measurement.covariances.items(), styles, strict=False
    ):
        for long, short in _SHORT.items():
            name = name.replace(long, short)
        look: Look = {"color": colour, "linestyle": dashes, "linewidth": 1.8, "label": name}
        ax.stairs(np.sqrt(np.diag(matrix)) * percent, edges, baseline=None, **look)
    ax.set_ylabel("Uncertainty [%]")
    finish(ax, np.append(total, np.nanmin([*total, 100]) / 10), True, measurement.region)
    footnote(ax, measurement.statement)
    return ax


def correlations(measurement: Measurement, ax: Axes | None = None) -> Axes:
    """The correlation matrix of the total uncertainty."""
    ax = _prepared(measurement, ax)
    matrix(ax, measurement.correlation, measurement.edges, "Correlation", "RdBu_r", -1)
    ax.set_ylabel(measurement.label)
    footnote(ax, measurement.statement)
    return ax


def matrix(ax: Axes, values: Array, edges: Array, label: str, colours: str, low: float) -> None:
    mesh = ax.pcolormesh(edges, edges, values, cmap=colours, vmin=low, vmax=1)
    ax.figure.colorbar(mesh, ax=ax, label=label)
    if is_geometric(edges):
        logarithmic(ax.xaxis)
        logarithmic(ax.yaxis)


def _prepared(measurement: Measurement, ax: Axes | None) -> Axes:
    if ax is None:
        from matplotlib import pyplot  # which a report, drawn without a screen, does not need

        ax = pyplot.subplots(figsize=(8, 7), layout="constrained")[1]
    ax.set(xlim=measurement.edges[[0, -1]], xlabel=measurement.label)
    if is_geometric(measurement.edges):
        logarithmic(ax.xaxis)
    return ax
