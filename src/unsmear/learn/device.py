"""Where networks run."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import torch

from unsmear.errors import UnsmearError
from unsmear.physics.ragged import Array

T = TypeVar("T")


def pick_device(name: str) -> torch.device:
    """`cpu`, `cuda`, `mps`, or `auto`: CUDA where there is one, and else the CPU."""
    available = {
        "cpu": True,
        "cuda": torch.cuda.is_available(),
        "mps": torch.backends.mps.is_available(),
    }
    if name == "auto":
        name = "cuda" if available["cuda"] else "cpu"
    if not available.get(name):
        choice = ", ".join(kind for kind, found in available.items() if found)
        raise UnsmearError(f"Device {name!r} is not available here. Choose from: auto, {choice}.")
    return torch.device(name)


def device_of(module: torch.nn.Module) -> torch.device:
    return next(module.parameters()).device


def map_batches(
    function: Callable[[Array], T], batches: Sequence[Array], workers: int | None
) -> list[T]:
    """`function` of each batch, in order.

    Batches are small, so a thread for each is faster than threads within each operation.
    """
    threads = torch.get_num_threads()
    try:
        with ThreadPoolExecutor(workers or threads, "unsmear", torch.set_num_threads, (1,)) as pool:
            return list(pool.map(function, batches))
    finally:
        torch.set_num_threads(threads)
