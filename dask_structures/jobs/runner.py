"""Where tasks run: on the active Dask client or, without one, on threads."""

import operator
import sys
import threading
import time
import uuid
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent import futures
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import reduce
from typing import Any, TypeVar

from dask_structures.jobs.faults import patiently
from dask_structures.jobs.progress import progress_bar

Item = TypeVar("Item")
Result = TypeVar("Result")

_thread_count: ContextVar[int | None] = ContextVar("thread_count", default=None)


@contextmanager
def using_threads(count: int | None) -> Iterator[None]:
    """Set how many threads do the work while no client is active."""
    token = _thread_count.set(count)
    try:
        yield
    finally:
        _thread_count.reset(token)


def core_count() -> int:
    """As many threads as Dask's own scheduler would use, within a container's quota."""
    import dask.system

    if dask.config.get("scheduler", None) in ("sync", "synchronous", "single-threaded"):
        return 1
    return dask.config.get("num_workers", None) or dask.system.CPU_COUNT


def active_client() -> Any:
    # Importing distributed takes half a second, and no client can exist before it.
    if "distributed" not in sys.modules:
        return None
    try:
        return sys.modules["distributed"].default_client()
    except ValueError:
        return None


class Runner:
    """Submits tasks that show on the dashboard under one name. Use it in a `with` block."""

    def __init__(self, name: str, local: bool = False) -> None:
        self.name = name
        self.client: Any = None if local else active_client()
        self._pending: set[Any] = set()
        self._exits = ExitStack()

    def __enter__(self) -> "Runner":
        if self.client:
            from distributed import span

            from dask_structures.jobs.cluster import check_cluster

            self.cores = check_cluster(self.client)
            self._exits.enter_context(span(self.name))
            self._exits.callback(self._cancel)
        else:
            self.cores = _thread_count.get() or core_count()
            self._pool = futures.ThreadPoolExecutor(self.cores, self.name)
            self._exits.callback(self._pool.shutdown, wait=False, cancel_futures=True)
        self._counted = time.monotonic()
        return self

    def __exit__(self, kind: Any, *error: Any) -> None:
        self._exits.close()
        # Callers clean up after an error, so no thread may still be writing. Ctrl-C cannot wait.
        if not self.client and kind is not KeyboardInterrupt:
            self._pool.shutdown()

    @property
    def capacity(self) -> int:
        """How many tasks to keep submitted, so that no core waits. It follows a growing cluster."""
        if self.client and time.monotonic() - self._counted > 5:
            self.cores = max(sum(self.client.nthreads().values()), 1)
            self._counted = time.monotonic()
        return 2 * self.cores

    def submit(self, function: Callable[..., Any], *args: Any) -> Any:
        if not self.client:
            return self._pool.submit(patiently, function, *args)
        # One opaque callable, or Dask would search every list of names for keys.
        call = _Call(function, args)
        # After a hyphen, the dashboard would take a word like "features" for a hash, and drop it.
        key = f"{self.name.replace('-', '_')}-{uuid.uuid4().hex}"
        future = self.client.submit(call, key=key, pure=False)
        self._pending.add(future)
        return future

    def result(self, future: Any) -> Any:
        try:
            return future.result()
        finally:
            self._pending.discard(future)

    def map(self, function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """Results in the items' order. Only a few tasks exist at a time."""
        window: deque[Any] = deque()
        for item in items:
            window.append(self.submit(function, item))
            while len(window) > 2 * self.capacity:
                yield self.result(window.popleft())
        while window:
            yield self.result(window.popleft())

    def _cancel(self) -> None:
        if self.client.status == "running":
            for future in self._pending:
                future.release()


class _Call:
    def __init__(self, function: Callable[..., Any], args: tuple[Any, ...]) -> None:
        from dask_structures import __version__

        self.function, self.args, self.version = function, args, __version__

    def __call__(self) -> Any:
        from dask_structures.jobs.cluster import check_version

        # A worker may have joined since the cluster was checked.
        check_version(self.version)
        return patiently(self.function, *self.args)


def map_tasks(
    name: str, function: Callable[[Item], Result], items: Sequence[Item]
) -> Iterator[Result]:
    """One task per item, with a progress bar. Results come in the items' order."""
    with Runner(name) as runner, progress_bar(name, len(items), "task") as bar:
        for result in runner.map(function, items):
            bar.update()
            yield result


def merge(summaries: Iterable[Result]) -> Result:
    """Add summaries from left to right, which gives the same bits however they were computed."""
    return reduce(operator.add, summaries)


def reduce_tasks(name: str, summarise: Callable[[Item], Result], groups: Sequence[Item]) -> Result:
    """Summarise each group in a task, and merge."""
    return merge(map_tasks(name, summarise, groups))


def run_task(name: str, function: Callable[..., Result], *args: Any) -> Result:
    with Runner(name) as runner:
        return runner.result(runner.submit(function, *args))


class _SerialBlas:
    """While any task is inside, BLAS has one thread: its bits depend on how many it has."""

    def __init__(self) -> None:
        self._lock, self._inside = threading.Lock(), 0

    def __enter__(self) -> None:
        from threadpoolctl import threadpool_limits

        with self._lock:
            if not self._inside:
                self._limits = threadpool_limits(1, "blas")
            self._inside += 1

    def __exit__(self, *error: Any) -> None:
        with self._lock:
            self._inside -= 1
            if not self._inside:
                self._limits.restore_original_limits()


serial_blas = _SerialBlas()
