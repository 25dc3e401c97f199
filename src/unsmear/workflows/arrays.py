"""Both methods on awkward arrays in memory."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Literal, Self

import awkward as ak

from unsmear.io.atomic import atomic, check_output
from unsmear.io.recognise import array_source
from unsmear.learn.model_file import ModelFile, read_model
from unsmear.physics.clustering import DEFAULT_RADIUS
from unsmear.physics.observables import MAX_ETA, MIN_PT
from unsmear.physics.ragged import Ragged, concatenate
from unsmear.results.measurement import Measurement
from unsmear.workflows import options
from unsmear.workflows.histogram import ObservableLike, binning_of, measure_one
from unsmear.workflows.inputs.jets import JetInput
from unsmear.workflows.inputs.particles import PARTICLE_INPUTS
from unsmear.workflows.load import as_record, as_vectors
from unsmear.workflows.measuring.measure import Unfolded
from unsmear.workflows.measuring.request import Request
from unsmear.workflows.measuring.survey import survey
from unsmear.workflows.measuring.unfolding import Unfolding
from unsmear.workflows.pileup_train import pileup_train
from unsmear.workflows.running import pileup_methods
from unsmear.workflows.running.models import SHIPPED, warnings
from unsmear.workflows.running.parallel import Pool
from unsmear.workflows.unfold_train import unfold_train


@dataclass(frozen=True, repr=False)
class _Model:
    kind: ClassVar[str]
    _stored: ModelFile
    _content: bytes

    @classmethod
    def load(cls, path: options.PathLike) -> Self:
        """A model file, or the shipped model of the detector with this name."""
        shipped = SHIPPED / f"{cls.kind}-{path}.safetensors"
        file = shipped if shipped.is_file() and not Path(path).is_file() else Path(path)
        return cls(read_model(file, cls.kind), file.read_bytes())

    @classmethod
    def _trained(cls, verb: Any, **arguments: Any) -> Self:
        with tempfile.TemporaryDirectory() as scratch:
            return cls.load(verb(output=Path(scratch, "model"), **arguments).path)

    def save(self, path: options.PathLike, *, overwrite: bool = False) -> Path:
        """Write a file that the commands take as `--model`."""
        check_output(Path(path), overwrite)
        with atomic(Path(path)) as partial:
            partial.write_bytes(self._content)
        return Path(path)

    @property
    def settings(self) -> dict[str, Any]:
        return self._stored.settings

    def __repr__(self) -> str:
        recipe, steps = self.settings["recipe"], self.settings["steps"]
        detector = self.settings["origin"].get("detector", {}).get("name", "an unknown detector")
        return f"<{type(self).__name__} for {detector}: {recipe} recipe, {steps:,} steps>"


class UnfoldingModel(_Model):
    """Events are records with `Jet`, perhaps `MET` and `genWeight`, and `GenJet` to train."""

    kind = "unfold"

    @classmethod
    def train(
        cls,
        *samples: ak.Array,
        recipe: Literal["default", "paper"] = "default",
        dedicated: bool = False,
        ensemble: int = 0,
        systematic: Sequence[str] = (),
        steps: int | None = None,
        seed: int = 0,
        layout: options.LayoutName = None,
        device: options.Device = "auto",
    ) -> Self:
        """As `unfold_train`. Each array is one sample."""
        return cls._trained(
            unfold_train,
            simulation=[array_source(events, layout) for events in samples],
            recipe=recipe,
            dedicated=dedicated,
            ensemble=ensemble,
            systematic=systematic,
            steps=steps,
            seed=seed,
            device=device,
        )

    def unfold(
        self,
        events: ak.Array,
        *,
        seed: int = 0,
        layout: options.LayoutName = None,
        device: options.Device = "auto",
    ) -> ak.Array:
        """One jet for each of `events.Jet`, with `weight` and `status`. Give a whole data set."""
        options.check_common(seed=seed)
        files, pool = [JetInput.open(array_source(events, layout), None, None)], Pool()
        whole = survey(files, pool, None)
        warnings(self._stored, whole.context, [])
        unfolding = Unfolding(self._stored, files, whole, [], seed, pool, device, None)
        parts = files[0].split(None)

        def unfolded(part: JetInput) -> Ragged:
            return unfolding(part, part.read(), pool.threads_each(len(parts)))[""].jets

        return as_vectors(
            Ragged.concatenate([*pool.map(unfolded, parts, len(parts), threads=True)])
        )

    def histogram(
        self,
        events: ak.Array,
        observable: ObservableLike,
        bins: Any,
        *,
        label: str | None = None,
        min_pt: float = MIN_PT,
        max_eta: float = MAX_ETA,
        luminosity: options.Luminosity = None,
        systematic: Sequence[str] = (),
        replicas: int | None = None,
        seed: int = 0,
        layout: options.LayoutName = None,
        device: options.Device = "auto",
    ) -> Measurement:
        """Unfold, and go on as `unsmear.histogram` does."""
        options.check_common(seed=seed)
        request = Request.of(
            (min_pt, max_eta), luminosity, systematic, replicas, Pool(), device, None
        )
        files = [JetInput.open(array_source(events, layout), None, None)]
        warnings(self._stored, survey(files, request.pool, None).context, [])
        data = Unfolded(files, [None], self._stored, {"seed": seed})
        return measure_one(data, binning_of(observable, bins, label, request.region), request)


class PileupModel(_Model):
    """Events are records with `PFCands` and `PV_npvs`."""

    kind = "pileup"

    @classmethod
    def train(
        cls,
        noisy: ak.Array,
        clean: ak.Array | None = None,
        *,
        recipe: Literal["default", "paper", "total", "total-shuffled", "supervised"] = "default",
        steps: int | None = None,
        seed: int = 0,
        layout: options.LayoutName = None,
        device: options.Device = "auto",
    ) -> Self:
        """As `pileup_train`."""
        samples = {"noisy": noisy} | ({} if clean is None else {"clean": clean})
        sources = {name: [array_source(events, layout)] for name, events in samples.items()}
        return cls._trained(
            pileup_train, **sources, recipe=recipe, steps=steps, seed=seed, device=device
        )

    def clean(
        self,
        events: ak.Array,
        *,
        radius: float = DEFAULT_RADIUS,
        layout: options.LayoutName = None,
        device: options.Device = "auto",
    ) -> ak.Array:
        """For each event `Cand.weight`, `CleanJet` and `CleanMET`, as a friend holds them."""
        options.check_range("--radius", radius, 0.05, 2)
        source, method = array_source(events, layout), pileup_methods.learned(self._stored, device)
        source.require(PARTICLE_INPUTS, "to remove pileup")
        names = method.inputs(source)
        chunks = source.chunks(names, source.chunk_size(names))
        cleaned, counts = zip(*(method.clean(chunk, radius, None) for chunk in chunks), strict=True)
        pileup_methods.warnings(sum(counts[1:], counts[0]))
        return as_record(concatenate(cleaned))
