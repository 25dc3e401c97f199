"""What is said of one unfolding in a study: its measurements, cross-check and validation."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from unsmear.physics.observables import N_BINS, USUAL
from unsmear.results import verdicts
from unsmear.results.comparison import Comparison
from unsmear.results.measurement import Measurement
from unsmear.results.tally import Binning
from unsmear.results.verdicts import Findings, Verdict
from unsmear.unfold.binned import BINNED, iterative_bayes
from unsmear.unfold.data import Simulated
from unsmear.unfold.model import Unfolder
from unsmear.workflows.inputs.study import Study
from unsmear.workflows.measuring.compare import DETECTOR
from unsmear.workflows.measuring.measure import Unfolded, measure
from unsmear.workflows.measuring.request import Request
from unsmear.workflows.measuring.validation import MAX_JETS, TESTS, validate
from unsmear.workflows.running.models import find_model

_PART = 2000  # events that validation reads in one piece


def open_unfolded(study: Study, tag: str) -> Unfolded:
    friends = [found[tag] for found in study.friends]
    made = friends[0].provenance[0]
    backgrounds = {b.name: b.uncertainty for b in study.backgrounds}
    return Unfolded(study.jet_inputs(tag), friends, find_model(friends[0]), made, backgrounds)


def standard_measurements(
    data: Unfolded, comparison: Comparison, request: Request
) -> tuple[dict[str, Measurement], list[str]]:
    """Of the built-in observables, in the bins of the report."""
    observables = request.region.observables
    binnings = {name: Binning.between(o, o.edges()) for name, o in observables.items()}
    return measure(data, binnings, request, {name: comparison.edges(name) for name in observables})


def examine(data: Unfolded, comparison: Comparison, request: Request) -> tuple[Findings, list[str]]:
    """Also adds the first unfolding's iterative Bayes cross-check to `comparison`."""
    measurements, notes = standard_measurements(data, comparison, request)
    if data.model is None:
        name = Path(data.made["model"]).name
        notes.append(f"No iterative Bayes cross-check: the model {name} has moved or changed.")
    elif not comparison.binned and request.region == USUAL:
        detector = comparison.levels[data.made["jets"] or DETECTOR].spectra
        for name, counts in zip(BINNED, data.model.tensors["migrations"].numpy(), strict=True):
            observed = detector[name].values().reshape(N_BINS, -1).sum(1)
            comparison.binned[name] = iterative_bayes(observed, counts.astype(np.float64))
    main = {name: measurements[name] for name in BINNED}
    tests = {"these files": [*_on_files(data, main, request), verdicts.effective_counts(main)]}
    if data.model and (rows := data.model.settings.get("validation")):
        tests["events held out from the training"] = [Verdict(**row) for row in rows]
    return Findings(measurements, tests), notes


def _on_files(data: Unfolded, main: Mapping[str, Measurement], request: Request) -> list[Verdict]:
    if not data.has_truth:
        return [Verdict.skipped(test, "These files hold no truth.") for test in TESTS]
    closure = verdicts.closure(TESTS[0], main)
    if data.model is None:
        return [closure, *(Verdict.skipped(test, "The model is gone.") for test in TESTS[1:])]
    parts = [part for file in data.files if not file.background for part in file.split(_PART)]
    read: list[Simulated] = []
    for i in np.random.default_rng(0).permutation(len(parts)):
        if sum(sample.observed.jets.size for sample in read) < MAX_JETS:
            read.append(parts[i].simulated(parts[i].read(truth=True)))
    model = Unfolder.load(data.model).on(request.device)
    found = validate(model, Simulated.concatenate(read), request.region, request.pool.cores)
    return [closure, *found[1:]]  # closure takes all the events, and the friends' own jets
