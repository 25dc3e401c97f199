"""The two denoisers. Called on a batch, each returns a `Posterior`: its view of those jets."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from unsmear.learn.layers import Standardise, mlp, zero_output
from unsmear.unfold.diffusion import Angular, Denoiser, Linear, step_of


@dataclass(frozen=True)
class Batch:
    """The jets of whole events."""

    features: Tensor  # (jets, jet_width + event_width): of the jet itself first, then of its event
    event: Tensor  # (jets,) from 0
    n_events: int
    pt: Tensor
    phi: Tensor
    rest: Tensor  # (events, 2) visible px and py outside the jets; NaN without MET


@dataclass(frozen=True)
class Posterior:
    """x = mean + scale z, where z is diffused."""

    mean: Tensor
    scale: Tensor
    fitted: bool  # whether mean and scale are learned
    denoise: Denoiser


class EventNetwork(nn.Module):
    """A Gaussian posterior for each jet alone, refined by denoising the event's jets together.

    Jets see each other only through sums of the current state, so the cost is linear in their
    number, and everything that does not depend on the state is computed once.
    """

    SOFT_SCALE = 10.0  # GeV of imbalance that jets never explain

    def __init__(self, jet_width: int, event_width: int, width: int = 96) -> None:
        super().__init__()
        self.jet_width = jet_width
        self.inputs = Standardise(jet_width + event_width)
        self.targets = Standardise(4)
        self.gaussian = zero_output(mlp(jet_width, 128, 128, 128, 8))
        self.embed = mlp(jet_width + event_width + 12, width, width)
        self.state = nn.Linear(9, width, bias=False)
        self.time = mlp(1, 32, 2 * width)
        self.denoiser = zero_output(mlp(width, width, width, 4))

    def fit_scales(self, features: Tensor, targets: Tensor) -> None:
        self.inputs.fit(features)
        self.targets.fit(targets)

    def forward(self, batch: Batch) -> Posterior:
        features = self.inputs(batch.features)
        gaussian = self.gaussian(features[:, : self.jet_width])
        mean = self.targets.mean + self.targets.scale * gaussian[:, :4]
        scale = self.targets.scale * gaussian[:, 4:].clamp(-6, 3).exp()

        def over_event(values: Tensor) -> Tensor:
            sums = values.new_zeros(len(values), batch.n_events).index_add_(1, batch.event, values)
            return sums.index_select(1, batch.event)

        # Components lie along the first axis here, which keeps every operation contiguous.
        centre, spread = mean.detach().T, scale.detach().T.contiguous()
        pt, phi = batch.pt * centre[0].exp(), batch.phi + centre[2]
        cos, sin = phi.cos(), phi.sin()
        variance = (pt * spread[0]) ** 2
        twice = torch.stack([torch.ones_like(cos), cos * cos - sin * sin, 2 * cos * sin])
        moments = over_event(variance * twice)
        unit = (moments[0] + self.SOFT_SCALE**2).rsqrt()  # 1 / resolution of the pT sum
        leverage = variance.sqrt() * unit
        aligned = (moments * twice).sum(0) * unit**2 / 2  # share of that variance along this jet
        rest = batch.rest.T.index_select(1, batch.event)
        has_met = rest[0].isfinite().float()
        rest = rest.nan_to_num()
        cos, sin = cos * unit, sin * unit
        rest = torch.stack([rest[0] * cos + rest[1] * sin, rest[1] * cos - rest[0] * sin])
        event = torch.stack([leverage, aligned, 3 + unit.log().clamp(min=-6), has_met], dim=1)
        embedding = self.embed(torch.cat([features, gaussian.detach(), event], dim=1))

        def denoise(z: Tensor, t: Tensor) -> Tensor:
            guess = z.T.contiguous() * Angular.alpha(t).T  # the mean of a standard normal given z
            size, angle = pt * (spread[0] * guess[0]).exp(), phi + spread[2] * guess[2]
            px, py, common = over_event(
                torch.stack([size * angle.cos(), size * angle.sin(), leverage * guess[0]])
            )
            balance = torch.stack([px * cos + py * sin, py * cos - px * sin])
            sums = torch.cat([balance, (balance + rest) * has_met, common[None]])
            state = torch.cat([z.T, 2 * torch.tanh(sums / 4)]).T
            gain, shift = self.time(4 * t - 2).chunk(2, dim=1)
            hidden = torch.addcmul(
                shift, torch.addmm(embedding, state, self.state.weight.T), 1 + gain
            )
            return self.denoiser(nn.functional.silu(hidden, inplace=True))

        return Posterior(mean, scale, True, denoise)


class PaperNetwork(nn.Module):
    """The MLP of D3PU's Appendix B, with about a million parameters. It sees one jet at a time."""

    def __init__(self, jet_width: int, event_width: int) -> None:
        super().__init__()
        self.jet_width = jet_width
        self.first = self._layer(7 + jet_width, 256)
        self.time = nn.Embedding(Linear.steps, 256)
        shapes = ((256, 512), (512, 512), (512, 512), (512, 512), (512, 256))
        self.block = nn.Sequential(*(self._layer(a, b) for a, b in shapes))
        self.last = nn.Linear(256, 7)

    @staticmethod
    def _layer(inputs: int, outputs: int) -> nn.Sequential:
        return nn.Sequential(nn.Linear(inputs, outputs), nn.Dropout(0.01), nn.GELU())

    def fit_scales(self, features: Tensor, targets: Tensor) -> None:
        """The paper divides by constants instead: see `Components`."""

    def forward(self, batch: Batch) -> Posterior:
        condition = batch.features[:, : self.jet_width]

        def denoise(x: Tensor, t: Tensor) -> Tensor:
            hidden = self.first(torch.cat([x, condition], dim=1))
            hidden = hidden + self.time(step_of(t[:, 0], Linear.steps))
            return self.last(hidden + self.block(hidden))

        return Posterior(condition.new_zeros(7), condition.new_ones(7), False, denoise)
