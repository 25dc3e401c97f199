"""Outputs that appear whole or not at all."""

import os
import secrets
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from unsmear.errors import UnsmearError


def existing_parent(path: Path) -> Path:
    return next(parent for parent in path.absolute().parents if parent.exists())


def check_output(path: Path, overwrite: bool, inputs: Collection[str] = ()) -> None:
    """Raise now, before any long job, if `path` could not be written at its end.

    `inputs` are resolved paths.
    """
    if path.is_dir():
        raise UnsmearError(f"{path} is a folder. Give the name of a file.")
    if str(path.resolve()) in inputs:
        raise UnsmearError(f"{path} is an input, and inputs are never replaced. Use another name.")
    if path.exists() and not overwrite:
        raise UnsmearError(f"{path} already exists. Pass --overwrite to replace it.")
    folder = existing_parent(path)
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise UnsmearError(f"Cannot write {path}: {folder} is no writable folder. Use another -o.")


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """A hidden name to write to, which becomes `path` only if the block finishes."""
    partial = path.with_name(f".{secrets.token_hex(6)}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield partial
        partial.replace(path)
    except OSError as error:
        raise UnsmearError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        partial.unlink(missing_ok=True)
