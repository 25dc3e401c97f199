"""Figures of pileup removal: resolutions, MET, jet width and one event."""

from collections.abc import Mapping

import numpy as np
from matplotlib.figure import Figure

from unsmear.plot.looks import TRUTH, Look, draw, finish, logarithmic, new_figure
from unsmear.results.comparison import RESPONSES
from unsmear.results.performance import Performance

AGAINST = {"pt": r"Truth jet $p_\mathrm{T}$ [GeV]", "eta": r"Truth jet $|\eta|$", "mu": "Pileup"}


def resolution_figure(performance: Performance, variable: str, looks: Mapping[str, Look]) -> Figure:
    figure, filled = new_figure(), []
    panels = figure.subplots(2, 1, sharex=True)
    for axes, name, title in zip(panels, RESPONSES, (r"$p_\mathrm{T}$", "Mass"), strict=True):
        for level, (edges, values) in performance.resolutions(name, variable).items():
            axes.stairs(100 * values, edges, baseline=None, linewidth=1.8, **looks[level])
            filled += [*edges[:-1][np.isfinite(values)], *edges[1:][np.isfinite(values)]]
        axes.set_ylabel(f"{title} resolution [%]", loc="center")
        axes.set_ylim(np.clip(axes.get_ylim(), (0.5, 2), 1000) * (1, 1.3))
        logarithmic(axes.yaxis)
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
    panels[1].set(xlabel=AGAINST[variable], xlim=(min(filled), max(filled)) if filled else (1, 100))
    if variable == "pt":
        logarithmic(panels[1].xaxis)
    return figure


def met_figure(performance: Performance, looks: Mapping[str, Look]) -> Figure:
    figure, resolutions, heights = new_figure(), performance.met_resolutions(), []
    axes = figure.subplots()
    edges = np.linspace(-1, 1, 41) * 3 * np.nanmax([1, *resolutions.values()])
    for level, fine in performance.of("met").items():
        cumulative = np.append(0, np.cumsum(fine.values())) / (fine.values().sum() or 1)
        heights.append(np.diff(np.interp(edges, fine.axes[0].edges, cumulative)) / np.diff(edges))
        look = {**looks[level], "label": f"{looks[level]['label']}: {resolutions[level]:.1f} GeV"}
        axes.stairs(heights[-1], edges, linewidth=1.8, **look)
    axes.set(xlim=edges[[0, -1]], xlabel="MET component minus truth [GeV]", ylabel="Density / GeV")
    finish(axes, np.concatenate(heights), log=False)
    return figure


def width_figure(performance: Performance, looks: Mapping[str, Look]) -> Figure:
    figure, widths = new_figure(), performance.of("width")
    axes = figure.subplots()
    for level, histogram in sorted(widths.items(), key=lambda item: item[0] != "truth"):
        if level == "truth":
            axes.stairs(histogram.values(), histogram.axes[0].edges, **TRUTH)
        else:
            draw(axes, histogram, 1, looks[level])
    axes.set(
        xlabel=r"Leading jet width, $\sum p_\mathrm{T} \Delta R / \sum p_\mathrm{T}$",
        ylabel="Events",
    )
    axes.set_xlim(0, max(h.axes[0].edges[-1] for h in widths.values()))
    finish(axes, np.concatenate([h.values() for h in widths.values()]), False, performance.region)
    return figure


def event_figure(performance: Performance, looks: Mapping[str, Look]) -> Figure:
    """The area of each disc is the particle's weighted pT."""
    figure, shown = new_figure(), performance.display
    columns = 2 if len(shown) < 7 else 3
    panels = figure.subplots(
        -(-len(shown) // columns), columns, sharex=True, sharey=True, squeeze=False
    )
    reach = max(np.abs(particles.eta).max(initial=2.5) for particles in shown.values())
    for axes, (level, particles) in zip(panels.flat, shown.items(), strict=False):
        look = looks.get(level, {"label": "Truth", "color": "#333333"})
        particles = particles.where(particles.pt > 0.01)
        discs = {"linewidths": 0, "alpha": 0.6, "color": look["color"], "rasterized": True}
        axes.scatter(particles.eta, particles.phi, 5 * particles.pt, **discs)
        axes.set(xlim=(-reach, reach), ylim=(-np.pi, np.pi))
        axes.set_title(f"{look['label']}: {particles.pt.sum():,.0f} GeV", fontsize=15)
    for axes in panels.flat[len(shown) :]:
        axes.set_axis_off()
    figure.supxlabel(r"$\eta$", fontsize=18)
    figure.supylabel(r"$\phi$ [rad]", fontsize=18)
    return figure
