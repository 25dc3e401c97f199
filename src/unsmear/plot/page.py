"""The report page."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import jinja2

from unsmear import __version__
from unsmear.results.verdicts import Findings


@dataclass(frozen=True)
class Section:
    title: str
    files: list[str]
    events: int
    has_truth: bool
    notes: list[str]
    table: list[list[str]]
    findings: Mapping[str, Findings]  # by the tag of the unfolding
    plots: dict[str, str]  # captions, by file name without its suffix


def render(sections: Sequence[Section]) -> str:
    source = Path(__file__).with_suffix(".html").read_text(encoding="utf-8")
    return jinja2.Template(source, autoescape=True).render(sections=sections, version=__version__)
