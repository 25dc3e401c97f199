"""Systematic changes of a file's jets or weights, made while it is read."""

from dataclasses import dataclass

import awkward as ak
import numpy as np

from unsmear.io.layout import Layout
from unsmear.physics.hashing import checksum, keyed_normal
from unsmear.physics.kinematics import is_sound, polar, transverse, transverse_sum
from unsmear.physics.ragged import Array, Events

_SCALED = ("pt", "mass", "px", "py", "pz", "energy")


@dataclass(frozen=True)
class Shift:
    """Jets grow by the share `scale`, and are smeared by the relative width `resolution`."""

    scale: float = 0.0
    resolution: float = 0.0
    threshold: float = 0.0  # GeV: a jet that falls below this would not have been stored

    def __call__(self, events: Events, prefix: str = "") -> tuple[Events, Array]:
        """The shifted `Jet` and `MET` of that prefix, and each jet's factor."""
        jets = events[f"{prefix}Jet"]
        noise = keyed_normal(checksum(jets.size, [jets.eta, jets.phi]), 0, 1)[:, 0]
        factor = (1 + self.scale) * np.exp(self.resolution * (noise - self.resolution / 2))
        pt = jets.pt * factor
        lost = (pt < self.threshold) & (jets.pt >= self.threshold)
        changed: Events = {
            f"{prefix}Jet": jets.replace(
                pt=np.where(lost, np.float32("nan"), pt), mass=jets.mass * factor
            )
        }
        if f"{prefix}MET_pt" in events:
            gain = transverse_sum(jets.replace(pt=pt - jets.pt).where(is_sound(jets)))
            met = transverse(events, f"{prefix}MET") - gain
            for name, values in polar(f"{prefix}MET", met).items():
                changed[name] = np.where(gain == 0, events[name], values).astype(np.float32)
        return changed, factor


def plain_branches(layout: Layout, keys: set[str]) -> dict[str, str]:
    """Of the branches `keys`, those that a shift changes, by flat name."""
    formulas = {f"Jet_{field}": getattr(layout.Jet, field) for field in _SCALED}
    formulas |= {f"MET_{field}": formula for field, formula in layout.MET or ()}
    return {name: formula for name, formula in formulas.items() if formula in keys}


def shifted_branch(name: str, raw: ak.Array, events: Events, factor: Array, unit: str) -> ak.Array:
    """The branch behind a flat name, as cuts and weights must see it after the shift."""
    collection, _, field = name.partition("_")
    if collection == "Jet":
        return raw * (factor if raw.ndim == 1 else ak.unflatten(factor, events["Jet"].counts))
    pt, phi = events["MET_pt"] * (1000 if unit == "MeV" else 1), events["MET_phi"]
    return 0 * raw + {"pt": pt, "phi": phi, "px": pt * np.cos(phi), "py": pt * np.sin(phi)}[field]
