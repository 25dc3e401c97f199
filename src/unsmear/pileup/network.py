"""The attention network that weights each particle."""

import numpy as np
import torch
from torch import Tensor, nn

from unsmear.learn.device import Network, map_batches
from unsmear.learn.layers import Standardise, mlp, zero_output
from unsmear.learn.model_file import ModelFile
from unsmear.physics.ragged import Array
from unsmear.pileup.data import Crossings
from unsmear.pileup.features import N_EDGE_FEATURES, N_FEATURES, Graph

_HEADS, _VALUES = 4, 8


class Weighter(Network):
    """A small network for every particle, plus attention over neighbours for the busy ones."""

    def __init__(self) -> None:
        super().__init__()
        width = _HEADS * _VALUES
        self.inputs = Standardise(N_FEATURES)
        self.own = mlp(N_FEATURES, 48, 1 + 16)
        self.query = nn.Linear(16, width)
        self.key = nn.Linear(N_EDGE_FEATURES, width)
        self.score = nn.Linear(width, _HEADS)
        self.refine = zero_output(mlp(N_FEATURES + _HEADS * width, 64, 64, 1))

    @classmethod
    def load(cls, file: ModelFile) -> "Weighter":
        model = cls()
        model.load_state_dict(file.tensors)
        return model.eval()

    def forward(self, graph: Graph) -> Tensor:
        """The logit of the weight of each row."""
        features, busy = self.inputs(self.tensor(graph.features)), self.tensor(graph.busy)
        own, edges = self.own(features), self.tensor(graph.edges)
        messages = (self.key(edges) + self.query(own[busy, 1:])[:, None]).relu_()
        # Gates instead of a softmax: how many neighbours there are matters as much as which.
        attention = self.score(messages).sigmoid() * (edges[..., 4:] > 0)
        pooled = torch.bmm(attention.transpose(1, 2), messages).flatten(1) / 4
        refined = self.refine(torch.cat([features[busy], pooled], dim=1))[:, 0]
        return (own[:, 0] - 3).index_add(0, busy, refined)

    def weigh(self, data: Crossings, workers: int | None = None) -> Array:
        """A weight in [0, 1] for every particle; tracks go by their vertex."""
        size = 20_000 if self.device.type == "cpu" else 400_000
        batches = data.particles.batches(size)
        return np.concatenate(map_batches(lambda b: self._weigh(data.take(b)), batches, workers))

    @torch.inference_mode()
    def _weigh(self, data: Crossings) -> Array:
        graph, weight = Graph.of(data), (data.particles["vertex"] == 0).astype(np.float32)
        weight[graph.index] = self(graph).sigmoid().cpu().numpy()
        return weight
