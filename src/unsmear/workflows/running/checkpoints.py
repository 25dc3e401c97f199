"""A hidden file beside the model, from which an interrupted training goes on."""

import hashlib
import json
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from torch import Tensor

from unsmear.errors import UnsmearError
from unsmear.io.source import Source
from unsmear.learn.loop import Monitor
from unsmear.learn.model_file import FORMAT_VERSION, read_model
from unsmear.workflows.inputs.opening import log
from unsmear.workflows.running.models import save_model
from unsmear.workflows.running.progress import progress

SAVE_EVERY = 20.0  # seconds


@contextmanager
def monitored(
    output: Path, sources: Sequence[Source], settings: dict[str, Any], steps: int
) -> Iterator[Monitor]:
    """Progress and checkpoints for one training. The checkpoint goes when the block finishes.

    It is used only by a run with the same files, layout and settings.
    """
    path = output.with_name(f".{output.name}.checkpoint")
    job, saved = _fingerprint(sources, [settings, steps]), time.monotonic()
    if state := _kept(path, job):
        log.warning("Going on from step %d of an interrupted training.", int(state["step"]))

    def due() -> bool:
        return time.monotonic() - saved > SAVE_EVERY

    def save(tensors: dict[str, Tensor]) -> None:
        nonlocal saved
        save_model(path, tensors, {"kind": "checkpoint", "job": job})
        saved = time.monotonic()

    with progress("Training", steps) as advance:
        yield Monitor(advance, state, due, save)
    path.unlink(missing_ok=True)


@contextmanager
def resumed(
    output: Path, sources: Sequence[Source], settings: Any
) -> Iterator[tuple[dict[str, Tensor], Callable[[], None]]]:
    """The tensors of finished members, and a function that keeps those added to them."""
    path, job = output.with_name(f".{output.name}.members"), _fingerprint(sources, settings)
    tensors = _kept(path, job)
    yield tensors, lambda: save_model(path, tensors, {"kind": "checkpoint", "job": job})
    path.unlink(missing_ok=True)


def _kept(path: Path, job: str) -> dict[str, Tensor]:
    with suppress(UnsmearError):
        if (stored := read_model(path)).settings.get("job") == job:
            return stored.tensors
    return {}


def _fingerprint(sources: Sequence[Source], settings: Any) -> str:
    files = [
        (str(s), s.scale, s.factor, repr(s.shift), repr(s.layout), s.n_events, _modified(s))
        for s in sources
    ]
    return hashlib.sha256(json.dumps([files, settings, FORMAT_VERSION]).encode()).hexdigest()


def _modified(source: Source) -> int:
    is_file = source.arrays is None and not source.location.is_url
    return Path(source.location.file).stat().st_mtime_ns if is_file else 0
