"""The one training loop: a decaying rate, averaged weights, validation and early stopping."""

import copy
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from unsmear.errors import UnsmearError
from unsmear.physics.ragged import Array

Net = TypeVar("Net", bound=nn.Module)


@dataclass(frozen=True)
class Monitor:
    """How a training reports its progress and survives an interruption. By default, neither."""

    advance: Callable[[int, str], None] = lambda steps, note: None
    state: dict[str, Tensor] | None = None  # what an earlier run saved
    due: Callable[[], bool] = lambda: False
    save: Callable[[dict[str, Tensor]], None] = lambda state: None

    @property
    def first_step(self) -> int:
        return int(self.state["step"]) if self.state else 0

    def skip_used(self, rng: np.random.Generator) -> None:
        """Move on to batches that the earlier run has not drawn."""
        if self.state:
            rng.bit_generator.state = np.random.default_rng(
                [int(rng.integers(2**32)), self.first_step]
            ).bit_generator.state


UNMONITORED = Monitor()


@dataclass(frozen=True)
class Optimiser:
    """Adam, with a rate that falls linearly to 1% of its peak."""

    rate: float
    warm_up: float = 0.02  # share of the steps
    weight_decay: float = 0.01
    averaging: float = 0.03  # memory of the weight average, as a share of the steps
    max_gradient: float = 2.0
    stops_early: bool = True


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
    network: Net,
    loss: Callable[[Net, Any], Tensor],
    batches: Iterator[Any],
    validation: Sequence[Any],
    optimiser: Optimiser,
    steps: int,
    monitor: Monitor = UNMONITORED,
) -> Fit:
    """Train `network` in place and leave it in evaluation mode.

    It ends with the latest weights that were not clearly worse than the best: as the rate falls,
    calibration improves by less than a validation loss can resolve.
    """
    average, kept = copy.deepcopy(network).eval(), copy.deepcopy(network)
    weights, averages = list(network.parameters()), list(average.parameters())
    adam = torch.optim.AdamW(weights, weight_decay=optimiser.weight_decay, fused=True)
    networks = nn.ModuleDict({"live": network, "average": average, "kept": kept})
    best, kept_loss, stale, note = np.full(len(validation), np.inf), np.inf, 0, ""
    if state := monitor.state:
        _restore(networks, adam, state)
        best, kept_loss, stale = state["best"].numpy(), float(state["loss"]), int(state["stale"])
        torch.manual_seed(torch.initial_seed() + monitor.first_step)
        monitor.advance(monitor.first_step, note)
    step = monitor.first_step
    while step < steps and stale < _PATIENCE:
        step += 1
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
            worse = optimiser.stops_early and np.isfinite(kept_loss) and _worse(scores, best)
            if np.isfinite(scores).all() and not worse:
                kept.load_state_dict(average.state_dict())
                kept_loss, stale = float(scores.mean()), 0
                best = scores if kept_loss < best.mean() else best
        if monitor.due():
            counters = {"step": step, "best": best, "loss": kept_loss, "stale": stale}
            monitor.save(
                _snapshot(networks, adam) | {k: torch.tensor(v) for k, v in counters.items()}
            )
        monitor.advance(1, note)
    monitor.advance(steps - step, note if step == steps else f"{note}, stopped early")
    if np.isinf(kept_loss):
        raise UnsmearError("Training gave no finite loss. Check the input for extreme values.")
    network.load_state_dict(kept.state_dict())
    network.eval()
    return Fit(step, kept_loss)


def _snapshot(networks: nn.Module, adam: torch.optim.Optimizer) -> dict[str, Tensor]:
    moments = adam.state_dict()["state"].items()
    return networks.state_dict() | {
        f"adam.{i}.{k}": v for i, row in moments for k, v in row.items()
    }


def _restore(networks: nn.Module, adam: torch.optim.Optimizer, state: dict[str, Tensor]) -> None:
    networks.load_state_dict({name: state[name] for name in networks.state_dict()})
    moments: dict[int, dict[str, Tensor]] = {}
    for name in (name for name in state if name.startswith("adam.")):
        _, index, key = name.split(".")
        moments.setdefault(int(index), {})[key] = state[name]
    adam.load_state_dict({**adam.state_dict(), "state": moments})


def _worse(scores: Array, best: Array) -> bool:
    """Whether the losses of the same batches exceed the best by two standard errors."""
    excess = scores - best
    return bool(excess.mean() > 2 * excess.std() / np.sqrt(max(1, len(excess) - 1)))
