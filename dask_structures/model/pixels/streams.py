"""Chains of filters that compute each row once, on demand, and keep only the latest rows."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator

import numpy as np

from dask_structures.kernels.lanes import WIDTH
from dask_structures.kernels.rows import Rows, double_rows, grey_rows, halve_rows

# Enough that calls from Python cost little, and few enough that a band's features stay in cache.
BAND_PIXELS = 16384

Step = Callable[[Rows, int, int], None]
"""Writes some planes of the rows `first:stop`."""


def _aligned_zeros(planes: int, length: int) -> np.ndarray:
    memory = np.zeros(planes * length + WIDTH, np.float32)
    skip = -(memory.ctypes.data // memory.itemsize) % WIDTH
    return memory[skip : skip + planes * length].reshape(planes, length)


class Stream:
    """Planes that `steps` fill, of which the last `depth` rows are kept."""

    def __init__(self, planes: int, shape: tuple[int, int], depth: int, *steps: Step) -> None:
        self.shape, self.depth = shape, depth
        depth, stride = min(depth, shape[0]), (-(-shape[1] // WIDTH) + 2) * WIDTH
        self._rows = Rows(_aligned_zeros(planes, depth * stride), *shape, depth, stride, WIDTH, 0)
        self._steps, self._done = steps, 0

    def until(self, stop: int) -> Rows:
        """Compute the rows before `stop`."""
        stop = min(stop, self.shape[0])
        if stop > self._done:
            for step in self._steps:
                step(self._rows, self._done, stop)
            self._done = stop
        return self._rows

    def feeding(self, kernel: Callable[..., None], radius: int, *settings: object) -> Step:
        """The step that runs `kernel(these rows, *settings, out, first, stop)`."""

        def step(out: Rows, first: int, stop: int) -> None:
            kernel(self.until(stop + radius), *settings, out, first, stop)

        return step

    def halved(self, planes: int) -> "Stream":
        """The first planes at half the size."""

        def step(out: Rows, first: int, stop: int) -> None:
            halve_rows(self.until(2 * stop + 1), out, first, stop)

        height, width = self.shape
        return Stream(planes, (-(-height // 2), -(-width // 2)), self.depth // 2 + 2, step)

    def doubling(self, out: Rows, first: int, stop: int) -> None:
        """The step that fills the last planes of `out` with these, at twice the size."""
        double_rows(self.until(stop // 2 + 1), out, first, stop)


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
        features = np.empty((self.n_features, height, stride), np.float32)
        out = Rows(features.reshape(self.n_features, -1), height, width, height, stride, 0, 0)
        steps, band = self._start(image)
        for top in range(0, height, band):
            for step in steps:
                step(out, top, min(top + band, height))
        return np.ascontiguousarray(features[:, :, :width])

    def bands(self, image: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
        """Yield rows with their `(feature, site)` array, valid until the next is asked for."""
        height, width = image.shape[:2]
        stride = max(width, WIDTH)
        steps, band = self._start(image)
        memory = np.empty(self.n_features * band * stride, np.float32)
        for top in range(0, height, band):
            count = min(band, height - top)
            features = memory[: self.n_features * count * stride].reshape(self.n_features, -1)
            out = Rows(features, height, width, count, stride, 0, top)
            for step in steps:
                step(out, top, top + count)
            if width < stride:
                features = features.reshape(-1, stride)[:, :width].copy().reshape(-1, count * width)
            yield slice(top, top + count), features

    def _start(self, image: np.ndarray) -> tuple[list[Step], int]:
        """The steps for an image, and the most rows to ask of them at once."""
        height, width = image.shape[:2]
        # The kernels do not check bounds.
        if image.shape[2:] not in ((), (3,)) or not image.size:
            raise ValueError(f"expected a grey or RGB image, got the shape {image.shape}")
        band = min(-(-BAND_PIXELS // width), height)
        flat = np.ascontiguousarray(image).reshape(height, -1).view()
        flat.flags.writeable = False  # Numba would compile once for each

        def read(out: Rows, first: int, stop: int) -> None:
            grey_rows(flat, out, first, stop)

        return self.steps(Stream(1, (height, width), band + 2 * self.reach, read)), band
