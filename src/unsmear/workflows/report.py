"""`unsmear report`."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from unsmear.errors import UnsmearError
from unsmear.io.atomic import atomic, check_output
from unsmear.physics.observables import MAX_ETA, MIN_PT
from unsmear.plot.gallery import gallery
from unsmear.plot.looks import style
from unsmear.plot.page import Section, render
from unsmear.results.tables import as_text, closure_table
from unsmear.results.verdicts import Findings
from unsmear.workflows import options
from unsmear.workflows.inputs.study import Study, open_studies
from unsmear.workflows.measuring.compare import Compared, compare
from unsmear.workflows.measuring.request import Request
from unsmear.workflows.running.parallel import Pool

FORMAT_VERSION = 1


@dataclass(frozen=True, repr=False)
class Report:
    """The page, and each sample's entry of metrics.json."""

    page: Path
    samples: list[dict[str, Any]]

    def __repr__(self) -> str:
        lines = []
        for sample in self.samples:
            lines += [sample["title"], as_text(closure_table(sample["levels"]))]
            for tag, where in sample["validation"].items():
                results = (f"{v['test']} {v['result']}" for v in where["these files"])
                lines.append(f"Validation of {tag}: {', '.join(results).lower()}.")
            lines.append("")
        return "\n".join([*lines, f"Report: {self.page}"])


def report(
    files: options.Files,
    output: options.Output,
    *,
    tag: options.UnfoldedTag = None,
    min_pt: options.MinPt = MIN_PT,
    max_eta: options.MaxEta = MAX_ETA,
    luminosity: options.Luminosity = None,
    systematic: options.Systematics = (),
    replicas: options.Replicas = None,
    mix: options.Mix = None,
    layout: options.LayoutName = None,
    friends: options.FriendsFolder = None,
    device: options.Device = "auto",
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    chunk_size: options.ChunkSize = None,
    overwrite: options.Overwrite = False,
) -> Report:
    """Plot truth, detector and corrected jets with their uncertainties, and validate them.

    Args:
        files: Event files; their friends are found by name. They count as one sample, except
            that collision data and each detector get a section of their own.
        output: The folder for the plots, metrics.json and index.html.
    """
    pool, folder = Pool(workers, scheduler), Path(output)
    request = Request.of(
        (min_pt, max_eta), luminosity, systematic, replicas, pool, device, chunk_size
    )
    for name in ("index.html", "metrics.json"):
        check_output(folder / name, overwrite)
    studies = open_studies(files, mix, layout, friends, tag)
    if (tag or systematic or replicas) and not any(study.unfolded_tags for study in studies):
        raise UnsmearError(
            f"{studies[0].title} has no {tag or 'unfolded'!r} friend, which --tag, --systematic "
            "and --replicas are for. Run `unsmear unfold apply` first."
        )
    measured = [_measure(study, request) for study in studies]

    sections, samples = [], []
    for number, (study, (compared, findings, notes)) in enumerate(
        zip(studies, measured, strict=True), 1
    ):
        sample: dict[str, Any] = {
            "title": study.title,
            "files": [str(source) for source in study.data],
            "events": sum(source.n_events for source in study.data),
            "notes": notes,
        }
        levels = compared.jets.metrics()
        for level, resolution in compared.performance.met_resolutions().items():
            levels[level]["met_resolution"] = resolution
        figures = gallery(
            compared.jets, compared.leading, compared.performance, findings, request.luminosity
        )
        plots = _save(figures, folder, f"sample{number}_" if len(studies) > 1 else "", overwrite)
        table, has_truth = closure_table(levels), compared.jets.truth is not None
        sections.append(
            Section(**sample, has_truth=has_truth, table=table, findings=findings, plots=plots)
        )
        sample |= {"levels": levels, "measurements": {}, "validation": {}}
        for name, found in findings.items():
            sample["measurements"][name], sample["validation"][name] = found.as_json()
        samples.append(sample)
    # JSON has no NaN, so what could not be measured becomes null.
    metrics = json.loads(json.dumps(samples), parse_constant=lambda _: None)
    text = json.dumps({"format_version": FORMAT_VERSION, "samples": metrics}, indent=1)
    for name, content in (("metrics.json", text), ("index.html", render(sections))):
        with atomic(folder / name) as partial:
            partial.write_text(content, encoding="utf-8")
    return Report(folder / "index.html", samples)


def _measure(study: Study, request: Request) -> tuple[Compared, dict[str, Findings], list[str]]:
    compared, findings = compare(study, request.region, request.pool, request.chunk_size), {}
    rows = [
        row for found in study.friends for friend in found.values() for row in friend.provenance
    ]
    notes = [note for row in rows for note in row.get("notes", [])]
    if not rows:
        notes.append(
            "No friends were found. If they are in another folder, name it with --friends."
        )
    if study.backgrounds:
        notes.append(f"Subtracted at every level: {', '.join(b.name for b in study.backgrounds)}.")
    for tag in study.unfolded_tags:
        from unsmear.workflows.measuring.unfolded import examine, open_unfolded  # imports torch

        findings[tag], more = examine(open_unfolded(study, tag), compared.jets, request)
        notes += more
    return compared, findings, list(dict.fromkeys(notes))


def _save(
    figures: Iterable[tuple[str, str, Figure]], folder: Path, prefix: str, overwrite: bool
) -> dict[str, str]:
    captions = {}
    with style():
        for name, caption, figure in figures:
            captions[prefix + name] = caption
            for suffix in ("png", "pdf"):
                path = folder / f"{prefix}{name}.{suffix}"
                check_output(path, overwrite)
                with atomic(path) as partial:
                    figure.savefig(partial, format=suffix, dpi=100)
                figure.set_layout_engine("none")  # the first save has placed everything
    return captions
