"""An unfolding model: its parts, its loss and its sampler."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from unsmear.learn.device import device_of, map_batches
from unsmear.learn.layers import Standardise
from unsmear.learn.model_file import ModelFile
from unsmear.physics.hashing import checksum, keyed_normal
from unsmear.physics.kinematics import transverse_sum
from unsmear.physics.observables import N_BINS
from unsmear.physics.ragged import Array, Ragged
from unsmear.unfold.binned import BINNED
from unsmear.unfold.context import N_TRAITS, Context, Surroundings
from unsmear.unfold.coordinates import Residual
from unsmear.unfold.corrections import Corrections
from unsmear.unfold.data import Observed
from unsmear.unfold.descriptors import NoContext
from unsmear.unfold.networks import Batch
from unsmear.unfold.recipes import RECIPES

_JET_WIDTH = 7  # of either `describe`


@dataclass(frozen=True)
class Rows:
    """Network input as arrays. `jets` has pt, phi, features and, to train, target and matched."""

    jets: Ragged
    rest: Array  # per event: visible px + i py outside the jets

    def take(self, events: Array) -> "Rows":
        return Rows(self.jets.take(events), self.rest[events])


class Unfolder(nn.Module):
    """Samples truth jets given detector jets and the context of their data set."""

    migrations: Tensor  # of the training samples, for each observable in `BINNED`

    def __init__(self, recipe: str, dedicated: bool, uses_met: bool) -> None:
        super().__init__()
        self.settings = {"recipe": recipe, "dedicated": dedicated, "uses_met": uses_met}
        self.recipe, self.uses_met = RECIPES[recipe], uses_met
        self.descriptor = NoContext if dedicated else self.recipe.descriptor
        jet_width = _JET_WIDTH + self.descriptor.shape_width
        self.network = self.recipe.network(jet_width, self.descriptor.event_width + N_TRAITS)
        self.corrections = Corrections(jet_width + min(1, self.descriptor.event_width))
        self.training_range = Standardise(3)  # of log pT, eta and mass shape
        self.register_buffer("migrations", torch.zeros(len(BINNED), N_BINS + 1, N_BINS + 1))

    @classmethod
    def load(cls, file: ModelFile) -> "Unfolder":
        model = cls(*(file.settings[key] for key in ("recipe", "dedicated", "uses_met")))
        model.load_state_dict(file.tensors)
        return model.eval()

    def rows(self, data: Observed, descriptor: NoContext) -> Rows:
        jets, around = data.jets, Surroundings.of(data)
        parts = (self.recipe.coordinates.describe(jets), descriptor.at(around.row, around.column))
        features = np.concatenate([*parts, around.traits], axis=1, dtype=np.float32)
        rest = -data.met - transverse_sum(jets)
        return Rows(jets.only("pt", "phi").replace(features=features), rest)

    def tensor(self, array: Array, dtype: Any = np.float32) -> Tensor:
        return torch.from_numpy(np.ascontiguousarray(array, dtype)).to(device_of(self))

    def batch(self, rows: Rows) -> Batch:
        jets = rows.jets
        return Batch(
            features=self.tensor(jets["features"]),
            event=self.tensor(jets.event, np.int64),
            n_events=len(jets),
            pt=self.tensor(jets.pt),
            phi=self.tensor(jets.phi),
            rest=self.tensor(np.stack([rows.rest.real, rows.rest.imag], axis=1)),
        )

    def loss(self, rows: Rows) -> Tensor:
        """The Gaussian's negative log-likelihood plus the denoising error, over matched jets."""
        batch, x = self.batch(rows), self.tensor(rows.jets["target"])
        matched = self.tensor(rows.jets["matched"], bool)[:, None]
        posterior = self.network(batch)
        z = (x - posterior.mean) / posterior.scale
        error = z**2 / 2 + posterior.scale.log() if posterior.mean.requires_grad else 0
        # A fake has no truth, but its neighbours need some state for it in their sums.
        z = torch.where(matched, z.detach().clamp(-10, 10), torch.randn_like(z))
        t = torch.rand(batch.n_events, 1, device=z.device)[batch.event]
        state, target = self.recipe.diffusion.corrupt(z, t, torch.randn_like(z))
        error = error + (posterior.denoise(state, t) - target) ** 2
        return (error * matched).mean(1).sum() / matched.sum().clamp(min=1)

    def unfold(
        self, data: Observed, context: Context, event_keys: Array, workers: int | None = None
    ) -> Ragged:
        """One draw for each jet, with its `weight` and `status`. Noise follows from `event_keys`."""
        if not self.uses_met:
            data, context = data.without_met(), context.without_met()
        descriptor = self.descriptor(context)
        size = 8192 if device_of(self).type == "cpu" else 1_000_000

        def run(events: Array) -> Ragged:
            return self._unfold(data.take(events), descriptor, event_keys[events])

        return Ragged.concatenate(map_batches(run, data.jets.batches(size), workers))

    @torch.inference_mode()
    def _unfold(self, data: Observed, descriptor: NoContext, event_keys: Array) -> Ragged:
        jets, coordinates = data.jets, self.recipe.coordinates
        keys = checksum(jets.size, [event_keys[jets.event], jets.eta])
        batch = self.batch(self.rows(data, descriptor))
        posterior = self.network(batch)
        z = self.recipe.diffusion.sample(
            posterior.denoise, lambda draw: self.tensor(keyed_normal(keys, draw, coordinates.width))
        )
        x = (posterior.mean + posterior.scale * z).cpu().numpy()
        unfolded = Ragged(jets.offsets, coordinates.decode(x, jets))
        place, seen = self.tensor(Residual.describe(jets)[:, :3]), self.training_range
        return unfolded.replace(
            weight=self.corrections(batch.features, unfolded).cpu().numpy(),
            status=((place < seen.low) | (place > seen.high)).any(1).cpu().numpy().astype(np.int32),
        )
