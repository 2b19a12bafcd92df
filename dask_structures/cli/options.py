"""Options that several commands share. Each decorator hands its command one value."""

import gc
import json
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import wraps
from typing import Any

import click

Command = Callable[..., Any]

_MOST_THREADS = 4
"""Beyond this many cores, threads wait for the interpreter's lock and processes are faster."""
_WORTH_PROCESSES = 2000


def bundle(name: str, build: Callable[..., Any], *options: Command) -> Callable[[Command], Command]:
    """A decorator that adds the options, and passes `build(**their values)` as `name`."""

    def decorate(command: Command) -> Command:
        @wraps(command)
        def bundled(*args: Any, **values: Any) -> Any:
            return command(
                *args, **{name: build(**{key: values.pop(key) for key in keys})}, **values
            )

        decorated: Any = bundled
        for option in reversed(options):
            decorated = option(decorated)
        keys = [parameter.name for parameter in decorated.__click_params__[-len(options) :]]
        return decorated

    return decorate


@dataclass(frozen=True)
class Compute:
    workers: int | None = None
    scheduler: str | None = None
    processes: bool | None = None
    dashboard: int | None = None
    memory_limit: str | None = None

    def __post_init__(self) -> None:
        if self.scheduler and self._is_local:
            raise click.UsageError("--scheduler does not go with options for this machine's cores")
        if self.processes is False and self._needs_cluster:
            raise click.UsageError("--dashboard and --memory-limit need processes, not --threads")

    @property
    def _needs_cluster(self) -> bool:
        return self.dashboard is not None or self.memory_limit is not None

    @property
    def _is_local(self) -> bool:
        return self.workers is not None or self.processes is not None or self._needs_cluster

    @contextmanager
    def start(self, n_images: int = 0, isolate: bool = False) -> Iterator[None]:
        """Run the block's tasks as the options say. `isolate` makes processes the default."""
        from dask_structures.jobs.cluster import connect, local_cluster
        from dask_structures.jobs.runner import core_count, using_threads

        address = self.scheduler or (
            not self._is_local and os.environ.get("DASK_SCHEDULER_ADDRESS")
        )
        workers = self.workers or core_count()
        pays = isolate or (workers > _MOST_THREADS and n_images >= _WORTH_PROCESSES)
        if address:
            context = connect(address)
        elif self._needs_cluster or (pays if self.processes is None else self.processes):
            context = local_cluster(workers, self.dashboard, self.memory_limit)
        else:
            context = using_threads(workers)
        # The imports are over, and what they made need never be searched for cycles.
        gc.freeze()
        gc.enable()
        with context:
            yield


compute_options = bundle(
    "compute",
    Compute,
    click.option(
        "--workers",
        type=click.IntRange(1),
        metavar="N",
        help="Cores of this machine to use.  [default: all]",
    ),
    click.option(
        "--scheduler",
        metavar="ADDRESS",
        help="A Dask scheduler.  [default: $DASK_SCHEDULER_ADDRESS]",
    ),
    click.option(
        "--processes/--threads",
        default=None,
        help="Start a local cluster, or use threads.  "
        "[default: a cluster for a large job on over 4 cores, or after a run was cut short]",
    ),
    click.option(
        "--dashboard",
        type=click.IntRange(0, 65535),
        is_flag=False,
        flag_value=8787,
        metavar="[PORT]",
        help="Start a local cluster with its dashboard, on loopback.",
    ),
    click.option(
        "--memory-limit",
        metavar="SIZE",
        help="Start a local cluster with so much per worker, such as 1GB.",
    ),
)


def _storage_options(ctx: click.Context, option: click.Parameter, pairs: tuple[str, ...]) -> dict:
    options = {}
    for pair in pairs:
        key, equals, value = pair.partition("=")
        is_json = value in ("true", "false", "null") or value.startswith("{")
        try:
            options[key] = json.loads(value) if is_json else value
        except ValueError:
            equals = ""
        if not equals:
            raise click.BadParameter("write KEY=VALUE, such as profile=labels or anon=true")
    return options


def _storage_option(side: str, what: str) -> Command:
    return click.option(
        f"--{side}-option",
        f"{side}_options",
        multiple=True,
        metavar="KEY=VALUE",
        callback=_storage_options,
        help=f"An fsspec option for {what}, such as profile=NAME or endpoint_url=URL.",
    )


source_option = _storage_option("source", "images and masks")
store_option = _storage_option("store", "stores and models")


def _selection(bands: str | None, page: int | None) -> Any:
    from dask_structures.io.reading import Selection

    numbers = [] if bands is None else [part.strip() for part in bands.split(",")]
    if not all(number.isdecimal() for number in numbers):
        raise click.BadParameter("write band numbers, such as 3,2,1", param_hint="--bands")
    return Selection(tuple(map(int, numbers)) or None, page)


selection_options = bundle(
    "selection",
    _selection,
    click.option("--bands", metavar="R,G,B", help="One band or three to read, counted from 1."),
    click.option(
        "--page", type=click.IntRange(1), metavar="N", help="The page to read, counted from 1."
    ),
)

intensity_option = click.option(
    "--intensity-range",
    type=(float, float),
    metavar="LOW HIGH",
    help="Black and white in images that are not 8-bit.",
)
sample_option = click.option(
    "--sample", type=click.IntRange(1), metavar="N", help="Try only a seeded sample of N images."
)
dry_run_option = click.option(
    "--dry-run", is_flag=True, help="Say what there is to do, and write nothing."
)
moved_option = click.option(
    "--moved", is_flag=True, help="The store's images now lie under another root."
)
timeout_option = click.option(
    "--image-timeout",
    type=click.FloatRange(0, min_open=True),
    default=600,
    show_default=True,
    metavar="SECONDS",
    help="When to give up an image or tile as hung.",
)
unfinished_option = click.option(
    "--unfinished", is_flag=True, help="Use a store whose run has not finished."
)
threshold_option = click.option(
    "--threshold",
    type=click.FloatRange(0, 1),
    metavar="P",
    help="Give a site the class of interest where its probability is at least P.",
)
class_option = click.option(
    "--class",
    "class_name",
    metavar="NAME",
    help="The class of interest.  [default: the second of two]",
)
