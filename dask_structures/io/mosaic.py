"""One large array out of stored tiles."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from dask_structures.model.grid import Window


@dataclass(frozen=True)
class Mosaic:
    """Takes slices of its first two dimensions, and reads only the tiles that they touch."""

    shape: tuple[int, ...]
    dtype: np.dtype
    windows: Sequence[Window]
    read_tile: Callable[[int, tuple[slice, slice]], np.ndarray]

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def __getitem__(self, index: Any) -> np.ndarray:
        down, across, *rest = index
        rows, columns = range(self.shape[0])[down], range(self.shape[1])[across]
        out = np.empty((len(rows), len(columns), *self.shape[2:]), self.dtype)
        for tile, window in enumerate(self.windows):
            y = _overlap(rows, window.top, window.height)
            x = _overlap(columns, window.left, window.width)
            if y and x:
                out[y[0], x[0]] = self.read_tile(tile, (y[1], x[1]))
        return out[:, :, *rest]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[:, :], dtype)


def _overlap(wanted: range, start: int, length: int) -> tuple[slice, slice] | None:
    """The same places as a slice of `wanted` and as a slice of the tile."""
    first = len(range(wanted.start, min(start, wanted.stop), wanted.step))
    last = len(range(wanted.start, min(start + length, wanted.stop), wanted.step))
    if first == last:
        return None
    return slice(first, last), slice(
        wanted[first] - start, wanted[last - 1] - start + 1, wanted.step
    )
