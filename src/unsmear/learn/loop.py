"""The one training loop: a decaying rate, averaged weights, validation and early stopping."""

import copy
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from unsmear.errors import UnsmearError
from unsmear.physics.ragged import Array

Network = TypeVar("Network", bound=nn.Module)


class Advance(Protocol):
    def __call__(self, steps: int, note: str = ...) -> None: ...


def silent(steps: int, note: str = "") -> None:
    """Report no progress."""


@dataclass(frozen=True)
class Optimiser:
    """Adam, with a rate that falls linearly to 1% of its peak."""

    rate: float
    warm_up: float = 0.02  # share of the steps
    weight_decay: float = 0.01
    averaging: float = 0.03  # memory of the weight average, as a share of the steps
    max_gradient: float = 2.0


@dataclass(frozen=True)
class Fit:
    steps: int  # fewer than planned after an early stop
    validation_loss: float


_CHECKS = 20
_PATIENCE = 4  # checks in a row that are clearly worse than the best


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed torch, and give the caller's random state back afterwards."""
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        yield


def fit(
    network: Network,
    loss: Callable[[Network, Any], Tensor],
    batches: Iterator[Any],
    validation: Sequence[Any],
    optimiser: Optimiser,
    steps: int,
    advance: Advance = silent,
) -> Fit:
    """Train `network` in place and leave it in evaluation mode.

    It ends with the latest weights that were not clearly worse than the best: as the rate falls,
    calibration improves by less than a validation loss can resolve.
    """
    average = copy.deepcopy(network).eval()
    weights, averages = list(network.parameters()), list(average.parameters())
    adam = torch.optim.AdamW(weights, weight_decay=optimiser.weight_decay, fused=True)
    best, kept, stale, note = None, None, 0, ""
    for step in range(1, steps + 1):
        rising = min(1, step / max(1, optimiser.warm_up * steps))
        adam.param_groups[0]["lr"] = optimiser.rate * rising * (1 - 0.99 * (step - 1) / steps)
        adam.zero_grad()
        loss(network.train(), next(batches)).backward()
        nn.utils.clip_grad_norm_(weights, optimiser.max_gradient, foreach=True)
        adam.step()
        with torch.no_grad():
            memory = max(1, min(step / 4, optimiser.averaging * steps))
            torch._foreach_lerp_(averages, weights, 1 / memory)  # type: ignore[arg-type]
        if step % max(1, steps // _CHECKS) == 0 or step == steps:
            with torch.no_grad(), seeded(0):  # the same noise each time, so losses compare
                scores = np.array([loss(average, batch).item() for batch in validation])
            stale, note = stale + 1, f"validation loss {scores.mean():.4f}"
            if np.isfinite(scores).all() and (best is None or not _worse(scores, best)):
                kept, stale = (copy.deepcopy(average.state_dict()), scores.mean()), 0
                best = scores if best is None or scores.mean() < best.mean() else best
        advance(1, note)
        if stale == _PATIENCE:
            advance(steps - step, f"{note}, stopped early")
            break
    if kept is None:
        raise UnsmearError("Training gave no finite loss. Check the input for extreme values.")
    network.load_state_dict(kept[0])
    network.eval()
    return Fit(step, float(kept[1]))


def _worse(scores: Array, best: Array) -> bool:
    """Whether the losses of the same batches exceed the best by two standard errors."""
    excess = scores - best
    return bool(excess.mean() > 2 * excess.std() / np.sqrt(max(1, len(excess) - 1)))
