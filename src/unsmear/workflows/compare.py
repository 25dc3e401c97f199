"""From a sample's files and friends to its histograms."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from unsmear.errors import UnsmearError
from unsmear.io.friends import joined_chunks
from unsmear.io.source import Source
from unsmear.physics.kinematics import is_sound
from unsmear.physics.observables import N_BINS
from unsmear.physics.ragged import Array, Events, Ragged
from unsmear.results.comparison import Comparison, Level, Spectra
from unsmear.unfold.binned import BINNED, iterative_bayes
from unsmear.workflows.jet_inputs import clean, kinematics, partners, selected_truth
from unsmear.workflows.selection import event_weights, passes, selected

Friends = Mapping[str, Source]
DETECTOR = "detector"
_OF_EVENTS = ("genWeight", "failed", "genFailed")
# What must be the same in all friends of one tag, and the option that makes it so.
_SHARED = {
    "method": ("methods", "--tag"),
    "settings": ("settings", "--puppi"),
    "radius": ("jet radii", "--radius"),
    "model_hash": ("models", "--model"),
    "context_hash": ("contexts", "--context"),
}


def has(source: Source, collection: str) -> bool:
    return source.present(kinematics(collection)) == kinematics(collection)


def check_friends(sources: Sequence[Source], friends: Sequence[Friends]) -> None:
    """Raise unless every file has the same friends, made in the same way."""
    for tag in sorted({tag for found in friends for tag in found}):
        for source, found in zip(sources, friends, strict=True):
            if tag not in found:
                raise UnsmearError(
                    f"{source} has no {tag!r} friend, but other files of its sample do. "
                    "Apply the method to all of them, or report them apart."
                )
        rows = [(found[tag], row) for found in friends for row in found[tag].provenance]
        for key, (what, option) in _SHARED.items():
            if others := [friend for friend, row in rows if row.get(key) != rows[0][1].get(key)]:
                raise UnsmearError(
                    f"{rows[0][0]} and {others[0]} mix {what}. Apply the method to the whole "
                    f"sample in one run or with one {option}, or report the files apart."
                )


def compare(
    sources: Sequence[Source], friends: Sequence[Friends], chunk_size: int | None
) -> Comparison:
    comparison = Comparison(Spectra() if has(sources[0], "GenJet") else None)
    if has(sources[0], "Jet"):
        comparison.levels[DETECTOR] = Level(DETECTOR)
    for tag, friend in friends[0].items():
        comparison.levels[tag] = Level(friend.provenance[0].get("method", "unfolded"))
    if not comparison.levels:
        sources[0].require(kinematics("Jet"), "for a report on a file without friends")
    for source, found in zip(sources, friends, strict=True):
        names = [*source.fields("Jet"), *source.fields("GenJet"), *source.present(_OF_EVENTS)]
        for events, joined in joined_chunks(source, names, found, chunk_size):
            _fill(comparison, events, joined, found, source.match_radius)
    return comparison


def _fill(
    comparison: Comparison,
    events: Events,
    joined: Mapping[str, Events],
    friends: Friends,
    radius: float,
) -> None:
    weight, passed, truth_passed = (
        event_weights(events),
        passes(events),
        passes(events, "genFailed"),
    )
    measured: dict[str, Ragged] = {t: f["CleanJet"] for t, f in joined.items() if "CleanJet" in f}
    if DETECTOR in comparison.levels:
        measured[DETECTOR] = events["Jet"]
    measured = {tag: selected(jets, passed) for tag, jets in measured.items()}
    partner: dict[str, Array] = {}
    if comparison.truth:
        stored = selected_truth(events)
        truth = clean(stored)
        comparison.truth.fill(truth, weight * truth_passed)
        partner = {tag: partners(clean(jets), stored, radius) for tag, jets in measured.items()}
    for tag, level in comparison.levels.items():
        # An unfolded jet keeps the truth partner of the jet that it was made from.
        base = tag if tag in measured else friends[tag].provenance[0]["jets"] or DETECTOR
        sound = is_sound(measured[base])
        if tag != base and not np.array_equal(sound, joined[tag]["UnfoldedJet"]["status"] < 2):
            raise UnsmearError(
                f"{friends[tag]} was made with another selection. Give the same --layout."
            )
        jets = clean(measured[tag]) if tag == base else joined[tag]["UnfoldedJet"].where(sound)
        level.spectra.fill(jets, weight * passed)
        if comparison.truth:
            level.fill_matched(jets, truth, partner[base], weight * passed * truth_passed)


def add_cross_check(comparison: Comparison, friends: Friends) -> list[str]:
    """Iterative Bayes, from the migrations in the first unfolding's model. Returns any notes."""
    made = [friend.provenance[0] for friend in friends.values() if friend.kind == "unfolded"]
    if not made:
        return []
    from unsmear.workflows.models import find_model  # imports torch

    model = find_model(made[0])
    if model is None:
        name = Path(made[0]["model"]).name
        return [f"No iterative Bayes cross-check: the model {name} has moved or changed."]
    detector = comparison.levels[made[0]["jets"] or DETECTOR].spectra
    for name, counts in zip(BINNED, model.tensors["migrations"].numpy(), strict=True):
        observed = detector[name].values().reshape(N_BINS, -1).sum(1)
        comparison.binned[name] = iterative_bayes(observed, counts.astype(np.float64))
    return []
