"""Any window of an image at any size, by area averages. Every format goes through this."""

from collections.abc import Callable
from functools import lru_cache
from itertools import product
from typing import NamedTuple

import numpy as np

from dask_structures.io.reading import as_picture, check_pixel_limit
from dask_structures.kernels.resample import weighted_sums
from dask_structures.model.grid import Window
from dask_structures.model.intensity import HALF_LEVEL
from dask_structures.model.picture import Picture

_PIECE = 2048  # native pixels a side that are held at once


class _Taps(NamedTuple):
    """How a run of working pixels draws on the native ones from `start` to `stop`."""

    start: int
    stop: int
    first: np.ndarray
    weights: np.ndarray


def read_resampled(
    read_native: Callable[[Window], Picture],
    native: tuple[int, int],
    size: tuple[int, int] | None,
    window: Window | None,
    reduction: int = 1,
) -> Picture:
    """A `window` of the image at `size`, from native windows of bounded size.

    With a `reduction`, each pixel that is read stands for that many native ones a side.
    """
    size = size or native
    top, left, height, width = window = window or Window(0, 0, *size)
    if not (0 <= top < top + height <= size[0] and 0 <= left < left + width <= size[1]):
        raise IndexError(f"{window} is not inside an image of {size}")
    check_pixel_limit((height, width))
    if size == native:
        return read_native(window)

    step_y, step_x = (max(1, _PIECE * reduction * size[axis] // native[axis]) for axis in (0, 1))
    pixels, valid = None, np.ones((height, width), bool)
    for y, x in product(range(0, height, step_y), range(0, width, step_x)):
        place = Window(y, x, min(step_y, height - y), min(step_x, width - x))
        rows = _taps(native[0], size[0], top + y, place.height, reduction)
        columns = _taps(native[1], size[1], left + x, place.width, reduction)
        source = Window(
            rows.start, columns.start, rows.stop - rows.start, columns.stop - columns.start
        )
        piece = _resample(read_native(source), rows, columns)
        if pixels is None:
            pixels = np.empty((height, width, *piece.pixels.shape[2:]), piece.pixels.dtype)
        pixels[place.slices] = piece.pixels
        if piece.valid is not None:
            valid[place.slices] = piece.valid
    assert pixels is not None
    return as_picture(pixels, valid)


def cropped(picture: Picture, window: Window) -> Picture:
    pixels, valid = picture
    return as_picture(pixels[window.slices], None if valid is None else valid[window.slices])


@lru_cache(maxsize=64)
def _taps(native: int, working: int, offset: int, count: int, reduction: int) -> _Taps:
    # In units of 1 / working of a native pixel, every overlap is a whole number.
    edges = np.arange(offset, offset + count + 1, dtype=np.int64) * native
    pixel = working * reduction
    first, last = edges[:-1] // pixel, (edges[1:] - 1) // pixel
    covered = (first[:, None] + np.arange((last - first).max() + 2)) * pixel
    overlaps = np.diff(np.clip(covered, edges[:-1, None], edges[1:, None]))
    weights = (overlaps / native).astype(np.float32)
    return _Taps(int(first[0]), int(last[-1]) + 1, first - first[0], weights)


def _resample(picture: Picture, rows: _Taps, columns: _Taps) -> Picture:
    """Means of the pixels that hold data, valid where those cover half or more."""
    pixels, valid = picture
    if valid is None:
        means = _means(pixels, rows, columns)
    else:
        holes = ~valid
        pixels = pixels.copy()
        pixels[holes] = 0
        share = 1 - _means(holes.view(np.uint8), rows, columns)
        valid = share >= 0.499
        means = _means(pixels, rows, columns)
        np.atleast_3d(means)[...] /= np.maximum(share, 0.499)[..., None]
    if pixels.dtype == np.uint8:
        means += HALF_LEVEL
        return Picture(means.astype(np.uint8), valid)
    return Picture(means, valid)


def _means(pixels: np.ndarray, rows: _Taps, columns: _Taps) -> np.ndarray:
    if pixels.dtype != np.uint8:
        pixels = pixels.astype(np.float32, copy=False)
    means = weighted_sums(
        pixels.reshape(len(pixels), -1),
        1 if pixels.ndim == 2 else 3,
        rows.first,
        rows.weights,
        columns.first,
        columns.weights,
    )
    return means.reshape(len(rows.first), len(columns.first), *pixels.shape[2:])
