"""The schema of detector cards. The built-in cards in `detectors/` explain every key."""

from itertools import pairwise
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, NonNegativeFloat, PositiveFloat, model_validator

from unsmear.cards import Card, locate, read_toml, validate
from unsmear.errors import UnsmearError


def _rising(values: list[float]) -> list[float]:
    if not values or any(a >= b for a, b in pairwise(values)):
        raise ValueError("give one or more values, in rising order")
    return values


Probability = Annotated[float, Field(ge=0, le=1)]
Rising = Annotated[list[PositiveFloat], AfterValidator(_rising)]
Quadratic = Annotated[list[float], Field(min_length=3, max_length=3)]


class Table(Card):
    """A section whose lists are the columns of one table."""

    @model_validator(mode="after")
    def _equal_lengths(self) -> Self:
        lengths = {key: len(value) for key, value in self if isinstance(value, list)}
        if len(set(lengths.values())) > 1:
            raise ValueError(f"these lists must be equally long: {lengths}")
        return self


class PtSmearing(Card):
    offset: PositiveFloat
    slope: float
    pivot: NonNegativeFloat
    noise: NonNegativeFloat
    stochastic: NonNegativeFloat
    constant: NonNegativeFloat


class AngleSmearing(Card):
    eta: Quadratic
    phi: Quadratic
    flat_above: PositiveFloat


class MassSmearing(Table):
    pt: Rising
    median: list[PositiveFloat]
    width: list[NonNegativeFloat]
    pt_correlation: Annotated[float, Field(ge=-1, le=1)]


class Efficiency(Table):
    pt: Rising
    value: list[Probability]


class Fakes(Card):
    per_event: Annotated[float, Field(ge=0, le=100)]
    mean_excess_pt: PositiveFloat
    mass_over_pt: NonNegativeFloat


class SoftTerm(Card):
    soft_response: NonNegativeFloat
    soft_stochastic: NonNegativeFloat


class JetDetector(Card):
    kind: Literal["jets"]
    min_pt: PositiveFloat
    max_eta: PositiveFloat
    pt: PtSmearing
    angles: AngleSmearing
    mass: MassSmearing
    efficiency: Efficiency
    fakes: Fakes
    met: SoftTerm


class Tracks(Table):
    min_pt: NonNegativeFloat
    max_eta: Rising
    efficiency: list[Probability]
    resolution: list[NonNegativeFloat]


class Vertices(Card):
    spread: PositiveFloat
    window: NonNegativeFloat


class Calorimeter(Card):
    cell: Annotated[float, Field(ge=1e-3, le=1)]
    stochastic: NonNegativeFloat
    constant: NonNegativeFloat
    min_energy: NonNegativeFloat


class ParticleDetector(Card):
    kind: Literal["particles"]
    max_eta: PositiveFloat
    min_jet_pt: PositiveFloat
    massless: bool
    tracks: Tracks
    vertices: Vertices
    ecal: Calorimeter | None = None
    hcal: Calorimeter | None = None


Detector = JetDetector | ParticleDetector


def load_detector(name: str | Path) -> Detector:
    """A built-in detector, or the card at a path."""
    path = locate(name, Path(__file__).parent / "detectors", ".toml", "detector")
    values = read_toml(path)
    match values.get("kind"):
        case "jets":
            return validate(JetDetector, values, path)
        case "particles":
            return validate(ParticleDetector, values, path)
    raise UnsmearError(f'{path}: a detector card starts with kind = "jets" or kind = "particles".')
