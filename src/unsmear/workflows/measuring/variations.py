"""Which variations a data set gets, from the user's options and from its model."""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from unsmear.errors import UnsmearError, suggestion
from unsmear.learn.model_file import ModelFile, read_model
from unsmear.results.tally import DATA, ENSEMBLE, PRIOR, Variation
from unsmear.unfold.bootstrap import REPLICAS
from unsmear.unfold.recipes import RECIPES
from unsmear.workflows.inputs.opening import first_difference
from unsmear.workflows.options import check_range

SHIFTS = ("scale", "resolution", "weight")
MAX_REPLICAS = 200


def parse_systematics(specs: Sequence[str], kinds: Collection[str]) -> list[Variation]:
    """From `NAME=KIND:VALUE`. A shift of scale goes up and down."""
    variations = []
    for spec in [specs] if isinstance(specs, str) else specs:
        found = re.fullmatch(r"\s*([A-Za-z]\w*)\s*=\s*(\w+)\s*:\s*(\S.*?)\s*", spec, re.ASCII)
        if not found:
            raise UnsmearError(
                f"--systematic takes NAME=KIND:VALUE, such as jes=scale:0.03, not {spec!r}. A name "
                "is made of letters, digits and '_'."
            )
        name, kind, value = found.groups()
        if kind not in kinds:
            raise UnsmearError(f"--systematic has no kind {kind!r} here. {suggestion(kind, kinds)}")
        if kind == "scale":
            size = _share(value, spec)
            variations.append(Variation(f"{name}Up", name, f"scale:{size}", 0.5))
            variations.append(Variation(f"{name}Down", name, f"scale:{-size}", 0.5))
        elif kind == "resolution":
            variations.append(Variation(name, name, f"resolution:{_share(value, spec)}"))
        elif kind == "model":
            other = read_model(Path(value).expanduser(), "unfold")
            variations.append(Variation(name, name, f"model:{other.hash}:{other.path.resolve()}"))
        else:
            variations.append(Variation(name, name, f"{kind}:{value}"))
    return variations


def _share(text: str, spec: str) -> float:
    try:
        size = abs(float(text.removesuffix("%"))) / (100 if text.endswith("%") else 1)
        if size < 0.5:
            return size
    except ValueError:
        pass
    raise UnsmearError(f"--systematic {spec!r} needs a share below 0.5, such as 0.03 or 3%.")


def other_model(change: str, nominal: ModelFile) -> ModelFile:
    """The model of a `model:HASH:PATH` change."""
    _, digest, path = change.split(":", 2)
    other = read_model(Path(path), "unfold")
    if other.hash != digest:
        raise UnsmearError(f"{path} has changed since it was named as a systematic. Name it again.")
    # Another detector or shower is what such a model is for; other jets or cuts are a mistake.
    same = {k: v for k, v in other.settings["origin"].items() if k != "detector"}
    if difference := first_difference(nominal.settings["origin"], same):
        raise UnsmearError(f"{path} differs from the nominal model in its {difference}.")
    return other


def replicas_of(n: int | None, model: ModelFile | None, storing: bool = False) -> list[Variation]:
    """By default none where they add nothing to counting, or would take days."""
    check_range("--replicas", n, 0, MAX_REPLICAS)
    if n is not None and 0 < n < 10:
        raise UnsmearError(f"--replicas must be 0 or at least 10 for a covariance, not {n}.")
    if n is None:
        quick = model is not None and RECIPES[model.settings["recipe"]].whole_events
        n = REPLICAS if model and quick and (storing or not model.settings["dedicated"]) else 0
    return [Variation(f"replica{r}", DATA, f"replica:{r}", 1 / (n - 1)) for r in range(n)]


def of_model(model: ModelFile) -> list[Variation]:
    """Its members, and the changes that show its dependence on the prior."""
    variations = [Variation(**row) for row in model.settings.get("members", [])]
    if RECIPES[model.settings["recipe"]].whole_events:
        if model.tensors.get("refolds", True):
            variations.append(Variation("priorRefolded", PRIOR, "prior:refolded"))
        if "closure" in model.tensors and (model.tensors["closure"] != 1).any():
            variations.append(Variation("priorClosure", PRIOR, "prior:closure"))
        if not model.settings["dedicated"]:
            variations.append(Variation("priorAverage", PRIOR, "prior:average"))
    return variations


def of_backgrounds(uncertainties: Mapping[str, float | None]) -> list[Variation]:
    return [
        Variation(
            f"normalisation_{name.replace('-', '_')}",
            f"normalisation of {name}",
            f"background:{size}:{name}",
        )
        for name, size in uncertainties.items()
        if size is not None
    ]


def check_names(variations: Sequence[Variation]) -> None:
    for name, count in Counter(variation.name for variation in variations).items():
        if count > 1:
            raise UnsmearError(
                f"Two variations are named {name!r}. Give --systematic another name."
            )


def as_members(variations: Sequence[Variation], ensemble: int) -> list[Variation]:
    """What a model file lists of the members that were trained for these and for an ensemble."""
    members = [replace(v, change=f"member:{v.name}") for v in variations]
    names = (f"ensemble{i}" for i in range(ensemble))
    return members + [Variation(n, ENSEMBLE, f"member:{n}", 1 / (ensemble - 1)) for n in names]


def not_evaluated(
    variations: Sequence[Variation], adapts: bool, backgrounds: Mapping[str, float | None]
) -> list[str]:
    """The uncertainties that a full measurement has and these variations lack."""
    have = {variation.uncertainty for variation in variations}
    own = have - {DATA, ENSEMBLE, PRIOR, *(f"normalisation of {name}" for name in backgrounds)}
    lacking = {
        "statistics through the context": adapts and DATA not in have,
        ENSEMBLE: ENSEMBLE not in have,
        "other systematics" if own else "detector and model systematics": True,
        PRIOR: PRIOR not in have,
        f"most of the {PRIOR}": PRIOR in have and not adapts,
    }
    lacking |= {f"normalisation of {n}": f"normalisation of {n}" not in have for n in backgrounds}
    return [name for name, missing in lacking.items() if missing]
