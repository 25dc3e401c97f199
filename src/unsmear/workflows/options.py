"""Arguments that several verbs share, with their help texts."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

from unsmear.errors import UnsmearError, suggestion


def _all_as_typed(_: Any, tokens: Sequence[Any]) -> list[str]:
    return [token.value for token in tokens]


PathLike = Annotated[str | Path, Parameter(metavar="PATH")]
Files = Annotated[
    str | Path | Sequence[str | Path],
    Parameter(
        converter=_all_as_typed,
        n_tokens=-1,
        consume_multiple=True,
        metavar="FILE",
        show_default=False,
    ),
]
Output = Annotated[PathLike, Parameter(alias="-o")]
OutputFolder = Annotated[
    PathLike | None,
    Parameter(alias="-o", help="The folder for the friends. Default: beside each input."),
]
LayoutName = Annotated[
    str | Path | Mapping[str, Any] | None,
    Parameter(
        converter=lambda _, tokens: tokens[0].value,
        accepts_keys=False,
        n_tokens=1,
        metavar="NAME|FILE",
        help="A built-in layout or a TOML file. Default: recognised from the branches.",
    ),
]
Mix = Annotated[
    str | None,
    Parameter(help="Weight the samples: cross-section, or a=0.4,b=0.6, or a=830pb,b=60pb."),
]
FriendsFolder = Annotated[
    PathLike | None,
    Parameter(help="The folder that holds the friends. Default: beside each input."),
]
JetsTag = Annotated[
    str | None, Parameter(help="Use CleanJet and CleanMET of the pileup friend with this tag.")
]
Device = Annotated[Literal["auto", "cpu", "cuda", "mps"], Parameter(help="Where networks run.")]
Workers = Annotated[int | None, Parameter(help="Cores to use. Default: all.")]
Scheduler = Annotated[
    Any,
    Parameter(
        converter=lambda _, tokens: tokens[0].value,
        n_tokens=1,
        metavar="ADDRESS",
        help="Run on this Dask scheduler. From Python, also a Client.",
    ),
]
Systematics = Annotated[
    Sequence[str],
    Parameter(
        show_default=False,
        help="NAME=scale:0.03, NAME=resolution:0.05, NAME=weight:EXPRESSION or NAME=model:FILE. "
        "May be repeated.",
    ),
]
Replicas = Annotated[
    int | None,
    Parameter(help="Bootstrap replicas, or 0. Default: those in the friends, or else 50."),
]
Luminosity = Annotated[
    str | float | None,
    Parameter(help="The integrated luminosity, such as 139/fb or 139/fb+-1.7%. A number is /pb."),
]
MinPt = Annotated[float, Parameter(help="Fiducial jets have a pT above this, in GeV.")]
MaxEta = Annotated[float, Parameter(help="Fiducial jets have an |eta| below this.")]
ChunkSize = Annotated[
    int | None, Parameter(help="Events read at a time. Default: about 20 MB of them.")
]
Steps = Annotated[
    int | None, Parameter(help="Training steps. Default: chosen from the size of the input.")
]
Seed = Annotated[int, Parameter(help="The seed of the random numbers.")]
Tag = Annotated[str | None, Parameter(help="X.root gets the friend X.TAG.root.")]
UnfoldedTag = Annotated[str | None, Parameter(help="Use only the unfolding with this tag.")]
Overwrite = Annotated[bool, Parameter(help="Replace outputs that exist.")]
Force = Annotated[
    bool, Parameter(help="Go on although the input is known to differ from the model's training.")
]


def check_range(option: str, value: float | None, low: float, high: float = float("inf")) -> None:
    if value is not None and not low <= value <= high:
        allowed = f"at least {low:,}" if high == float("inf") else f"from {low:,} to {high:,}"
        raise UnsmearError(f"{option} must be {allowed}, not {value}.")


def check_common(
    seed: int = 0,
    steps: int | None = None,
    chunk_size: int | None = None,
) -> None:
    check_range("--seed", seed, 0, 2**32 - 1)
    for option, value in {
        "--steps": steps,
        "--chunk-size": chunk_size,
    }.items():
        check_range(option, value, 1)


def check_choice(option: str, value: str, valid: Collection[str]) -> None:
    if value not in valid:
        raise UnsmearError(f"{option} cannot be {value!r}. {suggestion(value, valid)}")
