"""Spectra with ratio panels, and responses."""

from collections.abc import Mapping
from typing import Any

import hist
import numpy as np
from matplotlib.figure import Figure

from unsmear.plot.looks import (
    TRUTH,
    Look,
    band,
    draw,
    errors,
    finish,
    footnote,
    logarithmic,
    looks,
    new_figure,
)
from unsmear.plot.measurements import draw_unfolded
from unsmear.results.comparison import Comparison
from unsmear.results.distances import quantiles
from unsmear.results.measurement import Amount, Measurement


def looks_of(comparison: Comparison) -> dict[str, Look]:
    return looks({tag: level.kind for tag, level in comparison.levels.items()})


def spectrum_figure(
    comparison: Comparison,
    name: str,
    measured: Mapping[str, Measurement],
    luminosity: Amount | None,
    leading: bool = False,
) -> Figure:
    """Every level of one observable, over truth or, where there is none, over the best level."""
    figure, observable = new_figure(), comparison.region.observables[name]
    main, ratio = figure.subplots(2, 1, sharex=True, height_ratios=[3, 1.1])
    base = next(iter(measured or comparison.levels))
    reference = comparison.shown(name, (comparison.truth or comparison.levels[base].spectra)[name])
    edges, scale = reference.axes[0].edges, luminosity.value if luminosity else 1
    widths, expected = (
        scale * np.diff(edges),
        np.where(reference.values() > 0, reference.values(), np.nan),
    )
    if comparison.truth:
        main.stairs(expected / widths, edges, **TRUTH)
        band(ratio, np.ones(len(widths)), errors(reference) / expected, edges, color=TRUTH["color"])
    ratio.axhline(1, color="black", linewidth=0.8)
    curves = {
        tag: (comparison.shown(name, comparison.levels[tag].spectra[name]), look)
        for tag, look in looks_of(comparison).items()
    }
    if name in comparison.binned:
        look = {"label": "Iterative Bayes", "color": "#555555", "linestyle": ":"}
        curves[""] = comparison.shown(name, comparison.binned[name]), look
    for tag, (histogram, look) in curves.items():
        for axes, divisor in ((main, widths), (ratio, expected)):
            if tag in measured:
                draw_unfolded(axes, measured[tag], divisor / scale, look)
            else:
                draw(axes, histogram, divisor, look)

    counted = (
        r"$\sigma$ [pb]" if luminosity else "Events" if observable.per_event or leading else "Jets"
    )
    main.set_ylabel(f"{counted} / {observable.unit or 'unit'}")
    ratio.set_xlabel(observable.label.replace("Jet", "Leading jet" if leading else "Jet"))
    ratio.set_ylabel(f"Ratio to\n{'truth' if comparison.truth else base}", loc="center")
    ratio.set(xlim=(edges[0], edges[-1]), ylim=(0.4, 1.6), yticks=[0.5, 1, 1.5])
    heights = [h.values() / widths for h in (reference, *(c for c, _ in curves.values()))]
    finish(main, np.concatenate(heights), observable.unit == "GeV", comparison.region)
    if name == "pt":
        logarithmic(ratio.xaxis)
    statements = [f"{tag}: " * (len(measured) > 1) + m.statement for tag, m in measured.items()]
    footnote(
        ratio, " ".join(statements) or "Error bars count the entries, and include nothing else."
    )
    return figure


def response_figure(comparison: Comparison, name: str, leading: bool = False) -> Figure:
    """Each level's value over its truth jet's."""
    figure = new_figure()
    axes, heights = figure.subplots(), []
    responses = {tag: level.response[name] for tag, level in comparison.levels.items()}
    corrected = [h for tag, h in responses.items() if tag != "detector"] or responses.values()
    top = np.nanmax([2.0, *(np.ceil(quantiles(h, [0.9])[0]) for h in corrected)])
    spread = np.nanmax([0, *(np.ptp(quantiles(h, [0.1, 0.5, 0.9])) for h in corrected)])
    low, high = (0.7, 1.3) if leading and name == "pt" and spread < 0.3 else (0, top)
    for tag, look in looks_of(comparison).items():
        fine = responses[tag]
        start, stop = (round(edge / fine.axes[0].widths[0]) for edge in (low, high))
        histogram: Any = fine[
            start : stop : hist.rebin((stop - start) // (80 if name == "pt" else 50))
        ]
        norm = (fine.values().sum() or 1) * histogram.axes[0].widths
        draw(axes, histogram, norm, look)
        heights.append(histogram.values() / norm)
    axes.axvline(1, color="black", linewidth=0.8, ymax=0.65)
    title = comparison.region.observables[name].title.replace(
        "Jet", "Leading jet" if leading else "Jet"
    )
    axes.set(xlim=(low, high), xlabel=f"{title} / truth", ylabel="Density of matched jets")
    finish(axes, np.concatenate(heights), False, comparison.region)
    return figure
