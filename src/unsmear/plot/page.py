"""The report page, and the figures that it shows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import jinja2
from matplotlib.figure import Figure

from unsmear import __version__
from unsmear.plot.figures import response_figure, spectrum_figure
from unsmear.results.comparison import Comparison

_WEIGHTED = "Unfolded jets are weighted for fakes and misses."
_DRAW = "An unfolded jet is a draw from its posterior: it restores the spectrum, not each jet."
# Each figure's caption, and what to add to it where unfolded jets are shown.
_SPECTRA = {
    "pt": ("Jet transverse momentum.", _WEIGHTED),
    "eta": ("Jet pseudorapidity.", _WEIGHTED),
    "phi": ("Jet azimuth.", _WEIGHTED),
    "mass": ("Jet mass.", _WEIGHTED),
    "recoil": (
        "The vector pT sum of an event's jets.",
        "It is not corrected for fakes and misses.",
    ),
}
_RESPONSES = {"pt": ("pT response.", _DRAW), "mass": ("Mass response.", _DRAW)}


@dataclass(frozen=True)
class Section:
    title: str
    files: list[str]
    events: int
    has_truth: bool
    notes: list[str]
    table: list[list[str]]
    plots: dict[str, str]  # captions, by file name without its suffix


def figures(comparison: Comparison) -> Iterator[tuple[str, str, Figure]]:
    """The name, caption and figure of each plot that the comparison allows."""
    sentences = 1 + any(level.kind == "unfolded" for level in comparison.levels.values())
    for name, caption in _SPECTRA.items():
        yield name, " ".join(caption[:sentences]), spectrum_figure(comparison, name)
    for name, caption in _RESPONSES.items() if comparison.truth else ():
        yield f"{name}_response", " ".join(caption[:sentences]), response_figure(comparison, name)


def render(sections: Sequence[Section]) -> str:
    source = Path(__file__).with_suffix(".html").read_text(encoding="utf-8")
    return jinja2.Template(source, autoescape=True).render(sections=sections, version=__version__)
