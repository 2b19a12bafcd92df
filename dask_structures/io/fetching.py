"""A file's bytes. Only what is wrong with the file itself becomes `BadImage`."""

import errno
import io
import threading
from collections import OrderedDict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

from dask_structures.errors import BadImage
from dask_structures.io.location import Location

_BYTES_AHEAD = 64 << 20
_BLOCK, _BLOCKS_AHEAD, _BLOCKS_KEPT = 1 << 19, 32, 96
_REFUSALS = ("status 401", "status 403")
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


def fetch(file: Location) -> bytes:
    """One remote file, whole."""
    return Fetcher(file.parent)(file.name)


class Fetcher:
    """Reads the files below a remote folder, from any thread."""

    def __init__(self, root: Location) -> None:
        self._root = root
        self._thread = threading.local()  # an archive or an FTP session cannot be shared

    def pool(self) -> ThreadPoolExecutor:
        """As many threads as are worth keeping busy. Only asynchronous file systems share one
        session among them."""
        return ThreadPoolExecutor(32 if self._root.fs.async_impl else 4, "fetch")

    def __call__(self, name: str, start: int | None = None, end: int | None = None) -> bytes:
        if not hasattr(self._thread, "fs"):
            self._thread.fs, self._thread.path_of = self._root.fs, self._root.paths_below()
        try:
            return self._thread.fs.cat_file(self._thread.path_of(name), start=start, end=end)
        except FileNotFoundError:
            raise BadImage("the file does not exist") from None
        except Exception as error:
            reason = self._root.explain(error)
            is_refusal = isinstance(error, PermissionError) or reason in _REFUSALS
            kind = PermissionError if is_refusal else OSError
            raise kind(f"cannot read {self._root / name}: {reason}") from None


def fetch_ahead(
    root: Location, names: Sequence[str], sizes: Sequence[int]
) -> Iterator[Callable[[], bytes]]:
    """For each remote file in order, a call that returns its bytes, with later ones under way."""
    fetcher = Fetcher(root)
    pool = fetcher.pool()
    waiting: deque[tuple[Future[bytes], int]] = deque()
    held = 0
    try:
        for name, size in zip(names, sizes, strict=True):
            start = 0 if size else None  # with a start, s3fs does not ask for the size first
            size = size or _BYTES_AHEAD // 16
            while waiting and (len(waiting) >= 128 or held + size > _BYTES_AHEAD):
                future, freed = waiting.popleft()
                held -= freed
                yield future.result
            waiting.append((pool.submit(fetcher, name, start), size))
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
        self._file, self._fetcher = file, Fetcher(file.parent)
        self._pool = self._fetcher.pool()
        self._blocks: OrderedDict[int, Future[bytes]] = OrderedDict()
        self._expected: deque[int] = deque()
        self._ahead: set[int] = set()
        self._fault: Exception | None = None

    def open(self) -> io.RawIOBase:
        return _Cursor(self)

    def expect(self, ranges: Iterable[tuple[int, int]]) -> None:
        """Name the `(start, stop)` ranges about to be read, so that their requests overlap."""
        blocks = (block for start, stop in ranges for block in self._covering(start, stop))
        self._expected, self._ahead = deque(dict.fromkeys(blocks)), set()

    def read(self, start: int, stop: int) -> bytes:
        pieces = []
        try:
            for block in () if self._fault else self._covering(start, stop):
                future = self._request(block)
                self._ahead.discard(block)
                self._request_ahead(block)
                offset = block * _BLOCK
                pieces.append(future.result()[max(start - offset, 0) : stop - offset])
        except Exception as error:
            self._fault = error
            return b""
        return b"".join(pieces)

    def raise_fault(self) -> None:
        if self._fault is not None:
            raise self._fault

    def _covering(self, start: int, stop: int) -> range:
        return range(start // _BLOCK, -(-min(stop, self.size) // _BLOCK))

    def _request_ahead(self, current: int) -> None:
        while self._expected and len(self._ahead) < _BLOCKS_AHEAD:
            if (block := self._expected.popleft()) != current and block not in self._blocks:
                self._ahead.add(block)
                self._request(block)

    def _request(self, block: int) -> Future[bytes]:
        if block not in self._blocks:
            self._blocks[block] = self._pool.submit(self._fetch, block * _BLOCK)
            if len(self._blocks) > _BLOCKS_KEPT:
                self._ahead.discard(self._blocks.popitem(last=False)[0])
        self._blocks.move_to_end(block)
        return self._blocks[block]

    def _fetch(self, start: int) -> bytes:
        end = min(start + _BLOCK, self.size)
        content = self._fetcher(self._file.name, start, end)
        if len(content) != end - start:
            raise OSError(f"{self._file} has changed since it was listed, or has no byte ranges")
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
