"""`retrain`, which leaves a record whatever happens, and its registry."""

import re
from contextlib import nullcontext, suppress
from typing import Any

from dask_structures.errors import StructuresError
from dask_structures.io.job_file import JobFile
from dask_structures.io.location import Location
from dask_structures.io.opening import Place
from dask_structures.io.registry import Registry
from dask_structures.io.run_record import FAILED, RunRecord
from dask_structures.jobs.faults import patiently
from dask_structures.jobs.fill import RunOptions
from dask_structures.jobs.progress import log
from dask_structures.jobs.retrain import Start, run_retraining


def retrain(
    job: Place,
    *,
    record: Place | None = None,
    image_timeout: float = RunOptions.image_timeout,
    source_options: dict[str, Any] | None = None,
    store_options: dict[str, Any] | None = None,
    start: Start = lambda images, cut_short: nullcontext(),
) -> RunRecord:
    """Run a job file, and return the record. Its `outcome` says what became of the candidate.

    The record is kept in the registry, and copied to `record`. A failure is recorded and then
    raised. `start` gives a context in which the work runs, as the command's local cluster.
    """
    file, result, registry = Location.of(job), RunRecord(), None
    copies = [Location.of(record, store_options)] if record else []
    try:
        job_file = JobFile(file, source_options or {}, store_options or {})
        registry = patiently(Registry.open_or_create, job_file.registry())
        options = RunOptions(moved=True, image_timeout=image_timeout)
        run_retraining(job_file.job(), registry, result, options, start)
    except BaseException as error:
        result.outcome, result.reasons = FAILED, [_without_secrets(error)]
        _record_failure(result, registry, file, copies)
        raise
    for place in registry.record_file(result.run), *copies:
        patiently(result.write, place)
    return result


def open_registry(registry: Place, *, storage_options: dict[str, Any] | None = None) -> Registry:
    """Open a registry, for its `history()`, `rollback()` and `release()`."""
    return Registry.open(Location.of(registry, storage_options))


def _record_failure(
    result: RunRecord, registry: Registry | None, file: Location, copies: list[Location]
) -> None:
    """Beside the job file, if nowhere else. No fault here may hide the one being recorded."""
    written = []
    for place in ([registry.record_file(result.run)] if registry else []) + copies:
        with suppress(Exception):
            result.write(place)
            written.append(place)
    if not written and file.is_local and file.fs.isfile(file.path):
        with suppress(OSError):
            result.write(place := file.parent / f"{file.name}.failed.json")
            written.append(place)
    if written:
        log.info("The run's record is in %s", written[0])


def _without_secrets(error: BaseException) -> str:
    """A library's message may quote a URL with its password or signature."""
    text = re.sub(r"\w+://[^\s'\"]+", lambda url: str(Location(url[0])), str(error))
    if isinstance(error, StructuresError):
        return text
    return type(error).__name__ + f": {text}" * bool(text)
