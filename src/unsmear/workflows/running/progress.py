"""Progress on standard error: a bar in a terminal or notebook, plain lines in a batch log."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

_LOG_EVERY = 30.0  # seconds


@contextmanager
def progress(title: str, total: int) -> Iterator[Callable[..., None]]:
    """Yields `advance(steps, note="")`."""
    console = Console(stderr=True)
    live = total > 0 and (console.is_terminal or console.is_jupyter)
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeRemainingColumn(elapsed_when_finished=True),
        TextColumn("{task.fields[note]}", markup=False),
    )
    bar = Progress(*columns, console=console, disable=not live, redirect_stdout=False)
    task = bar.add_task(title, total=total, note="")
    logged = time.monotonic()

    def advance(steps: int, note: str = "") -> None:
        nonlocal logged
        bar.update(task, advance=steps, note=note)
        if live and bar.finished and bar.live.is_started:  # another may follow in this block
            bar.stop()
        if not live and time.monotonic() - logged > _LOG_EVERY:
            logged = time.monotonic()
            console.out(f"{title}: {bar.tasks[0].completed:,.0f} of {total:,} {note}".strip())

    if live:
        bar.start()
    try:
        yield advance
    finally:
        if live and not bar.finished:
            bar.stop()


def announce(result: object) -> None:
    """Say that one step of a longer job is done."""
    Console(stderr=True).out(str(result), highlight=False)
