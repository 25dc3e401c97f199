"""Layouts: where a user's file keeps each thing that unsmear reads, and the user's selection."""

from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, PositiveFloat, model_validator

from unsmear.cards import Card, locate, read_toml, validate
from unsmear.errors import UnsmearError, suggestion

_FOLDER = Path(__file__).parent / "layouts"
BUILT_IN = ("nanoaod", "pfnano", "delphes", "physlite")
IDENTITY = ("run", "luminosityBlock", "event")
TRUTH = (
    "gen",
    "Gen",
    "Jet_genJetIdx",
    "PFCands_hardFraction",
    "Pileup_nPU",
)  # starts of flat names

# An expression, or from Python a function of a mapping from branch names to awkward arrays.
Formula = Annotated[str, Field(min_length=1)] | Callable[[Any], Any]
Cuts = dict[str, Formula | Literal[False]]  # by name; false drops a cut of the base layout
LayoutLike = str | Path | Mapping[str, Any]


class Transverse(Card):
    """pt and phi, or px and py."""

    pt: Formula | None = None
    phi: Formula | None = None
    px: str | None = None
    py: str | None = None

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if missing := [name for name, formula in self._kinematics().items() if formula is None]:
            raise ValueError(f"{', '.join(missing)} cannot be worked out. Give {self.__doc__}")
        return self

    def _kinematics(self) -> dict[str, Formula | None]:
        planar = self.px and self.py
        return {
            "pt": self.pt or (planar and f"hypot({self.px}, {self.py})"),
            "phi": self.phi or (planar and f"arctan2({self.py}, {self.px})"),
        }

    def formulas(self) -> dict[str, Formula]:
        others = {k: v for k, v in self if k not in ("px", "py", "pz", "energy", "cuts")}
        return {k: v for k, v in (others | self._kinematics()).items() if v is not None}


class Objects(Transverse):
    """pt, eta and phi with mass or energy, or px, py and pz with mass or energy."""

    eta: Formula | None = None
    mass: Formula | None = None
    pz: str | None = None
    energy: str | None = None

    def _kinematics(self) -> dict[str, Formula | None]:
        known = super()._kinematics()
        pt = known["pt"]
        eta = self.eta or (self.pz and f"arcsinh(({self.pz}) / ({pt}))")
        squared = f"({self.energy})**2 - (({pt}) * cosh({eta}))**2"
        return known | {
            "eta": eta,
            "mass": self.mass or (self.energy and f"sqrt(maximum({squared}, 0))"),
        }


class TruthJets(Objects):
    __doc__ = Objects.__doc__
    cuts: Cuts = {}  # noqa: RUF012


class Jets(TruthJets):
    __doc__ = Objects.__doc__
    genJetIdx: Formula | Literal[False] | None = None


class Candidates(Objects):
    __doc__ = Objects.__doc__
    charge: Formula
    vertex: Formula
    pdgId: Formula | Literal[False] | None = None
    hardFraction: Formula | None = None


class TruthParticles(Objects):
    __doc__ = Objects.__doc__
    charge: Formula | None = None
    pdgId: Formula | None = None


class Layout(Card):
    """Formulas under their NanoAOD names. See the cards in `layouts/`."""

    tree: str
    unit: Literal["GeV", "MeV"]
    base: str | None = None
    match_radius: PositiveFloat = 0.2
    friends: dict[str, str] = {}  # noqa: RUF012
    cuts: Cuts = {}  # noqa: RUF012
    truth_cuts: Cuts = {}  # noqa: RUF012
    run: Formula | None = None
    luminosityBlock: Formula | None = None
    event: Formula | None = None
    genWeight: Formula | None = None
    PV_npvs: Formula | None = None
    Pileup_nPU: Formula | None = None
    Jet: Jets | None = None
    GenJet: TruthJets | None = None
    MET: Transverse | None = None
    GenMET: Transverse | None = None
    PFCands: Candidates | None = None
    GenCands: TruthParticles | None = None

    def formulas(self) -> dict[str, Formula]:
        """By flat name: `Jet_pt`, `genWeight`, and for cuts `Jet_failed:NAME` and the like."""
        flat: dict[str, Any] = {}
        for name, entry in self:
            if isinstance(entry, Transverse):
                flat |= {f"{name}_{field}": formula for field, formula in entry.formulas().items()}
            elif name in (*IDENTITY, "genWeight", "PV_npvs", "Pileup_nPU"):
                flat[name] = entry
        levels = {"failed": self.cuts, "genFailed": self.truth_cuts}
        levels |= {f"{k}_failed": jets.cuts for k, jets in self if isinstance(jets, TruthJets)}
        flat |= {f"{level}:{k}": cut for level, cuts in levels.items() for k, cut in cuts.items()}
        return {name: formula for name, formula in flat.items() if formula}

    def own_formulas(self) -> dict[str, Formula]:
        """Those that the user wrote."""
        inherited = built_in_layouts()[self.base].formulas() if self.base else {}
        return {name: f for name, f in self.formulas().items() if f != inherited.get(name)}


def load_layout(layout: LayoutLike) -> Layout:
    """A built-in layout by name, the card at a path, or a dict with the same keys."""
    if isinstance(layout, Mapping):
        return validate(Layout, _with_base(dict(layout), "layout"), "layout")
    if layout in BUILT_IN:
        return built_in_layouts()[str(layout)]
    path = locate(layout, _FOLDER, ".toml", "layout")
    return validate(Layout, _with_base(read_toml(path), path), path)


@cache
def built_in_layouts() -> dict[str, Layout]:
    return {name: validate(Layout, _with_base({"base": name}, name), name) for name in BUILT_IN}


def _with_base(values: dict[str, Any], where: str | Path) -> dict[str, Any]:
    if "base" not in values:
        return values
    if values["base"] not in BUILT_IN:
        hint = suggestion(str(values["base"]), BUILT_IN)
        raise UnsmearError(f"{where}: base must name a built-in layout. {hint}")
    base = _with_base(read_toml(_FOLDER / f"{values['base']}.toml"), where)
    for name, section in values.items():
        # A section with its own direction is another collection: the base's index and cuts go.
        if isinstance(section, dict) and {"phi", "px"} & section.keys():
            base.pop(name, None)
    return _merged(base, values)


def _merged(base: dict[str, Any], own: dict[str, Any]) -> dict[str, Any]:
    both = (k for k in own if isinstance(own[k], dict) and isinstance(base.get(k), dict))
    return base | own | {key: _merged(base[key], own[key]) for key in both}
