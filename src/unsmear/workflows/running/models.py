"""Choosing the model for some files: the user's own, or one that ships with unsmear."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from torch import Tensor

from unsmear.errors import UnsmearError
from unsmear.io.atomic import atomic
from unsmear.io.source import Source
from unsmear.learn.model_file import ModelFile, read_model, serialise
from unsmear.unfold.context import Context
from unsmear.unfold.novelty import remarks
from unsmear.workflows.inputs.opening import first_difference, log
from unsmear.workflows.options import PathLike

SHIPPED = Path(__file__).parents[2] / "pretrained"
_HOW_TO_TRAIN = {
    "unfold": "unsmear unfold train SIMULATION -o MODEL",
    "pileup": "unsmear pileup train --noisy FILES --clean FILES -o MODEL",
}


@dataclass(frozen=True)
class Trained:
    """A model on disk."""

    path: Path
    trained_on: str
    steps: int
    validation_loss: float
    left_out: Mapping[str, int] = field(default_factory=dict)  # counts, by the reason
    validation: Sequence[object] = ()  # verdicts on held-out events

    def __str__(self) -> str:
        counts = [f"{n:,} {reason}" for reason, n in self.left_out.items() if n]
        return (
            f"Wrote {self.path}: {self.steps:,} steps on {self.trained_on}, "
            f"validation loss {self.validation_loss:.4f}."
        ) + "".join(f"\n  {line}" for line in [*counts, *self.validation])


def choose_model(
    kind: str, path: PathLike | None, origin: dict[str, Any], first: Source, force: bool
) -> ModelFile:
    """The model at `path`, or else the shipped one that was trained for exactly this origin."""
    remedy = f"Train one with `{_HOW_TO_TRAIN[kind]}` and pass it with --model"
    if path is None:
        for shipped in sorted(SHIPPED.glob(f"{kind}-*.safetensors")):
            model = read_model(shipped, kind)
            trained = model.settings["origin"]
            if trained.keys() <= origin.keys() and not first_difference(trained, origin):
                return model
        known = "detector" in origin
        cause = (
            f"these settings of {origin['detector']['name']}" if known else "its unknown detector"
        )
        raise UnsmearError(f"{first}: no model ships for {cause}. {remedy}.")
    model = read_model(Path(path), kind)
    if not force and (difference := first_difference(model.settings["origin"], origin)):
        raise UnsmearError(
            f"{first} differs from the training of {path} in its {difference}, so the model would "
            f"give wrong results. {remedy}, or insist with --force."
        )
    return model


def warnings(
    model: ModelFile, context: Context, sources: Sequence[Source], subtracted: bool = False
) -> list[str]:
    """Reasons not to trust an unfolder on this data set, which are also logged."""
    settings = model.settings
    sums = context.sums if settings["uses_met"] else context.sums.without_met()
    if subtracted and not sums.density.sum() > 0:
        raise UnsmearError(
            "The backgrounds have more jets than the data. Check --normalise and --luminosity."
        )
    notes = remarks(sums, settings["seen"], adapts=not settings["dedicated"])
    seeds = {row["seed"] for source in sources for row in source.provenance}
    shared = {*context.excerpt.jet_hashes().tolist()} & {*settings.get("marks", ())}
    if shared or seeds & {*settings["sample_seeds"]}:
        notes.append("The model was trained on some of these events: they are no fair test.")
    for note in notes:
        log.warning("%s", note)
    return notes


def describe(model: ModelFile) -> dict[str, Any]:
    """What a friend records of its model. A shipped one goes by its name alone."""
    path = model.path.name if model.path.parent == SHIPPED else str(model.path.resolve())
    return {"model": path, "model_hash": model.hash, "recipe": model.settings["recipe"]}


def find_model(friend: Source) -> ModelFile | None:
    """The model that a friend names, unchanged: where it was, beside the friend, or right here."""
    made = friend.provenance[0]
    path = SHIPPED / made["model"]  # an absolute path stands as it is
    for place in (path, Path(friend.location.file).with_name(path.name), Path(path.name)):
        with suppress(UnsmearError):
            if (model := read_model(place)).hash == made["model_hash"]:
                return model
    return None


def save_model(path: Path, tensors: Mapping[str, Tensor], settings: dict[str, Any]) -> None:
    with atomic(path) as partial:
        partial.write_bytes(serialise(tensors, settings))
