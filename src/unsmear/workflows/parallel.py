"""An ordered map over worker processes."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from typing import Any, TypeVar

import loky

from unsmear.errors import UnsmearError
from unsmear.workflows.options import check_range

T = TypeVar("T")


def count_workers(workers: int | None, n_tasks: int) -> int:
    check_range("--workers", workers, 1)
    return max(1, min(workers or loky.cpu_count(), n_tasks))


def starmap(
    function: Callable[..., T], tasks: Iterable[tuple[Any, ...]], workers: int
) -> Iterator[T]:
    """`function(*task)` for each task, in order, with few results in memory at a time.

    loky starts fresh interpreters, as a fork after any torch operation hangs, and it does not
    run the caller's script again, so scripts need no `__main__` guard.
    """
    if workers == 1:
        yield from (function(*task) for task in tasks)
        return
    threads = str(max(1, loky.cpu_count() // workers))
    names = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS")
    executor = loky.get_reusable_executor(workers, timeout=30, env=dict.fromkeys(names, threads))
    pending: deque[Future[T]] = deque()
    try:
        for task in tasks:
            pending.append(executor.submit(function, *task))
            if len(pending) > 3 * workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    except loky.BrokenProcessPool as error:
        raise UnsmearError(
            "A worker process died: it crashed or ran out of memory. Try --workers 1."
        ) from error
    finally:
        if pending:
            executor.shutdown(kill_workers=True)
