"""Which faults are worth waiting out."""

import errno
import time
from collections.abc import Callable
from typing import Any, TypeVar

from dask_structures.jobs.progress import log

Result = TypeVar("Result")

PAUSES = (1, 4, 15, 40)
"""Seconds between attempts. Storage libraries add quick retries of their own."""
_LASTING = {errno.ENOSPC, errno.EDQUOT, errno.EROFS, errno.EFBIG, errno.ENAMETOOLONG}
_LASTING_KINDS = (
    PermissionError,
    FileNotFoundError,
    FileExistsError,
    NotADirectoryError,
    IsADirectoryError,
)
_NETWORK_LIBRARIES = {"botocore", "aiobotocore", "aiohttp", "gcsfs", "azure"}


def is_storage_fault(error: BaseException) -> bool:
    """Whether a disk or a network is to blame, and not the program."""
    return isinstance(error, OSError) or type(error).__module__.split(".")[0] in _NETWORK_LIBRARIES


def patiently(function: Callable[..., Result], *args: Any) -> Result:
    """Call a function that is safe to repeat, and again if storage seems briefly away."""
    for pause in PAUSES:
        try:
            return function(*args)
        except Exception as error:
            lasting = isinstance(error, _LASTING_KINDS) or getattr(error, "errno", 0) in _LASTING
            if lasting or not is_storage_fault(error) or "Credential" in type(error).__name__:
                raise
            log.warning("storage failed (%s); trying again in %d s", type(error).__name__, pause)
            time.sleep(pause)
    return function(*args)


def is_cluster_fault(error: BaseException) -> bool:
    """Whether a scheduler or its workers were lost."""
    from_dask = type(error).__module__.startswith("distributed")
    return from_dask or type(error).__name__ in ("CancelledError", "StreamClosedError")
