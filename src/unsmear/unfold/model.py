"""An unfolding model: its parts and its loss."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from unsmear.learn.device import Network
from unsmear.learn.layers import Standardise
from unsmear.learn.model_file import ModelFile
from unsmear.physics.kinematics import transverse_sum
from unsmear.physics.observables import N_BINS
from unsmear.physics.ragged import Array, Ragged
from unsmear.unfold.binned import BINNED
from unsmear.unfold.coordinates import Residual
from unsmear.unfold.data import Observed
from unsmear.unfold.descriptors import NoContext
from unsmear.unfold.networks import Batch
from unsmear.unfold.probability import Probability
from unsmear.unfold.recipes import RECIPES
from unsmear.unfold.sums import LOG_PT, N_TRAITS, SHAPE, Surroundings

MIN_EFFICIENCY = 0.05
_JET_WIDTH = 7  # of either `describe`


@dataclass(frozen=True)
class Rows:
    """Network input as arrays. `jets` has pt, phi, features and, to train, target and matched."""

    jets: Ragged
    rest: Array  # per event: visible px + i py outside the jets

    def take(self, events: Array) -> "Rows":
        return Rows(self.jets.take(events), self.rest[events])


class Unfolder(Network):
    """The posterior of truth jets, given detector jets and their data set.

    Purity is P(matched | detector jet, data set) and efficiency is P(matched | truth jet).
    """

    migrations: Tensor  # of the training samples, for each observable in `BINNED`
    response: Tensor  # and on the fine log pT grid
    closure: Tensor  # see `unfold.closure`
    refolds: Tensor  # whether `unfold.refolding` holds for this response

    def __init__(self, recipe: str, dedicated: bool, uses_met: bool) -> None:
        super().__init__()
        self.settings = {"recipe": recipe, "dedicated": dedicated, "uses_met": uses_met}
        self.recipe, self.uses_met = RECIPES[recipe], uses_met
        self.width = self.recipe.coordinates.width
        self.varies_priors = self.recipe.whole_events and not dedicated
        self.descriptor = NoContext if dedicated else self.recipe.descriptor
        jet_width = _JET_WIDTH + self.descriptor.shape_width
        self.network = self.recipe.network(jet_width, self.descriptor.event_width + N_TRAITS)
        self.purity = Probability(jet_width + min(1, self.descriptor.event_width))  # with the rate
        self.efficiency = Probability(_JET_WIDTH)
        self.training_range = Standardise(3)  # of log pT, eta and mass shape
        self.register_buffer("migrations", torch.zeros(len(BINNED), N_BINS + 1, N_BINS + 1))
        self.register_buffer("response", torch.zeros(LOG_PT.size, LOG_PT.size))
        self.register_buffer("closure", torch.ones(LOG_PT.size, SHAPE.size))
        self.register_buffer("refolds", torch.tensor(True))

    @classmethod
    def load(cls, file: ModelFile, member: str = "") -> "Unfolder":
        """The nominal model, or the file's member of that name."""
        model = cls(*(file.settings[key] for key in ("recipe", "dedicated", "uses_met")))
        prefix = member and f"{member}/"
        tensors = file.tensors
        if file.settings["format_version"] < 2:
            tensors = tensors | {prefix + k: getattr(model, k) for k in ("closure", "refolds")}
        model.load_state_dict({name: tensors[prefix + name] for name in model.state_dict()})
        return model.eval()

    def rows(self, data: Observed, descriptor: NoContext) -> Rows:
        jets, around = data.jets, Surroundings.of(data)
        parts = (self.recipe.coordinates.describe(jets), descriptor.at(around.row, around.column))
        features = np.concatenate([*parts, around.traits], axis=1, dtype=np.float32)
        rest = -data.met - transverse_sum(jets)
        return Rows(jets.only("pt", "phi").replace(features=features), rest)

    def batch(self, rows: Rows) -> Batch:
        jets = rows.jets
        return Batch(
            features=self.tensor(jets["features"]),
            event=self.tensor(jets.event),
            n_events=len(jets),
            pt=self.tensor(jets.pt),
            phi=self.tensor(jets.phi),
            rest=self.tensor(np.stack([rows.rest.real, rows.rest.imag], axis=1)),
        )

    def loss(self, rows: Rows) -> Tensor:
        """The Gaussian's negative log-likelihood plus the denoising error, over matched jets."""
        batch, x = self.batch(rows), self.tensor(rows.jets["target"])
        matched = self.tensor(rows.jets["matched"])[:, None]
        posterior = self.network(batch)
        z = (x - posterior.mean) / posterior.scale
        error = z**2 / 2 + posterior.scale.log() if posterior.fitted else 0
        # A fake has no truth, but its neighbours need some state for it in their sums.
        z = torch.where(matched, z.detach().clamp(-10, 10), torch.randn_like(z))
        t = torch.rand(batch.n_events, 1, device=z.device)[batch.event]
        state, target = self.recipe.diffusion.corrupt(z, t, torch.randn_like(z))
        # Counted from a denoiser that says 0, or else too wide a Gaussian would look like a gain.
        error = error + (posterior.denoise(state, t) - target) ** 2 - target**2 + 1
        return (error * matched).mean(1).sum() / matched.sum().clamp(min=1)

    def efficiency_of(self, truth: Ragged) -> Array:
        """The chance that each truth jet is found, held above `MIN_EFFICIENCY`."""
        # The paper's recipe can sample a pT below zero.
        features = Residual.describe(truth.replace(pt=np.maximum(truth.pt, 0.1)))
        return self.efficiency(self.tensor(features)).clamp(min=MIN_EFFICIENCY).cpu().numpy()
