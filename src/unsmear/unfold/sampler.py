"""A model made ready for one data set."""

import numpy as np
import torch

from unsmear.learn.device import map_batches
from unsmear.physics.hashing import keyed_normal
from unsmear.physics.ragged import Array, Ragged
from unsmear.unfold.calibration import Calibration, Draw
from unsmear.unfold.context import Context
from unsmear.unfold.coordinates import Residual
from unsmear.unfold.data import Observed
from unsmear.unfold.model import Unfolder


class Sampler:
    """Draws truth jets for any events of the data set that `context` describes."""

    def __init__(
        self, model: Unfolder, context: Context, seed: int = 0, workers: int | None = None
    ) -> None:
        self._model, self._seed, self._workers = model, seed, workers
        context = context if model.uses_met else context.without_met()
        self._descriptor = model.descriptor(context.sums)
        self._calibration = self._calibrate(context) if model.varies_priors else None

    def __call__(self, data: Observed) -> Ragged:
        """One draw for each jet, with `weight` and `status`."""
        data = data if self._model.uses_met else data.without_met()

        def unfold(events: Array) -> Ragged:
            return self._unfold(data.take(events))

        return Ragged.concatenate(map_batches(unfold, self._batches(data), self._workers))

    def _batches(self, data: Observed) -> list[Array]:
        on_cpu = self._model.device.type == "cpu"
        return data.jets.batches(self._model.recipe.cpu_batch * (1 if on_cpu else 128))

    @torch.inference_mode()
    def _draw(self, data: Observed) -> Draw:
        model, keys, width = self._model, data.jet_keys(self._seed), self._model.width
        batch = model.batch(model.rows(data, self._descriptor))
        posterior, noise = model.network(batch), keyed_normal(keys, 0, width)
        z = model.recipe.diffusion.sample(
            posterior.denoise, lambda n: model.tensor(keyed_normal(keys, n, width) if n else noise)
        )
        tensors = (z, posterior.mean, posterior.scale, model.purity(batch.features))
        return Draw(noise, *(tensor.cpu().numpy() for tensor in tensors))

    @torch.inference_mode()
    def _unfold(self, data: Observed) -> Ragged:
        model, jets, draw = self._model, data.jets, self._draw(data)
        if self._calibration:
            x = self._calibration.apply(draw, np.log(jets.pt))
        else:
            x = draw.mean + draw.scale * draw.z
        unfolded = Ragged(jets.offsets, model.recipe.coordinates.decode(x, jets))
        place, seen = model.tensor(Residual.describe(jets)[:, :3]), model.training_range
        beyond = ((place < seen.low) | (place > seen.high)).any(1).cpu().numpy()
        weight = draw.purity / model.efficiency_of(unfolded)
        return unfolded.replace(weight=weight, status=beyond.astype(np.int32))

    def _calibrate(self, context: Context) -> Calibration:
        def run(events: Array) -> Draw:
            return self._draw(context.excerpt.take(events))

        draws = map_batches(run, self._batches(context.excerpt), self._workers)
        draw = Draw(*map(np.concatenate, zip(*(vars(d).values() for d in draws), strict=True)))
        return Calibration.measure(context, draw, self._model.response.cpu().numpy().astype(float))
