"""`unsmear report`."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from math import isclose
from pathlib import Path
from typing import Any

from unsmear.errors import UnsmearError
from unsmear.io.atomic import atomic, check_output
from unsmear.io.friends import find_friends
from unsmear.io.source import Source
from unsmear.plot.figures import style
from unsmear.plot.page import Section, figures, render
from unsmear.results.comparison import Comparison
from unsmear.results.tables import as_text, closure_table
from unsmear.workflows import options
from unsmear.workflows.compare import add_cross_check, check_friends, compare, has
from unsmear.workflows.inputs import open_inputs, origin

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Report:
    """The page, and each sample's entry of metrics.json."""

    page: Path
    samples: list[dict[str, Any]]

    def __str__(self) -> str:
        tables = [f"{s['title']}\n{as_text(closure_table(s['levels']))}\n" for s in self.samples]
        return "\n".join([*tables, f"Report: {self.page}"])


def report(
    files: options.Files,
    output: options.Output,
    *,
    mix: options.Mix = None,
    layout: options.LayoutName = None,
    friends: options.FriendsFolder = None,
    chunk_size: options.ChunkSize = None,
    overwrite: options.Overwrite = False,
) -> Report:
    """Plot truth, detector and corrected jets, and measure how close they are.

    Args:
        files: Event files; their friends are found by name. They count as one sample, except
            that collision data and each detector get a section of their own.
        output: The folder for the plots, metrics.json and index.html.
    """
    options.check_common(chunk_size=chunk_size)
    folder, groups = Path(output), _samples(open_inputs(files, layout, mix))
    for name in ("index.html", "metrics.json"):
        check_output(folder / name, overwrite)
    measured = [_measure(sources, friends, chunk_size) for sources in groups]

    sections, samples = [], []
    for number, (sources, (comparison, notes)) in enumerate(zip(groups, measured, strict=True), 1):
        more = f" and {len(sources) - 1} more" if len(sources) > 1 else ""
        sample: dict[str, Any] = {
            "title": f"{Path(sources[0].location.file).name}{more}",
            "files": [str(source) for source in sources],
            "events": sum(source.n_events for source in sources),
            "notes": notes,
        }
        levels = comparison.metrics()
        plots = _draw(comparison, folder, f"sample{number}_" if len(groups) > 1 else "", overwrite)
        table, has_truth = closure_table(levels), comparison.truth is not None
        sections.append(Section(**sample, has_truth=has_truth, table=table, plots=plots))
        samples.append({**sample, "levels": levels})
    # JSON has no NaN, so what could not be measured becomes null.
    metrics = json.loads(json.dumps(samples), parse_constant=lambda _: None)
    text = json.dumps({"format_version": FORMAT_VERSION, "samples": metrics}, indent=1)
    for name, content in (("metrics.json", text), ("index.html", render(sections))):
        with atomic(folder / name) as partial:
            partial.write_text(content, encoding="utf-8")
    return Report(folder / "index.html", samples)


def _samples(sources: Sequence[Source]) -> list[list[Source]]:
    samples: dict[str, list[Source]] = {}
    for source in sources:
        key = [origin(source), source.layout_name, has(source, "Jet"), has(source, "GenJet")]
        samples.setdefault(json.dumps(key), []).append(source)
    return list(samples.values())


def _measure(
    sources: Sequence[Source], folder: options.PathLike | None, chunk_size: int | None
) -> tuple[Comparison, list[str]]:
    friends = [find_friends(source, folder) for source in sources]
    if folder and not friends[0]:
        raise UnsmearError(f"{folder} holds no friend of {sources[0]}. Check --friends.")
    check_friends(sources, friends)
    for source, found in zip(sources, friends, strict=True):
        for friend in found.values():
            if not isclose(friend.provenance[0].get("weight_scale", source.scale), source.scale):
                raise UnsmearError(
                    f"{friend} was unfolded in another mixture. Give the same --mix."
                )
    comparison = compare(sources, friends, chunk_size)
    rows = [row for found in friends for friend in found.values() for row in friend.provenance]
    notes = list(dict.fromkeys(note for row in rows for note in row.get("notes", [])))
    if not rows:
        notes.append(
            "No friends were found. If they are in another folder, name it with --friends."
        )
    return comparison, notes + add_cross_check(comparison, friends[0])


def _draw(comparison: Comparison, folder: Path, prefix: str, overwrite: bool) -> dict[str, str]:
    captions = {}
    with style():
        for name, caption, figure in figures(comparison):
            captions[prefix + name] = caption
            for suffix in ("png", "pdf"):
                path = folder / f"{prefix}{name}.{suffix}"
                check_output(path, overwrite)
                with atomic(path) as partial:
                    figure.savefig(partial, format=suffix, dpi=100)
                figure.set_layout_engine("none")  # the first save has placed everything
    return captions
