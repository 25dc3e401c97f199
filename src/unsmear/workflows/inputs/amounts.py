"""Luminosities and normalisations as users type them: `139/fb+-1.7%`, `60pb`, `2500 ± 10%`."""

import re
from collections.abc import Mapping

from unsmear.errors import UnsmearError
from unsmear.results.measurement import Amount

_NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?"
CROSS_SECTIONS = {"ab": 1e-6, "fb": 1e-3, "pb": 1.0, "nb": 1e3}
_LUMINOSITIES = {"": 1.0} | {
    form.format(unit): 1 / size
    for unit, size in CROSS_SECTIONS.items()
    for form in ("/{}", "{}-1", "{}^-1")
}


def parse(text: str, units: Mapping[str, float]) -> tuple[float | None, str, float | None] | None:
    """The value in the base unit, the unit as typed and the relative uncertainty; None if bad."""
    pattern = rf"(?:({_NUMBER})([^+±]*))?(?:(?:\+/?-|±)({_NUMBER})%)?"
    found = re.fullmatch(pattern, "".join(text.split()), re.IGNORECASE)
    if not found or (found[1] and (found[2] not in units or not 0 < float(found[1]) < 1e30)):
        return None
    value = float(found[1]) * units[found[2]] if found[1] else None
    return value, found[2] or "", float(found[3]) / 100 if found[3] else None


def parse_luminosity(luminosity: str | float | None) -> Amount | None:
    """In 1/pb."""
    if luminosity is None:
        return None
    value, _, uncertainty = parse(str(luminosity), _LUMINOSITIES) or (None, "", None)
    if value is None:
        raise UnsmearError(
            f"--luminosity takes a positive value such as 139/fb or 500/pb+-2%, not {luminosity!r}."
        )
    return Amount(value, uncertainty)
