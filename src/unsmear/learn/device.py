"""Where networks run."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Self, TypeVar

import numpy as np
import torch

from unsmear.errors import UnsmearError
from unsmear.physics.ragged import Array

T = TypeVar("T")
_LOCK = threading.Lock()
_THREADS: list[int] = []  # torch's setting before the first of the maps that are running, once each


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


class Network(torch.nn.Module):
    """A module that is fed NumPy arrays."""

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def on(self, device: str) -> Self:
        """Move to the device of that name on the machine that runs this."""
        where = pick_device(device)
        return self if self.device.type == where.type else self.to(where)

    def tensor(self, array: Array) -> torch.Tensor:
        """On this network's device, and in single precision if it holds floats."""
        dtype = np.float32 if array.dtype.kind == "f" else None
        return torch.from_numpy(np.ascontiguousarray(array, dtype)).to(self.device)


def map_batches(
    function: Callable[[Any], T], batches: Sequence[Any], workers: int | None
) -> list[T]:
    """`function` of each batch, in order.

    Batches are small, so a thread for each is faster than threads within each operation.
    """
    with _LOCK:
        _THREADS.append(threads := _THREADS[0] if _THREADS else torch.get_num_threads())
    torch.get_num_threads()  # a thread takes up torch's setting at its first call: not after ours
    try:
        if workers == 1:  # a second thread would only keep a heap of its own
            torch.set_num_threads(1)
            return list(map(function, batches))
        with ThreadPoolExecutor(workers or threads, "unsmear", torch.set_num_threads, (1,)) as pool:
            return list(pool.map(function, batches))
    finally:
        with _LOCK:
            _THREADS.pop()
            if workers == 1 or not _THREADS:
                torch.set_num_threads(threads)
