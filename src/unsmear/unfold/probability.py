"""A small classifier, for the purity and the efficiency that correct for fakes and misses."""

from collections.abc import Iterator

import torch
from torch import Tensor, nn

from unsmear.learn.device import Network
from unsmear.learn.layers import Standardise, mlp
from unsmear.learn.loop import Optimiser, fit
from unsmear.physics.ragged import Array

_BATCH = 2048


class Probability(Network):
    """The chance of a yes, given features. Exactly 1 if training held no no."""

    always: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.inputs = Standardise(width)
        self.logit = mlp(width, 32, 32, 1)
        self.register_buffer("always", torch.tensor(True))

    def forward(self, features: Tensor) -> Tensor:
        logit = self.logit(self.inputs(features[:, : len(self.inputs.mean)]))[:, 0]
        return torch.where(self.always, 1.0, logit.sigmoid())

    def learn(self, train: tuple[Array, Array], held_out: tuple[Array, Array], steps: int) -> None:
        """Each pair is features and answers."""
        x, y, *validation = (self.tensor(array).float() for array in (*train, *held_out))
        width = len(self.inputs.mean)
        self.inputs.fit(x[:, :width])
        if y.all():
            return
        self.always.fill_(False)

        def batches() -> Iterator[tuple[Tensor, Tensor]]:
            while True:
                index = torch.randint(len(y), (_BATCH,), device=y.device)
                yield x[index], y[index]

        def loss(network: Probability, batch: tuple[Tensor, Tensor]) -> Tensor:
            logit = network.logit(network.inputs(batch[0][:, :width]))[:, 0]
            return nn.functional.binary_cross_entropy_with_logits(logit, batch[1])

        fit(self, loss, batches(), [validation], Optimiser(rate=1e-2), steps)
