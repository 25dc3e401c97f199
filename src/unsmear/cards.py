"""Text that users edit: TOML cards, Pythia cards and file lists."""

import tomllib
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from unsmear.errors import UnsmearError, suggestion


class Card(BaseModel):
    """Frozen settings that reject unknown keys and values of the wrong type."""

    model_config = ConfigDict(frozen=True, extra="forbid", strict=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _name_unknown_keys(cls, values: Any) -> Any:
        for key in values if isinstance(values, dict) else ():
            if key not in cls.model_fields:
                raise ValueError(f"unknown key {key!r}. {suggestion(key, cls.model_fields)}")
        return values


CardT = TypeVar("CardT", bound=Card)


def read_text(path: Path) -> str:
    """The text of a UTF-8 file, with or without a byte-order mark."""
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise UnsmearError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    except OSError as error:
        raise UnsmearError(f"Cannot read {path}: {error.strerror}.") from error


def locate(name: str | Path, folder: Path, suffix: str, what: str) -> Path:
    """The built-in card called `name` in `folder`, or else the user's file at that path."""
    built_in = {path.stem: path for path in sorted(folder.glob(f"*{suffix}"))}
    if str(name) in built_in:
        return built_in[str(name)]
    if Path(name).is_file():
        return Path(name)
    raise UnsmearError(
        f"'{name}' is neither a built-in {what} nor a file. {suggestion(str(name), built_in)}"
    )


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise UnsmearError(f"{path} is not valid TOML: {error}.") from error


def validate(kind: type[CardT], values: dict[str, Any], path: str | Path) -> CardT:
    """`values` as a card; the error gives the path to each bad key."""
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        faults = [
            f"{'.'.join(map(str, fault['loc'])).removesuffix('.constrained-str') or 'top level'}: "
            + fault["msg"].removeprefix("Value error, ")
            for fault in error.errors()
            if not {"callable", "literal[False]"} & {*fault["loc"]}  # what else a formula may be
        ]
        raise UnsmearError(f"{path}: {'; '.join(faults)}") from error
