"""Sliced optimal transport between weighted sets of points."""

import torch
from torch import Tensor
from torch.nn.functional import normalize, pad


def random_directions(dimensions: int, n: int) -> Tensor:
    """(dimensions, n) unit vectors."""
    return normalize(torch.randn(dimensions, n), dim=0)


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


def padded_distance(a: Tensor, a_count: Tensor, b: Tensor, directions: Tensor) -> Tensor:
    """The squared sliced Wasserstein-2 distance, times the number of points, as TOTAL uses it.

    Each point of `a` stands for `a_count` points. The smaller set is filled up with points at the
    origin. It is differentiable in the points.
    """
    counts = (a_count, b.new_ones(len(b)))
    total = torch.maximum(counts[0].sum(), counts[1].sum())
    lines = []
    for points, count in zip((a, b), counts, strict=True):
        positions, order = pad(directions.T @ points.T, (0, 1)).sort(dim=1)
        lines.append((positions, torch.cat([count, (total - count.sum())[None]])[order].cumsum(1)))
    steps = pad(torch.cat([ranks for _, ranks in lines], dim=1).sort(dim=1).values, (1, 0))
    middles = (steps[:, 1:] + steps[:, :-1]) / 2
    first, second = (
        positions.gather(1, torch.searchsorted(ranks, middles).clamp(max=ranks.shape[1] - 1))
        for positions, ranks in lines
    )
    return ((first - second) ** 2 * steps.diff(dim=1)).sum(1).mean()
