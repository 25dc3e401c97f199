"""Which figures a sample gets, with their file names and captions."""

from collections.abc import Iterator, Mapping

from matplotlib.figure import Figure

from unsmear.plot import measurements, removal
from unsmear.plot.looks import new_figure
from unsmear.plot.spectra import looks_of, response_figure, spectrum_figure
from unsmear.results.comparison import Comparison
from unsmear.results.measurement import NOT_CORRECTED, Amount
from unsmear.results.performance import Performance
from unsmear.results.verdicts import Findings

Plots = Iterator[tuple[str, str, Figure]]
_NAMES = {"pt": "pT", "mass": "mass"}
_SPECTRA = {
    "pt": "Jet transverse momentum.",
    "mass": "Jet mass.",
    "eta": "Jet pseudorapidity.",
    "phi": "Jet azimuth.",
    "recoil": "The vector pT sum of an event's jets.",
}
_DRAW = " An unfolded jet is a draw from its posterior: it restores the spectrum, not each jet."


def gallery(
    jets: Comparison,
    leading: Comparison,
    performance: Performance,
    findings: Mapping[str, Findings],
    luminosity: Amount | None,
) -> Plots:
    for name, caption in _SPECTRA.items():
        measured = {tag: found.measurements[name] for tag, found in findings.items()}
        if measured:
            per_event = jets.region.observables[name].per_event
            caption += f" {NOT_CORRECTED}" if per_event else " Corrected for fakes and misses."
        yield name, caption, spectrum_figure(jets, name, measured, luminosity)
    for name, word in _NAMES.items() if jets.truth else ():
        caption = f"The {word} response." + _DRAW * bool(findings)
        yield f"{name}_response", caption, response_figure(jets, name)
    for tag, found in findings.items():
        yield from _of_unfolding(jets, tag, found)
    if leading.levels:
        yield from _of_pileup(leading, performance, luminosity)


def _of_unfolding(jets: Comparison, tag: str, found: Findings) -> Plots:
    for name, word in _NAMES.items():
        measurement, source = found.measurements[name], "truth" if jets.truth else "unfolded"
        sizes, correlations, migrations = (new_figure() for _ in range(3))
        measurements.uncertainties(measurement, sizes.subplots())
        yield f"{tag}_{name}_uncertainties", f"The uncertainties of {tag} {word}.", sizes
        measurements.correlations(measurement, correlations.subplots())
        yield f"{tag}_{name}_correlations", f"Correlations of {tag} {word}.", correlations
        axes, label = migrations.subplots(), measurement.label.replace("Jet", "jet")
        shares = jets.migration(tag, name)
        measurements.matrix(
            axes, shares, measurement.edges, f"Share of the {source} bin", "Blues", 0
        )
        axes.set(xlabel=f"{source.capitalize()} {label}", ylabel=f"Detector {label}")
        caption = f"Where the detector sees the jets of each {source} {word} bin."
        yield f"{tag}_{name}_migrations", caption, migrations


def _of_pileup(leading: Comparison, performance: Performance, luminosity: Amount | None) -> Plots:
    looks = looks_of(leading)
    for name, word in _NAMES.items():
        figure = spectrum_figure(leading, name, {}, luminosity, leading=True)
        yield f"leading_{name}", f"The {word} of each level's leading jet.", figure
    if leading.truth:
        for name, word in _NAMES.items():
            caption = f"The {word} response of the leading truth jet."
            yield f"leading_{name}_response", caption, response_figure(leading, name, leading=True)
        for variable, word in (("pt", "pT"), ("eta", "|eta|"), ("mu", "the number of collisions")):
            caption = f"Interquartile range over median of the response to truth, against {word}."
            yield (
                f"resolution_{variable}",
                caption,
                removal.resolution_figure(performance, variable, looks),
            )
    if performance.of("met"):
        caption = "The error of MET, with its resolution: the interquartile range over 1.349."
        yield "met", caption, removal.met_figure(performance, looks)
    caption = (
        "Substructure: the mean distance of the weighted particles from the leading jet's axis."
    )
    yield "width", caption, removal.width_figure(performance, looks)
    if performance.display:
        caption = "The first event, before and after. Areas show pT, and titles its sum."
        yield "event", caption, removal.event_figure(performance, looks)
