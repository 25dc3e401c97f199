"""Spectra with ratio panels, and responses."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import hist
import matplotlib.style
import mplhep
import numpy as np
from hist import Hist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from unsmear.physics.observables import MAX_ETA, MIN_PT, OBSERVABLES
from unsmear.results.comparison import Comparison
from unsmear.results.distances import quantiles

# Name and unit of each observable.
LABELS = {
    "pt": (r"Jet $p_\mathrm{T}$", "GeV"),
    "eta": (r"Jet $\eta$", ""),
    "phi": (r"Jet $\phi$", "rad"),
    "mass": ("Jet mass", "GeV"),
    "recoil": ("Hadronic recoil", "GeV"),
}
# Label and colour of each kind of level, from the palette of Okabe and Ito.
_KINDS = {
    "detector": ("Detector", "#0072B2"),
    "unfolded": ("Unfolded", "#D55E00"),
    "wotan": ("WOTAN", "#CC79A7"),
    "puppi": ("PUPPI", "#009E73"),
    "softkiller": ("SoftKiller", "#E69F00"),
    "chs": ("CHS", "#56B4E9"),
}
_REGION = rf"$p_\mathrm{{T}} > {MIN_PT:g}$ GeV, $|\eta| < {MAX_ETA:g}$"


@contextmanager
def style() -> Iterator[None]:
    """Draw and save inside this."""
    sizes = {"font.size": 17, "legend.fontsize": 15, "axes.labelsize": 18, "lines.linewidth": 1.8}
    with matplotlib.style.context([mplhep.style.CMS, sizes]):
        yield


def spectrum_figure(comparison: Comparison, name: str) -> Figure:
    """Every level of one observable, over truth or, where there is none, over the first level."""
    figure = Figure(figsize=(8, 8), layout="constrained")
    main, ratio = figure.subplots(2, 1, sharex=True, height_ratios=[3, 1.1])
    first_tag, first = next(iter(comparison.levels.items()))
    reference = comparison.shown(name, (comparison.truth or first.spectra)[name])
    curves = [
        (comparison.shown(name, comparison.levels[tag].spectra[name]), look)
        for tag, look in _looks(comparison).items()
    ]
    if name in comparison.binned:
        look = {"label": "Iterative Bayes", "color": "#555555", "linestyle": ":"}
        curves.append((comparison.shown(name, comparison.binned[name]), look))
    edges, widths = reference.axes[0].edges, reference.axes[0].widths
    expected = np.where(reference.values() > 0, reference.values(), np.nan)
    if comparison.truth:
        main.stairs(expected / widths, edges, fill=True, color="#DDDDDD", label="Truth")
    band = np.nan_to_num(_errors(reference) / expected)
    ratio.stairs(1 + band, edges, baseline=1 - band, fill=True, color="#DDDDDD")
    ratio.axhline(1, color="black", linewidth=0.8)
    for histogram, look in curves:
        _draw(main, histogram, widths, look)
        _draw(ratio, histogram, expected, {**look, "label": None})

    label, unit = LABELS[name]
    counted = "Events" if OBSERVABLES[name].per_event else "Jets"
    main.set_ylabel(f"{counted} / {unit or 'unit'}")
    ratio.set_xlabel(f"{label} [{unit}]" if unit else label)
    ratio.set_ylabel(f"Ratio to\n{'truth' if comparison.truth else first_tag}", loc="center")
    ratio.set(xlim=(edges[0], edges[-1]), ylim=(0.4, 1.6), yticks=[0.5, 1, 1.5])
    heights = np.concatenate([h.values() / widths for h in (reference, *(c for c, _ in curves))])
    _finish(main, heights, log=unit == "GeV")
    if name == "pt":
        ratio.set_xscale("log")
        ratio.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        ratio.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
        ratio.xaxis.set_minor_formatter(NullFormatter())
    return figure


def response_figure(comparison: Comparison, name: str) -> Figure:
    """Each level's value over its truth jet's."""
    figure = Figure(figsize=(8, 8), layout="constrained")
    axes, heights = figure.subplots(), []
    responses = {tag: level.response[name] for tag, level in comparison.levels.items()}
    corrected = [h for tag, h in responses.items() if tag != "detector"] or responses.values()
    top = np.nanmax([2.0, *(np.ceil(quantiles(h, [0.9])[0]) for h in corrected)])
    for tag, look in _looks(comparison).items():
        fine = responses[tag]
        stop = round(top / fine.axes[0].widths[0])
        histogram: Any = fine[0 : stop : hist.rebin(stop // (80 if name == "pt" else 50))]
        norm = (fine.values().sum() or 1) * histogram.axes[0].widths
        _draw(axes, histogram, norm, look)
        heights.append(histogram.values() / norm)
    axes.axvline(1, color="black", linewidth=0.8, ymax=0.7)
    axes.set(xlim=(0, top), xlabel=f"{LABELS[name][0]} / truth", ylabel="Density of matched jets")
    _finish(axes, np.concatenate(heights), log=False)
    return figure


def _looks(comparison: Comparison) -> dict[str, dict[str, Any]]:
    """A kind always has its colour; further levels of one kind differ in their dashes."""
    looks: dict[str, dict[str, Any]] = {}
    kinds: list[str] = []
    for tag, level in comparison.levels.items():
        label, colour = _KINDS[level.kind]
        dashes = ("-", "--", "-.")[kinds.count(level.kind) % 3]
        kinds.append(level.kind)
        looks[tag] = {
            "label": label if tag == level.kind else tag,
            "color": colour,
            "linestyle": dashes,
        }
    return looks


def _errors(histogram: Hist) -> Any:
    weighted = histogram.storage_type is hist.storage.Weight
    return np.sqrt(histogram.view()["variance"]) if weighted else None


def _draw(axes: Axes, histogram: Hist, divisor: Any, look: dict[str, Any]) -> None:
    errors = _errors(histogram)
    mplhep.histplot(
        histogram.values() / divisor,
        histogram.axes[0].edges,
        yerr=False if errors is None else np.nan_to_num(errors / divisor),
        edges=False,
        ax=axes,
        **look,
    )


def _finish(axes: Axes, heights: Any, log: bool) -> None:
    """Leave the top of the axes free for the legend."""
    heights = heights[heights > 0] if (heights > 0).any() else np.ones(1)
    if log:
        low = max(heights.min() / 2, heights.max() / 1e6)
        axes.set_ylim(low, heights.max() * (heights.max() / low) ** 0.35)
        axes.set_yscale("log")
    else:
        axes.set_ylim(0, 1.45 * heights.max())
    axes.legend(loc="upper right", ncols=2)
    axes.set_title(_REGION, loc="right", fontsize=15)
