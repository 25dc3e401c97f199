"""Layouts: which branch of a user's file holds each thing that unsmear reads."""

from functools import cache
from pathlib import Path
from typing import Literal

from pydantic import PositiveFloat

from unsmear.cards import Card, locate, read_toml, validate

_FOLDER = Path(__file__).parent / "layouts"
BUILT_IN = ("nanoaod", "delphes", "physlite")
IDENTITY = ("run", "luminosityBlock", "event")


class Transverse(Card):
    pt: str
    phi: str


class Objects(Transverse):
    eta: str
    mass: str


class Jets(Objects):
    genJetIdx: str | None = None


class Candidates(Objects):
    charge: str
    vertex: str
    hardFraction: str | None = None


class TruthParticles(Objects):
    charge: str | None = None
    pdgId: str | None = None


class Layout(Card):
    """Branch names under their NanoAOD names. See the cards in `layouts/`."""

    tree: str
    unit: Literal["GeV", "MeV"]
    match_radius: PositiveFloat = 0.2
    run: str | None = None
    luminosityBlock: str | None = None
    event: str | None = None
    genWeight: str | None = None
    PV_npvs: str | None = None
    Pileup_nPU: str | None = None
    Jet: Jets | None = None
    GenJet: Objects | None = None
    MET: Transverse | None = None
    GenMET: Transverse | None = None
    PFCands: Candidates | None = None
    GenCands: TruthParticles | None = None

    @property
    def branches(self) -> dict[str, str]:
        """The branch for each flat name, such as `Jet_pt`."""
        flat: dict[str, str] = {}
        entries = self.model_dump(exclude={"tree", "unit", "match_radius"}, exclude_none=True)
        for name, entry in entries.items():
            fields = entry if isinstance(entry, dict) else {"": entry}
            flat |= {f"{name}_{field}".rstrip("_"): branch for field, branch in fields.items()}
        return flat


def load_layout(name: str | Path) -> Layout:
    """A built-in layout, or the card at a path."""
    path = locate(name, _FOLDER, ".toml", "layout")
    return validate(Layout, read_toml(path), path)


@cache
def built_in_layouts() -> dict[str, Layout]:
    return {name: load_layout(name) for name in BUILT_IN}
