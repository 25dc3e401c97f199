"""A model made ready for one data set."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
import torch

from unsmear.learn.device import map_batches
from unsmear.physics.hashing import checksum, keyed_normal
from unsmear.physics.ragged import KINEMATICS, Array, Ragged
from unsmear.unfold.calibration import Calibration, Draw
from unsmear.unfold.closure import factor_at
from unsmear.unfold.context import Context
from unsmear.unfold.coordinates import Residual
from unsmear.unfold.data import Observed
from unsmear.unfold.model import Unfolder

T = TypeVar("T")


class Sampler:
    """Draws truth jets for any events of the data set that `context` describes.

    Calibration draws the context's excerpt. With `remember` those events are not drawn again,
    which halves the time of a small data set. `calibrate` overrules the recipe.
    """

    def __init__(
        self,
        model: Unfolder,
        context: Context,
        seed: int = 0,
        workers: int | None = None,
        *,
        remember: bool = True,
        calibrate: bool | None = None,
    ) -> None:
        self.model, self._seed = model, seed
        context = context if model.uses_met else context.without_met()
        self._descriptor = model.descriptor(context.sums)
        self._calibration: Calibration | None = None
        self._known: tuple[Array, Array, Ragged] | None = None  # sorted keys, their events, jets
        if model.varies_priors if calibrate is None else calibrate:
            self._calibrate(context, workers, remember)

    def __getstate__(self) -> dict[str, Any]:
        """Sending the remembered jets to every worker would cost more than it saves."""
        return {**vars(self), "_known": None}

    def __call__(self, data: Observed, workers: int | None = None) -> Ragged:
        """One draw for each jet, with `weight` and `status`."""
        data = data if self.model.uses_met else data.without_met()
        if not self._known:
            return self._unfold(data, workers)
        (known_keys, events, jets), keys = self._known, _content_keys(data)
        place = np.minimum(np.searchsorted(known_keys, keys), len(known_keys) - 1)
        known = known_keys[place] == keys
        parts = [jets.take(events[place[known]])]
        if data.jets.counts[~known].any():
            parts.append(self._unfold(data.take(np.flatnonzero(~known)), workers))
        columns = {name: np.empty(data.jets.size, jets[name].dtype) for name in jets.columns}
        for part, mask in zip(
            parts, (known[data.jets.event], ~known[data.jets.event]), strict=False
        ):
            for name, values in columns.items():
                values[mask] = part[name]
        return Ragged(data.jets.offsets, columns)

    def _map(
        self, function: Callable[[Observed], T], data: Observed, workers: int | None
    ) -> list[T]:
        return map_batches(lambda b: function(data.take(b)), self._batches(data.jets), workers)

    def _batches(self, jets: Ragged) -> list[Array]:
        on_cpu = self.model.device.type == "cpu"
        return jets.batches(self.model.recipe.cpu_batch * (1 if on_cpu else 64))

    def _unfold(self, data: Observed, workers: int | None) -> Ragged:
        parts = self._map(lambda batch: self._finish(batch.jets, self._draw(batch)), data, workers)
        return Ragged.concatenate(parts)

    @torch.inference_mode()
    def _draw(self, data: Observed) -> Draw:
        model, keys, width = self.model, data.jet_keys(self._seed), self.model.width
        batch = model.batch(model.rows(data, self._descriptor))
        posterior, noise = model.network(batch), keyed_normal(keys, 0, width)
        z = model.recipe.diffusion.sample(
            posterior.denoise, lambda n: model.tensor(keyed_normal(keys, n, width) if n else noise)
        )
        tensors = (z, posterior.mean, posterior.scale, model.purity(batch.features))
        return Draw(noise, *(tensor.cpu().numpy() for tensor in tensors))

    @torch.inference_mode()
    def _finish(self, jets: Ragged, draw: Draw) -> Ragged:
        model = self.model
        if self._calibration:
            x = self._calibration.apply(draw, np.log(jets.pt))
        else:
            x = draw.mean + draw.scale * draw.z
        unfolded = Ragged(jets.offsets, model.recipe.coordinates.decode(x, jets))
        place, seen = model.tensor(Residual.describe(jets)[:, :3]), model.training_range
        beyond = ((place < seen.low) | (place > seen.high)).any(1).cpu().numpy()
        weight = draw.purity / model.efficiency_of(unfolded)
        if model.recipe.whole_events:
            weight *= factor_at(model.closure.cpu().numpy(), unfolded)
        return unfolded.replace(weight=weight, status=beyond.astype(np.int32))

    def _calibrate(self, context: Context, workers: int | None, remember: bool) -> None:
        draw = Draw.concatenate(self._map(self._draw, context.excerpt, workers))
        response = self.model.response.cpu().numpy().astype(float) if self.model.refolds else None
        self._calibration = Calibration.measure(context, draw, response)
        if remember and len(keys := _content_keys(context.excerpt)):
            jets = context.excerpt.jets

            def finish(events: Array) -> Ragged:
                return self._finish(jets.take(events), draw.take(jets.objects_of(events)))

            parts = map_batches(finish, self._batches(jets), workers)
            order = np.argsort(keys)
            self._known = keys[order], order, Ragged.concatenate(parts)


def _content_keys(data: Observed) -> Array:
    """A hash of all that decides an event's draw."""
    values: list[Array | Ragged] = [
        data.identity,
        data.jets.only(*KINEMATICS),
        data.met.real,
        data.met.imag,
    ]
    return checksum(len(data.jets), values)
