"""The closure table, as text cells that the terminal and the page both show."""

from typing import Any

_DISTANCES = {"pt": "W1 pT [GeV]", "mass": "W1 mass [GeV]", "recoil": "W1 recoil [GeV]"}
_RESPONSES = {"pt": "pT", "mass": "mass"}


def closure_table(metrics: dict[str, Any]) -> list[list[str]]:
    """A header and a row for each level, from `Comparison.metrics`."""
    if not any("matched" in level for level in metrics.values()):
        rows = [[tag, f"{level['fiducial_jets']:,.0f}"] for tag, level in metrics.items()]
        return [["", "weighted fiducial jets"], *rows]
    header = ["", *_DISTANCES.values()]
    header += [f"{label} {what}" for label in _RESPONSES.values() for what in ("bias", "res.")]
    table = [header]
    for tag, level in metrics.items():
        row = [tag, *(f"{level['matched'][name]['wasserstein']:.2f}" for name in _DISTANCES)]
        for name in _RESPONSES:
            response = level["hard_response"][name]
            row += [f"{response['bias']:+.1%}", f"{response['resolution']:.1%}"]
        table.append(["-" if "nan" in cell and cell is not tag else cell for cell in row])
    return table


def as_text(table: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    lines = (
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in table
    )
    return "\n".join(lines)
