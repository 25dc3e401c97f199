"""`unsmear export`."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import hist
from hist import Hist

from unsmear import __version__
from unsmear.errors import UnsmearError
from unsmear.io.atomic import check_output
from unsmear.io.hepdata import Spectrum, write_submission
from unsmear.io.write import create
from unsmear.physics.observables import MAX_ETA, MIN_PT
from unsmear.physics.ragged import Array
from unsmear.results.measurement import Measurement, plain
from unsmear.workflows import options
from unsmear.workflows.inputs.opening import log
from unsmear.workflows.inputs.study import one_unfolding
from unsmear.workflows.measuring.compare import compare
from unsmear.workflows.measuring.request import Request
from unsmear.workflows.measuring.unfolded import open_unfolded, standard_measurements
from unsmear.workflows.running.parallel import Pool

_FILES = ("submission.tar.gz", "histograms.root")


@dataclass(frozen=True)
class Exported:
    hepdata: Path
    root: Path
    measurements: Mapping[str, Measurement]

    def __str__(self) -> str:
        first = next(iter(self.measurements.values()))
        names = ", ".join(self.measurements)
        return f"Wrote {self.hepdata} and {self.root}: {names}.\n{first.statement}"


def export(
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
) -> Exported:
    """Write the report's unfolded spectra as a HEPData submission and as ROOT histograms.

    Args:
        files: The files of one data set, which have been through `unfold apply`.
        output: The folder for submission.tar.gz and histograms.root.
    """
    pool = Pool(workers, scheduler)
    request = Request.of(
        (min_pt, max_eta), luminosity, systematic, replicas, pool, device, chunk_size
    )
    _paths(output, overwrite)
    study, tag = one_unfolding(files, tag, mix, layout, friends)
    data, compared = open_unfolded(study, tag), compare(study, request.region, pool, chunk_size)
    measurements, notes = standard_measurements(data, compared.jets, request)
    for note in [*data.made.get("notes", []), *notes]:
        log.warning("%s", note)
    return export_histograms(measurements, output, overwrite=overwrite)


def export_histograms(
    measurements: Mapping[str, Measurement], output: options.PathLike, *, overwrite: bool = False
) -> Exported:
    """As `export`, for results of `histogram` by name."""
    hepdata, root = _paths(output, overwrite)
    names = [
        name.lower() for name in measurements if re.fullmatch(r"[A-Za-z]\w{0,49}", name, re.ASCII)
    ]
    if not measurements or len({*names} - {"submission", "provenance"}) < len(measurements):
        raise UnsmearError(
            "Give measurements with distinct names of up to 50 letters, digits and '_', other than "
            f"'submission' and 'provenance', not {list(measurements)}."
        )
    spectra = [
        Spectrum(name, m.label, m.edges, m.values, m.unit, m.covariances, _description(m))
        for name, m in measurements.items()
    ]
    described = {
        name: {"unit": m.unit or "count", "description": plain(_description(m))}
        for name, m in measurements.items()
    }
    with create(root, "", {"kind": "histograms", "histograms": described}) as file:
        for name, m in measurements.items():
            label = plain(m.label)
            file.put(name, m.hist, f"{label}, in {m.unit or 'counts'} for each bin. {m.statement}")
            file.put(f"{name}_covariance", _matrix(m, m.covariance), f"{label}: total covariance")
            for source, matrix in m.covariances.items():
                key = re.sub(r"\W+", "_", source)
                file.put(f"{name}_covariances/{key}", _matrix(m, matrix), f"{label}: {source}")
        write_submission(hepdata, spectra, f"Unfolded with unsmear {__version__}.")
    return Exported(hepdata, root, measurements)


def _paths(output: options.PathLike, overwrite: bool) -> list[Path]:
    for name in _FILES:
        check_output(Path(output, name), overwrite)
    return [Path(output, name) for name in _FILES]


def _description(m: Measurement) -> str:
    return f"{m.label}, unfolded, for jets with {m.region}. {m.statement}"


def _matrix(measurement: Measurement, values: Array) -> Hist:
    axes = (hist.axis.Variable(measurement.edges, label=plain(measurement.label)) for _ in "xy")
    return Hist(*axes, data=values)
