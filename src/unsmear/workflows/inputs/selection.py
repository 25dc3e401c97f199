"""A layout's cuts and weights on chunks of events, and counts of what the cuts reject."""

from collections import Counter
from typing import Any

import numpy as np

from unsmear.io.layout import built_in_layouts
from unsmear.io.source import Source
from unsmear.physics.kinematics import is_sound
from unsmear.physics.ragged import Array, Events, Ragged, n_events

DETECTOR_CUTS, TRUTH_CUTS = ("failed", "Jet_failed"), ("genFailed", "GenJet_failed")


def event_weights(events: Events) -> Array:
    """`genWeight`, 1 without it and 0 where it is not finite."""
    weight = events.get("genWeight", np.ones(n_events(events)))
    return np.where(np.isfinite(weight), weight, 0).astype(np.float64)


def passes(events: Events, level: str = "failed") -> Array:
    """Whether each event passes the cuts of the detector level, or of `genFailed`."""
    return events.get(level, np.zeros(n_events(events))) == 0


def selected(jets: Ragged, event_passes: Array) -> Ragged:
    """Rejected jets get a pT of NaN, so that they are left out like any other unusable jet."""
    keep = event_passes[jets.event] & (jets.columns.get("failed", 0) == 0)
    return jets.replace(pt=np.where(keep, jets.pt, np.float32("nan")))


def rejections(source: Source, jets: Ragged, events: Events, truth: bool = False) -> Counter[str]:
    """The jets that are left out, each under the first reason that applies."""
    of_events, of_jets = TRUTH_CUTS if truth else DETECTOR_CUTS
    kind = "truth jets" if truth else "jets"
    reasons = [f"{kind} in events that fail {cut!r}" for cut in source.cuts(of_events)]
    event_cut = events.get(of_events, np.zeros(len(jets), int))[jets.event]
    jet_cut = np.where(event_cut, 0, jets.columns.get("failed", 0))
    numbers = np.where(jet_cut, jet_cut + len(reasons), event_cut)
    reasons += [f"{kind} fail {cut!r}" for cut in source.cuts(of_jets)]
    counts = Counter(
        dict(
            zip(reasons, np.bincount(numbers, minlength=len(reasons) + 1)[1:].tolist(), strict=True)
        )
    )
    counts[f"{kind} not finite or without positive pT"] = int(
        np.sum((numbers == 0) & ~is_sound(jets))
    )
    return counts


def user_choices(source: Source) -> dict[str, Any]:
    """What the user's layout changes at detector level, for a model to be held to."""
    layout = source.layout
    if layout is None:
        return {}
    own = {name: _describe(formula) for name, formula in layout.own_formulas().items()}
    cuts = sorted(text for name, text in own.items() if name.partition(":")[0] in DETECTOR_CUTS)
    choices: dict[str, Any] = {"selection": cuts}
    if layout.base:  # names mean the same only within one kind of file
        changed = [own[name] for name in ("Jet_pt", "Jet_mass") if name in own]
        choices[f"jet branches in the {layout.tree} tree"] = changed
    return choices


def selects_truth(source: Source) -> bool:
    """Whether there are truth-level cuts beyond those of a built-in layout."""
    inherited = built_in_layouts()["nanoaod"].formulas()  # the only one that has any
    return any(name.startswith(TRUTH_CUTS) and name not in inherited for name in source.formulas)


def _describe(formula: Any) -> str:
    return "".join(formula.split()) if isinstance(formula, str) else "a Python function"


def lepton_note(source: Source) -> list[str]:
    """Where truth jets include prompt leptons that the file gives no way to remove."""
    known = source.layout and source.layout.base in ("delphes", "nanoaod", "pfnano")
    if (
        known
        and source.arrays is None
        and not source.provenance
        and not source.cuts("GenJet_failed")
    ):
        return [
            "Prompt leptons count as truth jets in these files and cannot be removed, so the "
            "efficiency that is learned depends on the process."
        ]
    return []
