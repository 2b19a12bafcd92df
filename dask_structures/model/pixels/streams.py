"""Chains of filters that compute each row once, on demand, and keep only the latest rows."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import numpy as np

from dask_structures.kernels.lanes import WIDTH
from dask_structures.kernels.rows import Rows, double_rows, grey_rows, halve_rows

# Enough that calls from Python cost little, and few enough that a band's features stay in cache.
BAND_PIXELS = 16384

Step = Callable[[Any, int, int], None]
"""Writes some planes of the rows `first:stop`, given `Rows` as a plain tuple."""
Allocate = Callable[[int], np.ndarray]

_MOST_IDLE_BYTES = 32 << 20
_idle_buffers: list[list[np.ndarray]] = []


@contextmanager
def _reused_memory() -> Iterator[Allocate]:
    """Hand out the aligned float32 buffers of an earlier image: new pages would double the time."""
    try:
        spare = _idle_buffers.pop()
    except IndexError:
        spare = []
    taken = []

    def allocate(size: int) -> np.ndarray:
        memory = spare.pop() if spare else np.empty(0)
        if len(memory) < size:
            memory = np.zeros(size + WIDTH, np.float32)
            memory = memory[-(memory.ctypes.data // memory.itemsize) % WIDTH :]
        taken.append(memory)
        return memory[:size]

    yield allocate
    if sum(memory.nbytes for memory in taken) <= _MOST_IDLE_BYTES:
        _idle_buffers.append(taken[::-1])


class Stream:
    """Planes that `steps` fill, at most `band` rows at a time."""

    def __init__(
        self, planes: int, shape: tuple[int, int], band: int, allocate: Allocate, *steps: Step
    ) -> None:
        self._planes, self._shape, self._band, self._allocate = planes, shape, band, allocate
        self._steps, self._done, self._history = steps, 0, 0

    def beside(self, planes: int, *steps: Step) -> "Stream":
        """Another stream of the same size."""
        return Stream(planes, self._shape, self._band, self._allocate, *steps)

    def keep(self, history: int) -> "Stream":
        """Hold this many rows beyond a band, for a reader that lags behind another."""
        self._history = max(self._history, history)
        return self

    def feeding(self, kernel: Callable[..., None], radius: int, *settings: object) -> Step:
        """The step that runs `kernel(these rows, *settings, out, first, stop)`."""

        def step(out: Any, first: int, stop: int) -> None:
            kernel(self._holding(first - radius, stop + radius), *settings, out, first, stop)

        self.keep(2 * radius)
        return step

    def halved(self, planes: int) -> "Stream":
        """The first planes at half the size."""

        def step(out: Any, first: int, stop: int) -> None:
            halve_rows(self._holding(2 * first - 1, 2 * stop + 1), out, first, stop)

        self.keep(3)
        height, width, band = (-(-length // 2) for length in (*self._shape, self._band))
        return Stream(planes, (height, width), band, self._allocate, step)

    def doubling(self) -> Step:
        """The step that fills the last planes of its output with these, at twice the size."""

        def step(out: Any, first: int, stop: int) -> None:
            double_rows(self._holding((first - 1) // 2, stop // 2 + 1), out, first, stop)

        self.keep(2)
        return step

    @cached_property
    def _rows(self) -> Rows:
        height, width = self._shape
        depth, stride = min(self._band + self._history, height), (-(-width // WIDTH) + 2) * WIDTH
        values = self._allocate(self._planes * depth * stride).reshape(self._planes, -1)
        return Rows(values, height, width, depth, stride, WIDTH, 0)

    def _holding(self, first: int, stop: int) -> Any:
        rows, plain = self._rows, tuple(self._rows)
        stop = min(stop, rows.height)
        while self._done < stop:
            end = min(self._done + self._band, stop)
            for step in self._steps:
                step(plain, self._done, end)
            self._done = end
        assert self._done - max(first, 0) <= rows.depth, "these rows were not kept"
        return plain


class StreamedFeatures(ABC):
    """A feature extractor for pixels, made of streams."""

    site = 1

    @property
    @abstractmethod
    def reach(self) -> int: ...

    @property
    @abstractmethod
    def n_features(self) -> int: ...

    @abstractmethod
    def steps(self, grey: Stream) -> list[Step]:
        """The steps that together write the features."""

    def __call__(self, image: np.ndarray, /) -> np.ndarray:
        height, width = image.shape[:2]
        stride = max(width, WIDTH)
        features = np.empty((self.n_features, height * stride), np.float32)
        out = Rows(features, height, width, height, stride, 0, 0)
        with _reused_memory() as allocate:
            steps, band = self._start(image, allocate)
            for top in range(0, height, band):
                for step in steps:
                    step(tuple(out), top, min(top + band, height))
        return _cropped(out)

    def bands(self, image: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
        """Yield rows with their `(feature, site)` array, valid until the next is asked for."""
        height, width = image.shape[:2]
        stride, n_features = max(width, WIDTH), self.n_features
        with _reused_memory() as allocate:
            steps, band = self._start(image, allocate)
            memory = allocate(n_features * band * stride)
            for top in range(0, height, band):
                count = min(band, height - top)
                features = memory[: n_features * count * stride].reshape(n_features, -1)
                out = Rows(features, height, width, count, stride, 0, top)
                for step in steps:
                    step(tuple(out), top, top + count)
                yield slice(top, top + count), _cropped(out).reshape(n_features, -1)

    def _start(self, image: np.ndarray, allocate: Allocate) -> tuple[list[Step], int]:
        """The steps for an image, and the most rows to ask of them at once."""
        # The kernels do not check bounds.
        if image.shape[2:] not in ((), (3,)) or not image.size:
            raise ValueError(f"expected a grey or RGB image, got the shape {image.shape}")
        height, width = image.shape[:2]
        band = min(-(-BAND_PIXELS // width), height)
        flat = np.ascontiguousarray(image).reshape(height, -1)
        flat.flags.writeable = False  # or Numba would compile for both kinds

        def read(out: Any, first: int, stop: int) -> None:
            grey_rows(flat, out, first, stop)

        return self.steps(Stream(1, (height, width), band, allocate, read)), band


def _cropped(rows: Rows) -> np.ndarray:
    """`(plane, y, x)`. Only an image narrower than a vector needs a copy."""
    planes = rows.values.reshape(-1, rows.depth, rows.stride)
    return np.ascontiguousarray(planes[:, :, : rows.width])
