"""An ordered map over threads, local processes or a Dask cluster."""

import pickle
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import cloudpickle
import loky

from unsmear.errors import UnsmearError, optional
from unsmear.workflows.options import check_range

T = TypeVar("T")
Submit = Callable[[Any], Any]  # from a task to its future
_LARGE_GRAPH = "distributed.admin.large-graph-warning-threshold"
_ALONE = threading.Lock()


@dataclass(frozen=True)
class Pool:
    """Where tasks run: on `scheduler`, an address or a Dask client, or else on this machine."""

    workers: int | None = None
    scheduler: Any = None

    def __post_init__(self) -> None:
        check_range("--workers", self.workers, 1)
        if self.workers and self.scheduler:
            raise UnsmearError("--workers counts local cores. Leave it out with --scheduler.")

    @property
    def cores(self) -> int:
        return self.workers or loky.cpu_count()

    def width(self, worth: int) -> int:
        """The local workers for a job that is worth starting `worth` of them."""
        return max(1, min(self.cores, worth))

    def threads_each(self, worth: int) -> int:
        """The threads that one task of such a job may use."""
        return 1 if self.scheduler else max(1, self.cores // self.width(worth))

    def map(
        self,
        function: Callable[[Any], T],
        tasks: Iterable[Any],
        worth: int,
        *,
        threads: bool = False,
        alone: bool = False,
    ) -> Generator[T, None, None]:
        """`function` of each task, in order, with few results in memory at a time.

        `threads` suits work that releases the GIL. With `alone`, no two tasks share a process at
        one time, for work with global state.
        """
        width = self.width(worth)
        if self.scheduler:
            backend = _cluster(self.scheduler, function, alone)
        elif width > 1:
            backend = (_threads if threads else _processes)(width, function)
        else:
            yield from map(function, tasks)
            return
        with backend as (submit, ahead):
            pending: deque[Any] = deque()
            for task in tasks:
                pending.append(submit(task))
                while len(pending) > ahead():
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()


@contextmanager
def _threads(width: int, function: Callable[..., Any]) -> Iterator[tuple[Submit, Any]]:
    executor = ThreadPoolExecutor(width, "unsmear")
    try:
        yield partial(executor.submit, function), lambda: 2 * width
    finally:
        executor.shutdown(cancel_futures=True)


@contextmanager
def _processes(width: int, function: Callable[..., Any]) -> Iterator[tuple[Submit, Any]]:
    """loky starts fresh interpreters, as a fork after any torch operation hangs.

    It does not run the caller's script again, so scripts need no `__main__` guard.
    """
    threads = str(max(1, loky.cpu_count() // width))
    names = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS")
    # Importing torch would look like a leak to loky, which then restarts the worker and warns.
    env = dict.fromkeys(names, threads) | {"LOKY_MAX_MEMORY_LEAK_SIZE": "2e9"}
    executor = loky.get_reusable_executor(width, timeout=30, env=env)
    try:
        yield partial(executor.submit, function), lambda: 3 * width
    except BaseException as error:
        executor.shutdown(kill_workers=True)
        if isinstance(error, loky.BrokenProcessPool):
            raise UnsmearError(
                "A worker process died: it crashed or ran out of memory. Try --workers 1."
            ) from error
        raise


@contextmanager
def _cluster(
    scheduler: Any, function: Callable[..., Any], alone: bool
) -> Iterator[tuple[Submit, Any]]:
    """Tasks only return values, so Dask may run one again when its worker dies."""
    dask, distributed = (optional(name, "--scheduler", "dask") for name in ("dask", "distributed"))
    try:
        connection = (
            distributed.Client(scheduler, timeout=15, set_as_default=False)
            if isinstance(scheduler, str)
            else nullcontext(scheduler)
        )
    except (OSError, ValueError) as error:
        raise UnsmearError(
            f"No Dask scheduler answers at {scheduler} ({error}). Check --scheduler."
        ) from error
    with connection as client:

        def send(*call: Any) -> Any:
            with dask.config.set({_LARGE_GRAPH: "1GB"}):  # models are meant to go
                return client.submit(*call, pure=False)

        # Sent once, and as a task: scattered data would be lost with the worker that holds it.
        shared = send(pickle.loads, cloudpickle.dumps(function))

        def submit(task: Any) -> Any:
            return send(_run, shared, cloudpickle.dumps(task), alone)

        try:
            yield submit, lambda: 4 + 3 * sum(client.nthreads().values())
        except distributed.KilledWorker as error:
            raise UnsmearError(
                "One task killed several Dask workers. Give each 2 GB a thread, and see their logs."
            ) from error


def _run(function: Callable[[Any], T], task: bytes, alone: bool) -> T:
    with _ALONE if alone else nullcontext():
        return function(pickle.loads(task))
