"""The attention network that weights each particle."""

import numpy as np
import torch
from torch import Tensor, nn

from unsmear.learn.device import Network, map_batches
from unsmear.learn.layers import Standardise, mlp, zero_output
from unsmear.learn.model_file import ModelFile
from unsmear.physics.ragged import Array
from unsmear.pileup.cones import N_EDGE_FEATURES
from unsmear.pileup.data import Crossings
from unsmear.pileup.features import N_FEATURES, SHOWER, WIDE, Graph

_HEADS, _VALUES = 4, 8


class Weighter(Network):
    """A small network for every particle, plus attention over neighbours for the busy ones."""

    def __init__(self) -> None:
        super().__init__()
        width = _HEADS * _VALUES
        self.busy_cone = 1e30  # see `Graph.of`
        self.inputs = Standardise(N_FEATURES)
        self.own = mlp(N_FEATURES, 48, 1 + 16)
        self.query = nn.Linear(16, width)
        self.key = nn.Linear(N_EDGE_FEATURES, width)
        self.score = nn.Linear(width, _HEADS)
        self.refine = zero_output(mlp(N_FEATURES + _HEADS * width, 64, 64, 1))

    @classmethod
    def load(cls, file: ModelFile) -> "Weighter":
        model, tensors = cls(), file.tensors
        if file.settings["format_version"] < 3:
            model.busy_cone, tensors = 20.0, _widened(tensors)
        model.load_state_dict(tensors)
        return model.eval()

    @property
    def knows_showers(self) -> bool:
        """Whether training could tell photons from hadrons."""
        return bool(self.inputs.low[SHOWER] < self.inputs.high[SHOWER])

    def forward(self, graph: Graph) -> Tensor:
        """The logit of the weight of each row."""
        features, busy = self.inputs(self.tensor(graph.features)), self.tensor(graph.busy)
        own, edges = self.own(features), self.tensor(graph.edges)
        messages = (self.key(edges) + self.query(own[busy, 1:])[:, None]).relu_()
        # Gates instead of a softmax: how many neighbours there are matters as much as which.
        attention = self.score(messages).sigmoid() * (edges[..., 4:5] > 0)
        pooled = torch.bmm(attention.transpose(1, 2), messages).flatten(1) / 4
        refined = self.refine(torch.cat([features[busy], pooled], dim=1))[:, 0]
        return (own[:, 0] - 3).index_add(0, busy, refined)

    def weigh(self, data: Crossings, workers: int | None = None) -> Array:
        """A weight in [0, 1] for every particle; tracks go by their vertex."""
        data = data if self.knows_showers else data.without_ids()
        size = 20_000 if self.device.type == "cpu" else 400_000
        batches = data.particles.batches(size)
        return np.concatenate(map_batches(lambda b: self._weigh(data.take(b)), batches, workers))

    @torch.inference_mode()
    def _weigh(self, data: Crossings) -> Array:
        graph = Graph.of(data, self.busy_cone)
        weight = (data.particles["vertex"] == 0).astype(np.float32)
        weight[graph.index] = self(graph).sigmoid().cpu().numpy()
        return weight


def _widened(tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    """Formats 1 and 2 lack the wide cone, the last two features and the last three of an edge."""

    def insert(values: Tensor, fill: float, places: list[int]) -> Tensor:
        return torch.from_numpy(np.insert(values.numpy(), places, fill, axis=-1))

    places = [WIDE] * 3 + [WIDE + 1] * 2
    names = ("inputs.low", "inputs.high", "inputs.mean", "own.0.weight", "refine.0.weight")
    changed = {name: insert(tensors[name], 0, places) for name in names}
    changed["inputs.scale"] = insert(tensors["inputs.scale"], 1, places)
    changed["key.weight"] = insert(tensors["key.weight"], 0, [5] * 3)
    return tensors | changed
