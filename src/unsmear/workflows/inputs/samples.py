"""Named samples, and mixing them by cross section or by fraction."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from unsmear.errors import UnsmearError, suggestion
from unsmear.io.files import read_runs
from unsmear.io.source import Source
from unsmear.workflows.inputs.selection import event_weights

Samples = Mapping[str, Sequence[Source]]
BY_CROSS_SECTION = "cross-section"


def mixed(samples: Samples, mix: str | None) -> list[Source]:
    """All files, with their event weights scaled as `--mix` says.

    A sample is normalised once, by the sum of weights over all of its files.
    """
    if mix is None:
        return [source for sources in samples.values() for source in sources]
    if mix == BY_CROSS_SECTION:
        targets, in_pb = (
            {name: cross_section(name, files, "--mix") for name, files in samples.items()},
            True,
        )
    else:
        targets, in_pb = _parse(mix, samples)
    return [s for name in samples for s in normalised(name, samples[name], targets[name], in_pb)]


def normalised(name: str, sources: Sequence[Source], target: float, whole: bool) -> list[Source]:
    """With weights that add up to `target`: those before any skim if `whole`, else those here."""
    total = sum(_generated_weight(source) if whole else _weight(source) for source in sources)
    if not total > 0:
        raise UnsmearError(
            f"The weights of sample {name!r} add up to {total:g}: it cannot be normalised."
        )
    return [replace(source, scale=float(target / total)) for source in sources]


def _parse(mix: str, samples: Samples) -> tuple[dict[str, float], bool]:
    items = [
        re.fullmatch(r"\s*(.+?)\s*=\s*(\d*\.?\d+(?:e[+-]?\d+)?)\s*(pb)?\s*", item)
        for item in mix.split(",")
    ]
    found = [item for item in items if item]
    if len(found) < len(items) or len({item[3] for item in found}) > 1:
        raise UnsmearError(
            f"--mix takes {BY_CROSS_SECTION}, fractions such as ttbar=0.4,wjets=0.6, or cross "
            f"sections such as ttbar=830pb,wjets=6e4pb, not {mix!r}."
        )
    targets = {item[1]: float(item[2]) for item in found}
    for name in targets.keys() - samples.keys():
        raise UnsmearError(f"--mix names no sample {name!r}. {suggestion(name, samples)}")
    for name in samples.keys() - targets.keys():
        raise UnsmearError(f"--mix leaves out the sample {name!r}. Give it a value too.")
    if found[0][3]:
        return targets, True
    if abs(sum(targets.values()) - 1) > 0.011:
        raise UnsmearError(f"The fractions of --mix add up to {sum(targets.values()):g}, not 1.")
    return targets, False


def _weight(source: Source) -> float:
    chunks = source.chunks(source.present(["genWeight"]), 1_000_000)
    return sum(event_weights(events).sum() for events in chunks)


def _generated_weight(source: Source) -> float:
    """The sum before any skim, where the file records it."""
    runs = read_runs(source.location)
    return float(runs["genEventSumw"].sum()) if "genEventSumw" in runs else _weight(source)


def cross_section(name: str, sources: Sequence[Source], option: str) -> float:
    """The mean of the files' estimates, by their sums of weights. Cross sections never add."""
    runs = [read_runs(source.location) for source in sources]
    for source, run in zip(sources, runs, strict=True):
        if "crossSection" not in run:
            raise UnsmearError(
                f"{source} records no cross section. Give it as {option} {name}=VALUEpb."
            )
    estimates, weights = (
        np.concatenate([r[k] for r in runs]) for k in ("crossSection", "genEventSumw")
    )
    return float(np.average(estimates, weights=weights))
