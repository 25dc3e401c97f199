"""Noise schedules, each with its training target and its sampler.

Both corrupt x as `alpha x + sigma noise`, at a time t from 0 (clean) to 1 (pure noise).
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

Denoiser = Callable[[Tensor, Tensor], Tensor]  # (state, t) to the prediction of the target
Noise = Callable[[int], Tensor]  # the nth independent draw of standard normals


@dataclass(frozen=True)
class Angular:
    """alpha = cos(pi t / 2), with v-prediction (Salimans and Ho, arXiv:2202.00512).

    v is the velocity of the probability flow and vanishes for a standard normal, so on a
    standardised posterior a few steps integrate it accurately.
    """

    steps: int = 4

    @staticmethod
    def alpha(t: Tensor) -> Tensor:
        return torch.cos(t * (math.pi / 2))

    def corrupt(self, x: Tensor, t: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        """The noisy state and the network's target."""
        alpha, sigma = self.alpha(t), torch.sin(t * (math.pi / 2))
        return alpha * x + sigma * noise, alpha * noise - sigma * x

    def sample(self, denoise: Denoiser, noise: Noise) -> Tensor:
        """One network call a step.

        Each call is made half a step ahead, along the previous velocity, which is second order
        like the midpoint rule at half its cost.
        """
        x = noise(0)
        velocity = torch.zeros_like(x)
        angle = math.pi / 2 / self.steps
        for step in range(self.steps):
            t = x.new_full((1, 1), 1 - (step + 0.5) / self.steps)
            velocity = denoise(torch.add(x, velocity, alpha=-angle / 2), t)
            x = torch.add(x, velocity, alpha=-angle)
        return x


@dataclass(frozen=True)
class Linear:
    """D3PU's schedule, noise prediction and ancestral sampler (its Algorithms 1 and 2)."""

    steps: int = 500

    def _betas(self) -> Tensor:
        return torch.linspace(1e-4, 0.02, self.steps)

    def corrupt(self, x: Tensor, t: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        kept = torch.cumprod(1 - self._betas(), 0).to(x.device)[step_of(t, self.steps)]
        return kept.sqrt() * x + (1 - kept).sqrt() * noise, noise

    def sample(self, denoise: Denoiser, noise: Noise) -> Tensor:
        betas = self._betas()
        schedule = zip(betas.tolist(), torch.cumprod(1 - betas, 0).tolist(), strict=True)
        x = noise(0)
        for step, (beta, kept) in reversed(list(enumerate(schedule))):
            predicted = denoise(x, x.new_full((1, 1), (step + 0.5) / self.steps))
            x = (x - beta / math.sqrt(1 - kept) * predicted) / math.sqrt(1 - beta)
            if step:
                x = x + math.sqrt(beta) * noise(step)
        return x


def step_of(t: Tensor, steps: int) -> Tensor:
    return (t * steps).long().clamp(max=steps - 1)
