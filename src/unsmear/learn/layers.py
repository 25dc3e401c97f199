"""Building blocks that both methods use."""

from itertools import pairwise

import torch
from torch import Tensor, nn


def mlp(*widths: int) -> nn.Sequential:
    """Linear layers of these widths with SiLU between them."""
    layers = [layer for a, b in pairwise(widths) for layer in (nn.Linear(a, b), nn.SiLU(True))]
    return nn.Sequential(*layers[:-1])


def zero_output(network: nn.Sequential) -> nn.Sequential:
    """Make an untrained network return 0."""
    for parameter in network[-1].parameters():
        nn.init.zeros_(parameter)
    return network


class Standardise(nn.Module):
    """Scales features, and holds them inside the range that training saw."""

    low: Tensor
    high: Tensor
    mean: Tensor
    scale: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        for name in ("low", "high", "mean", "scale"):
            self.register_buffer(name, torch.zeros(width))

    def fit(self, features: Tensor) -> None:
        self.low.copy_(features.amin(0))
        self.high.copy_(features.amax(0))
        self.mean.copy_(features.mean(0))
        self.scale.copy_(features.std(0, correction=0).clamp(min=1e-2))

    def forward(self, features: Tensor) -> Tensor:
        return (features.clamp(self.low, self.high) - self.mean) / self.scale
