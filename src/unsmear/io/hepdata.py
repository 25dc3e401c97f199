"""Writing a HEPData submission."""

import re
import tempfile
from collections.abc import Sequence
from contextlib import chdir
from dataclasses import dataclass
from itertools import pairwise, product
from pathlib import Path
from typing import Any

import hepdata_lib
import numpy as np

from unsmear.io.atomic import atomic
from unsmear.physics.ragged import Array


@dataclass(frozen=True)
class Spectrum:
    """Values for each bin, which are written divided by its width."""

    name: str
    label: str  # with the unit in brackets
    edges: Array
    values: Array
    unit: str  # pb, or empty for counts
    covariances: dict[str, Array]
    description: str


def write_submission(path: Path, spectra: Sequence[Spectrum], comment: str) -> None:
    submission = hepdata_lib.Submission()
    submission.comment = comment
    for spectrum in spectra:
        for table in _tables(spectrum):
            submission.add_table(table)
    with tempfile.TemporaryDirectory() as scratch:
        with chdir(scratch):  # the archive always goes to the working directory
            submission.create_files("files")
        with atomic(path) as partial:
            partial.write_bytes(Path(scratch, "submission.tar.gz").read_bytes())


def _tables(spectrum: Spectrum) -> list[Any]:
    found = re.fullmatch(r"(.*?)\s*\[([^\[]*)\]", spectrum.label)
    title, unit = found.groups() if found else (spectrum.label, "")
    bins, widths = list(pairwise(spectrum.edges.tolist())), np.diff(spectrum.edges)
    quantity = "Differential cross section" if spectrum.unit else "Density"
    per_width = f"{spectrum.unit or 1}/{unit}" if unit else spectrum.unit
    measured = _variable(quantity, per_width, (spectrum.values / widths).tolist())
    for name, covariance in spectrum.covariances.items():
        if covariance.any():  # HEPData refuses an uncertainty of zero
            error = hepdata_lib.Uncertainty(name)
            error.values = (np.sqrt(np.diag(covariance)) / widths).tolist()
            measured.add_uncertainty(error)
    total = np.sum(list(spectrum.covariances.values()), axis=0) / np.outer(widths, widths)
    rows, columns = zip(*product(bins, bins), strict=True)
    contents = {
        spectrum.name: (spectrum.description, [_variable(title, unit, bins, True), measured]),
        f"{spectrum.name} covariance": (
            f"The total covariance of the table {spectrum.name}. {spectrum.description}",
            [
                _variable(f"{title}, first bin", unit, rows, True),
                _variable(f"{title}, second bin", unit, columns, True),
                _variable("Covariance", per_width and f"({per_width})^2", total.ravel().tolist()),
            ],
        ),
    }
    tables = []
    for name, (description, variables) in contents.items():
        tables.append(table := hepdata_lib.Table(name))
        table.description, table.location = description, "unsmear export"
        for variable in variables:
            table.add_variable(variable)
    return tables


def _variable(name: str, unit: str, values: Sequence[Any], is_axis: bool = False) -> Any:
    variable = hepdata_lib.Variable(
        name,
        is_independent=is_axis,
        is_binned=is_axis,
        units=unit,
        zero_uncertainties_warning=False,
    )
    variable.values, variable.digits = values, 8  # fewer would spoil the covariance's inverse
    return variable
