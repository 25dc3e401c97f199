"""`unsmear.histogram`: any observable of the unfolded jets, with its covariance."""

from collections.abc import Callable
from typing import Any

import awkward as ak
import numpy as np

from unsmear.errors import UnsmearError
from unsmear.physics.observables import MAX_ETA, MIN_PT, Region
from unsmear.physics.ragged import KINEMATICS, Array, Ragged
from unsmear.results.measurement import Measurement
from unsmear.results.tally import Binning, Entries
from unsmear.workflows import options
from unsmear.workflows.inputs.opening import log
from unsmear.workflows.inputs.study import one_unfolding
from unsmear.workflows.load import as_vectors
from unsmear.workflows.measuring.measure import Unfolded, measure
from unsmear.workflows.measuring.request import Request
from unsmear.workflows.measuring.unfolded import open_unfolded
from unsmear.workflows.running.parallel import Pool

MAX_BINS = 300
ObservableLike = str | Callable[[ak.Array], Any]


def histogram(
    files: options.Files,
    observable: ObservableLike,
    bins: Any,
    *,
    label: str | None = None,
    tag: options.UnfoldedTag = None,
    min_pt: options.MinPt = MIN_PT,
    max_eta: options.MaxEta = MAX_ETA,
    luminosity: options.Luminosity = None,
    systematic: options.Systematics = (),
    replicas: options.Replicas = None,
    mix: options.Mix = None,
    layout: options.LayoutName = None,
    friends: options.FriendsFolder = None,
    device: options.Device = "auto",
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    chunk_size: options.ChunkSize = None,
) -> Measurement:
    """The unfolded histogram of one observable, with every uncertainty that the inputs allow.

    Args:
        files: The files of one data set, which have been through `unfold_apply`.
        observable: pt, eta, phi, mass, recoil, or a function of each event's fiducial jets,
            hardest first. It returns a value for each jet, or for each event, or a pair of values
            and weights of any one shape. None drops an entry.
        bins: The edges, or a `hist` axis.
        label: Of the axis, with its unit in brackets.
    """
    pool = Pool(workers, scheduler)
    request = Request.of(
        (min_pt, max_eta), luminosity, systematic, replicas, pool, device, chunk_size
    )
    binning = binning_of(observable, bins, label, request.region)
    return measure_one(
        open_unfolded(*one_unfolding(files, tag, mix, layout, friends)), binning, request
    )


def measure_one(data: Unfolded, binning: Binning, request: Request) -> Measurement:
    found, notes = measure(data, {"": binning}, request)
    for note in notes:
        log.warning("%s", note)
    return found[""]


def binning_of(observable: ObservableLike, bins: Any, label: str | None, region: Region) -> Binning:
    edges = np.asarray(getattr(bins, "edges", bins), float)
    if (
        edges.ndim != 1
        or len(edges) < 2
        or not (np.isfinite(edges).all() and all(np.diff(edges) > 0))
    ):
        raise UnsmearError("`bins` must be finite, rising edges, such as np.linspace(0, 100, 11).")
    if len(edges) > MAX_BINS + 1:
        raise UnsmearError(f"`bins` has {len(edges) - 1:,} bins, and the limit is {MAX_BINS}.")
    label = label or getattr(bins, "label", None)
    if not isinstance(observable, str):
        name = getattr(observable, "__name__", "").replace("<lambda>", "")
        return Binning(lambda jets: _entries(observable, jets), edges, label or name or "value")
    options.check_choice("`observable`", observable, region.observables)
    built_in = Binning.between(region.observables[observable], edges)
    return Binning(built_in.entries, edges, label or built_in.label)


def _entries(observable: Callable[[ak.Array], Any], jets: Ragged) -> Entries:
    weighted = jets.only(*KINEMATICS).replace(weight=jets.columns.get("weight", np.ones(jets.size)))
    given = as_vectors(weighted.by_falling_pt())
    result = observable(given)
    values, weights = result if isinstance(result, tuple) else (result, None)
    values = ak.Array([values] if np.isscalar(values) else values)
    if len(values) != len(jets) or values.ndim > 2 or values.fields:
        raise UnsmearError("The observable must return numbers: one, or one list, for each event.")
    per_event = values.ndim == 1
    if weights is None and not per_event:
        if not ak.all(ak.num(values) == jets.counts):
            raise UnsmearError(
                "The observable's lists do not match the jets, so it is unknown which weights they "
                "take. Drop jets with ak.mask, or return `values, weights`, using `jets.weight`."
            )
        weights = given.weight
    columns = ak.broadcast_arrays(values, np.arange(len(jets)), 1.0 if weights is None else weights)
    value, event, weight = (_flat(column) for column in columns)
    return Entries(event, value.astype(float), weight, per_event)


def _flat(array: ak.Array) -> Array:
    return ak.to_numpy(ak.flatten(array, axis=None))
