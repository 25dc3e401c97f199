"""A hidden file beside the model, from which an interrupted training goes on."""

import hashlib
import json
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from torch import Tensor

from unsmear.errors import UnsmearError
from unsmear.io.source import Source
from unsmear.learn.loop import Monitor
from unsmear.learn.model_file import read_model
from unsmear.workflows.inputs import log
from unsmear.workflows.models import save_model
from unsmear.workflows.progress import progress

SAVE_EVERY = 20.0  # seconds


@contextmanager
def monitored(
    output: Path, sources: Sequence[Source], settings: dict[str, Any], steps: int
) -> Iterator[Monitor]:
    """Progress and checkpoints for one training. The checkpoint goes when the block finishes.

    It is used only by a run with the same files, layout and settings.
    """
    path = output.with_name(f".{output.name}.checkpoint")
    files = [(str(s), s.scale, repr(s.layout), s.n_events, _modified(s)) for s in sources]
    job = hashlib.sha256(json.dumps([files, settings, steps]).encode()).hexdigest()
    state, saved = None, time.monotonic()
    with suppress(UnsmearError):
        if (stored := read_model(path)).settings.get("job") == job:
            state = stored.tensors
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


def _modified(source: Source) -> int:
    return 0 if source.location.is_url else Path(source.location.file).stat().st_mtime_ns
