"""A file's bytes. Only what is wrong with the file itself becomes `BadImage`."""

import errno
import io
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial

from fsspec.caching import BlockCache

from dask_structures.errors import BadImage
from dask_structures.io.location import Location

_REQUESTS_AHEAD = 32
_BYTES_AHEAD = 64 << 20
_BLOCK, _BLOCKS_KEPT = 1 << 20, 64
_FAULTS_OF_THE_FILE = {errno.EACCES, errno.EISDIR, errno.ELOOP, errno.ENAMETOOLONG, errno.ENOTDIR}


def read_local(path: str, count: int = -1) -> bytes:
    try:
        with open(path, "rb", buffering=0) as file:
            return file.read(count)
    except FileNotFoundError:
        raise BadImage("the file does not exist") from None
    except OSError as error:
        if error.errno in _FAULTS_OF_THE_FILE:
            raise BadImage(f"the file cannot be opened: {error.strerror}") from None
        raise


def fetch(file: Location, start: int | None = None, end: int | None = None) -> bytes:
    """Remote bytes. A refusal is about the credentials, so only absence counts against a file."""
    try:
        return file.fs.cat_file(file.path, start=start, end=end)
    except FileNotFoundError:
        raise BadImage("the file does not exist") from None
    except Exception as error:
        if str(file) == file.url:
            raise
        # Errors quote URLs, and this one holds a secret.
        status = getattr(error, "status", "")
        raise OSError(f"cannot read {file}: {type(error).__name__} {status}".strip()) from None


def fetch_ahead(
    root: Location, names: Sequence[str], sizes: Sequence[int]
) -> Iterator[Callable[[], bytes]]:
    """For each remote file in order, a call that returns its bytes, with later ones under way."""
    pool = ThreadPoolExecutor(_REQUESTS_AHEAD, "fetch")
    waiting: deque[tuple[Future[bytes], int]] = deque()
    held = 0
    try:
        for name, size in zip(names, sizes, strict=True):
            start = 0 if size else None  # with a start, s3fs does not ask for the size first
            size = size or _BYTES_AHEAD // 16
            while waiting and (len(waiting) >= 2 * _REQUESTS_AHEAD or held + size > _BYTES_AHEAD):
                future, freed = waiting.popleft()
                held -= freed
                yield future.result
            waiting.append((pool.submit(fetch, root / name, start), size))
            held += size
        while waiting:
            yield waiting.popleft()[0].result
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


class RangeReader:
    """Parts of a large file, for a decoder that would take a failed read for a damaged file.

    Its files read nothing after a fault, and `raise_fault` tells what really happened.
    """

    def __init__(self, file: Location, size: int) -> None:
        self.size = size
        self._blocks = BlockCache(_BLOCK, partial(_fetch_range, file, size), size, _BLOCKS_KEPT)
        self._fault: Exception | None = None

    def open(self) -> io.RawIOBase:
        return _Cursor(self)

    def read(self, start: int, stop: int) -> bytes:
        if self._fault is None and start < min(stop, self.size):
            try:
                return self._blocks._fetch(start, min(stop, self.size))
            except Exception as error:
                self._fault = error
        return b""

    def raise_fault(self) -> None:
        if self._fault is not None:
            raise self._fault


def _fetch_range(file: Location, size: int, start: int, end: int) -> bytes:
    end = min(end, size)
    content = fetch(file, start, end) if start < end else b""
    if len(content) != max(0, end - start):
        raise OSError(f"{file} has changed since it was listed, or its server ignores byte ranges")
    return content


class _Cursor(io.RawIOBase):
    def __init__(self, ranges: RangeReader) -> None:
        self._ranges, self._position = ranges, 0

    def read(self, size: int = -1) -> bytes:
        stop = self._ranges.size if size < 0 else self._position + size
        content = self._ranges.read(self._position, stop)
        self._position += len(content)
        return content

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._ranges.size)[whence]
        return self._position
