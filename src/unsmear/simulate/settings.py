"""Pythia settings, checked before Pythia sees them.

Pythia rejects unknown keys but reads malformed values silently: `onn` is off and `1,5` is 1.
"""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from unsmear.cards import locate, read_text
from unsmear.errors import UnsmearError, suggestion

_INTEGER = r"[+-]?\d+"
_NUMBER = r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?"
_SWITCH = r"on|off|true|false|yes|no|0|1"


def _several(item: str) -> str:
    return rf"\{{\s*({item})(\s*,\s*({item}))*\s*\}}|({item})(,({item}))*"


# For each type of setting in Pythia: what a value must match, and its name in a message.
_TYPES = {
    "Flag": (_SWITCH, "on or off"),
    "Mode": (_INTEGER, "a whole number"),
    "Parm": (_NUMBER, "a number such as 1.5"),
    "Word": (r"\S+|\{.*\}", "one word"),
    "FVec": (_several(_SWITCH), "a list such as {on, off}"),
    "MVec": (_several(_INTEGER), "a list such as {1, 2}"),
    "PVec": (_several(_NUMBER), "a list such as {1.5, 2}"),
    "WVec": (r".+", "a list of words"),
}
# The same for particle properties, as in `25:m0 = 500`, by a pattern of their names.
_PROPERTIES = {
    r"m0|mwidth|mmin|mmax|tau0|bratio|rescalebr": _TYPES["Parm"],
    r"isresonance|maydecay|isvisible|doforcewidth|doexternaldecay|taucalc|varwidth": _TYPES["Flag"],
    r"spintype|chargetype|coltype|memode": _TYPES["Mode"],
    r"onmode": (rf"{_SWITCH}|2|3", "on, off, 2 or 3"),
    r"(on|off|onpos|onneg)if(any|all|match)|products": (
        rf"{_INTEGER}(\s+{_INTEGER})*",
        "particle codes with spaces between them",
    ),
    r"(one|add)channel": (rf"{_NUMBER}(\s+{_NUMBER})+", "numbers with spaces between them"),
}


@dataclass(frozen=True)
class Setting:
    key: str
    value: str
    origin: str  # where the user wrote it

    def __str__(self) -> str:
        return f"{self.key} = {self.value}"


def parse(line: str, origin: str) -> Setting:
    """One `Key = value` line; Pythia also allows a space for the equals sign."""
    text = re.sub(r"[!#].*|\s//.*", "", line).strip()
    found = re.fullmatch(r"([\w:+-]+)(?:\s*=\s*|\s+)([^=\s].*)", text, flags=re.DOTALL)
    if not found:
        raise UnsmearError(f"{origin}: cannot read {line.strip()!r}. Write 'Key = value'.")
    return Setting(found[1].replace("::", ":"), " ".join(found[2].split()), origin)


def read_card(process: str | Path) -> list[Setting]:
    """The settings of a built-in process or of the user's .cmnd card."""
    path = locate(process, Path(__file__).parent / "processes", ".cmnd", "process")
    text = re.sub(
        r"^\s*/\*.*?\*/", lambda m: "\n" * m[0].count("\n"), read_text(path), flags=re.M | re.S
    )
    # A line that starts with neither a letter nor a digit is a comment; braces may span lines.
    entries = re.finditer(r"^[ \t]*(\w(?:[^\n{!#]|\{[^}]*\})*)", text, flags=re.MULTILINE)
    return [parse(m[1], f"{path}, line {text.count(chr(10), 0, m.start()) + 1}") for m in entries]


def check(setting: Setting, pythia: Any) -> None:
    """Raise unless the key exists and the value has the key's type."""
    key = setting.key
    if key.lower() == "main:subrun":
        raise UnsmearError(f"{setting.origin}: subruns are not supported. Make a card for each.")
    if re.match(r"-?\d+:", key):
        name = key.rsplit(":", 1)[1].lower()
        rules = [rule for names, rule in _PROPERTIES.items() if re.fullmatch(names, name)]
    else:
        rules = [
            rule for kind, rule in _TYPES.items() if getattr(pythia.settings, f"is{kind}")(key)
        ]
        if not rules:
            maps = (getattr(pythia.settings, f"get{kind}Map")("") for kind in _TYPES)
            known = [entry.name for entries in maps for entry in entries.values()]
            raise UnsmearError(
                f"{setting.origin}: Pythia has no setting {key!r}. {suggestion(key, known)}"
            )
    for pattern, wanted in rules:
        if not re.fullmatch(pattern, setting.value, flags=re.IGNORECASE):
            raise UnsmearError(f"{setting.origin}: {key} must be {wanted}, not {setting.value!r}.")
