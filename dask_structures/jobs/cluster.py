"""Start or reach a Dask cluster, and check that it can do our work."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from weakref import WeakSet

from dask_structures import __version__
from dask_structures.errors import StructuresError
from dask_structures.jobs.progress import log

# Under Dask's own setting, glibc hands each freed image back and faults the next one in anew.
_KEEP_FREED_MEMORY = {"MALLOC_MMAP_THRESHOLD_": 1 << 21, "MALLOC_TOP_PAD_": 1 << 22}
_LEAN = {
    # Dask would keep the last thousand messages of each connection, tasks' arguments and all.
    "distributed.admin.low-level-log-length": 10,
    # Our workers hold nothing to spill, so a paused one would wait for ever, and not restart.
    "distributed.worker.memory.pause": False,
}
_checked: WeakSet[Any] = WeakSet()


@contextmanager
def local_cluster(
    workers: int, dashboard_port: int | None, memory: str | None = None
) -> Iterator[Any]:
    """One process per worker, listening on loopback only."""
    import dask.utils
    from distributed import Client, LocalCluster

    try:
        limit = dask.utils.parse_bytes(memory) if memory else None
    except ValueError:
        raise StructuresError(f"a memory limit is a size such as 1GB, not {memory!r}") from None
    setting = "distributed.nanny.pre-spawn-environ"
    with (
        dask.config.set(_LEAN | {setting: dask.config.get(setting) | _KEEP_FREED_MEMORY}),
        LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            host="127.0.0.1",
            # With no address at all, the scheduler's HTTP server listens on every interface.
            dashboard_address=f"127.0.0.1:{dashboard_port or 0}",
            worker_dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": dashboard_port is not None},
            memory_limit=limit or "auto",
            silence_logs=logging.CRITICAL,
        ) as cluster,
        Client(cluster) as client,
    ):
        if dashboard_port is not None:
            log.info("Dashboard: %s", client.dashboard_link)
        yield client


def connect(address: str) -> Any:
    from distributed import Client

    # A lost scheduler reaches the caller as an exception, and Dask would log pages besides.
    logging.getLogger("distributed.client").setLevel(logging.CRITICAL)
    try:
        return Client(address)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise StructuresError(f"cannot reach a Dask scheduler at {address}: {error}") from None


def check_cluster(client: Any) -> int:
    """Wait for a first worker, check every process's release, and count the threads."""

    # Nested, so that it travels by value to processes that lack this package.
    def installed() -> str | None:
        try:
            return __import__("dask_structures").__version__
        except ImportError:
            return None

    threads = client.nthreads()
    if not threads:
        log.warning("the cluster has no workers yet: waiting for one")
        client.wait_for_workers(1)
        threads = client.nthreads()
    if client not in _checked:
        versions = client.run(installed, on_error="ignore")
        for process, version in {
            "the scheduler": client.run_on_scheduler(installed),
            **versions,
        }.items():
            _compare(process, version, __version__)
        _checked.add(client)
    return max(sum(threads.values()), 1)


def check_version(expected: str) -> None:
    _compare("a worker", __version__, expected)


def _compare(process: str, version: str | None, expected: str) -> None:
    if version != expected:
        found = f"dask-structures {version}" if version else "no dask-structures"
        raise StructuresError(f"{process} has {found}: install {expected} there, as on the client")
