"""The one error that unsmear raises for bad input."""

from collections.abc import Iterable
from difflib import get_close_matches
from importlib import import_module
from types import ModuleType


class UnsmearError(Exception):
    """Bad input. The message names the file, the cause and the remedy."""


def suggestion(word: str, valid: Iterable[str]) -> str:
    """A sentence that names the valid word nearest to `word`, or lists a short choice.

    >>> suggestion("tbar", ["ttbar", "dijet"])
    "Did you mean 'ttbar'?"
    """
    spelling = {name.lower(): name for name in valid}
    if close := get_close_matches(word.lower(), spelling, n=1):
        return f"Did you mean {spelling[close[0]]!r}?"
    if 0 < len(spelling) <= 20:
        return f"Choose from: {', '.join(spelling.values())}."
    return "Check the spelling."


def optional(module: str, purpose: str, extra: str) -> ModuleType:
    """A library that comes with one of unsmear's extras."""
    try:
        return import_module(module)
    except ImportError as error:
        raise UnsmearError(
            f"{purpose} needs {module}. Install unsmear with its extra: pip install '.[{extra}]'"
        ) from error
