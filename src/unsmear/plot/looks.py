"""The style, colours and small parts that all figures share."""

import textwrap
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import matplotlib.style
import mplhep
import numpy as np
from hist import Hist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from unsmear.physics.ragged import Array

Look = dict[str, Any]
TRUTH: Look = {"label": "Truth", "color": "#DDDDDD", "fill": True}
# Label and colour of each kind of level, from the palette of Okabe and Ito.
KINDS = {
    "detector": ("Detector", "#0072B2"),
    "unfolded": ("Unfolded", "#D55E00"),
    "wotan": ("WOTAN", "#CC79A7"),
    "puppi": ("PUPPI", "#009E73"),
    "softkiller": ("SoftKiller", "#E69F00"),
    "chs": ("CHS", "#56B4E9"),
}
DASHES = ("-", "--", "-.", ":", (0, (5, 1, 1, 1, 1, 1)))


@contextmanager
def style() -> Iterator[None]:
    """The style of the report's figures. Draw and save inside this."""
    sizes = {"font.size": 17, "legend.fontsize": 15, "axes.labelsize": 18, "lines.linewidth": 1.8}
    with matplotlib.style.context([mplhep.style.CMS, sizes, {"figure.figsize": (8, 7)}]):
        yield


def new_figure() -> Figure:
    return Figure(figsize=(8, 8), layout="constrained")


def looks(kinds: Mapping[str, str]) -> dict[str, Look]:
    """By tag. A kind always has its colour; further levels of one kind differ in their dashes."""
    found: dict[str, Look] = {}
    for tag, kind in sorted(kinds.items(), key=lambda item: item[0] != item[1]):
        label, colour = KINDS[kind]
        dashes = DASHES[sum(kinds[other] == kind for other in found) % len(DASHES)]
        found[tag] = {"label": label if tag == kind else tag, "color": colour, "linestyle": dashes}
    return found


def errors(histogram: Hist) -> Any:
    """None for a histogram without variances."""
    view: Any = histogram.view()
    return np.sqrt(view["variance"]) if view.dtype.names else None


def draw(axes: Axes, histogram: Hist, divisor: Any, look: Look) -> None:
    sigma = errors(histogram)
    mplhep.histplot(
        histogram.values() / divisor,
        histogram.axes[0].edges,
        yerr=False if sigma is None else np.nan_to_num(sigma / divisor),
        edges=False,
        ax=axes,
        **look,
    )


def band(axes: Axes, values: Array, sigma: Array, edges: Array, **look: Any) -> None:
    high, low = np.nan_to_num(values + sigma), np.nan_to_num(values - sigma)
    axes.stairs(high, edges, baseline=low, fill=True, linewidth=0, **look)


def finish(axes: Axes, heights: Array, log: bool, title: object = "") -> None:
    """Leave the top of the axes free for the legend."""
    heights = heights[heights > 0] if (heights > 0).any() else np.ones(1)
    rows = -(-len(axes.get_legend_handles_labels()[0]) // 2)
    room = 0.2 + 0.1 * rows
    if log:
        low = max(heights.min() / 2, heights.max() / 1e6)
        axes.set_ylim(low, heights.max() * (heights.max() / low) ** room)
        axes.set_yscale("log")
    else:
        axes.set_ylim(0, (1.05 + room) * heights.max())
    axes.legend(loc="upper right", ncols=2)
    axes.set_title(str(title), loc="right", fontsize=15)


def logarithmic(axis: Axis) -> None:
    """With plain numbers at 1, 2 and 5."""
    axis.axes.set(**{f"{axis.axis_name}scale": "log"})  # type: ignore[attr-defined]
    axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axis.set_minor_formatter(NullFormatter())


def is_geometric(edges: Array) -> bool:
    return bool(edges[0] > 0 and np.diff(edges)[-1] > 3 * np.diff(edges)[0])


def footnote(axes: Axes, text: str) -> None:
    """Small print under the axis label, which a layout engine makes room for."""
    width = int(17 * axes.get_position().width * axes.figure.bbox.width / axes.figure.dpi)
    where = {"xycoords": ("axes fraction", axes.xaxis.label), "textcoords": "offset points"}
    small = {"fontsize": 9.5, "color": "#444444", "va": "top", "parse_math": False}
    axes.annotate(textwrap.fill(text, width), (0, 0), (0, -6), **where, **small)  # type: ignore[arg-type]
