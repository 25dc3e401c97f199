"""Sliced optimal transport between weighted sets of points."""

import torch
from torch import Tensor


def random_directions(dimensions: int, n: int) -> Tensor:
    """(dimensions, n) unit vectors."""
    return torch.nn.functional.normalize(torch.randn(dimensions, n), dim=0)


def sliced_distance(points: Tensor, masses: Tensor, directions: Tensor) -> Tensor:
    """The sliced Wasserstein-1 distance between the positive and the negative `masses`.

    `points` is (n, dimensions) and `masses` is (..., n). On a line, the distance is the area
    between two cumulative distributions, so it needs one sort and is differentiable in the masses.
    Mass that one side has in excess is carried off the line, half at each end.
    """
    positions, order = (directions.T @ points.T).sort(dim=1)
    flow = masses[..., order].cumsum(-1)
    from_left, from_right = flow[..., :-1], flow[..., -1:] - flow[..., :-1]
    return ((from_left.abs() + from_right.abs()) / 2 * positions.diff(dim=1)).sum(-1).mean(-1)
