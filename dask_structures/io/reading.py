"""What all image readers share: their interface, and the rules for bands, pages and size."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from dask_structures.errors import BadImage, StructuresError
from dask_structures.model.grid import Window
from dask_structures.model.picture import Header, Picture

PIXEL_LIMIT = 300_000_000
"""The most pixels that are decoded at once. The largest phone photos have 200 million."""


@dataclass(frozen=True)
class Selection:
    """Which bands and page to read, both counted from 1."""

    bands: tuple[int, ...] | None = None
    """One band to read as grey, or three as red, green and blue."""
    page: int | None = None

    def __post_init__(self) -> None:
        if self.bands is not None:
            object.__setattr__(self, "bands", tuple(self.bands))
            if len(self.bands) not in (1, 3) or min(self.bands) < 1:
                raise StructuresError(f"choose one band or three, counted from 1, not {self.bands}")
        if self.page is not None and self.page < 1:
            raise StructuresError(f"pages are counted from 1, so there is no page {self.page}")

    def band_indices(self, count: int, colours: Sequence[int]) -> list[int]:
        """From 0, the bands to read of `count`, where the file shows `colours` by default."""
        if self.bands is None:
            if len(colours) not in (1, 3):
                raise BadImage(f"it has {count} bands: choose one or three, as in --bands 3,2,1")
            return list(colours)
        if max(self.bands) > count:
            raise BadImage(f"it has no band {max(self.bands)}, only {count}")
        return [band - 1 for band in self.bands]

    def page_index(self, count: int) -> int:
        """From 0, the page to read of `count`."""
        if self.page is None and count > 1:
            raise BadImage(f"it has {count} pages: choose one, as in --page 1")
        if (self.page or 1) > count:
            raise BadImage(f"it has no page {self.page}, only {count}")
        return (self.page or 1) - 1


class ImageReader(Protocol):
    @property
    def header(self) -> Header: ...

    def read(self, size: tuple[int, int] | None = None, window: Window | None = None) -> Picture:
        """The image at a working `size`, or a `window` of that if the header is `windowed`.

        The pixels are C-contiguous and writable. Shrunk ones are uint8 or else float32, so that
        deep data is not rounded twice. Raises `BadImage` if the file is damaged.
        """


def check_pixel_limit(size: tuple[int, int]) -> None:
    height, width = size
    if height * width > PIXEL_LIMIT:
        raise too_large(f"{width} x {height} pixels")


def check_whole(window: Window | None, size: tuple[int, int]) -> None:
    if window is not None and window != (0, 0, *size):
        raise ValueError("this format cannot be read by window")


def damaged(error: Exception) -> BadImage:
    if "truncated" in str(error).lower():
        return BadImage("the file is truncated")
    return BadImage(f"the file is damaged or truncated ({error})")


def too_large(amount: str) -> BadImage:
    return BadImage(
        f"too large to decode whole ({amount}; the limit is {PIXEL_LIMIT // 10**6} megapixels): "
        "save it as a tiled TIFF"
    )


def picture_dtype(stored: np.dtype) -> np.dtype:
    """The number type in which stored values reach a picture."""
    if stored.kind not in "buif":
        raise BadImage(f"its values are {stored}, not real numbers")
    if stored.kind == "b":
        return np.dtype(np.uint8)
    return np.dtype(np.float32) if stored == np.float16 else stored.newbyteorder("=")


def as_picture(bands: np.ndarray, valid: np.ndarray | None = None) -> Picture:
    """The picture of `(y, x)` or `(y, x, 1 or 3)` values. NaN and infinity are no data."""
    if bands.ndim == 3 and bands.shape[2] == 1:
        bands = bands[..., 0]
    if bands.dtype == bool:
        bands = np.where(bands, np.uint8(255), np.uint8(0))
    # Numba would compile each kernel anew for an array that is strided or read-only.
    pixels = np.require(bands, picture_dtype(bands.dtype), ["C", "W"])
    if pixels.dtype.kind == "f" and not (finite := np.isfinite(pixels)).all():
        finite = finite.all(axis=2) if finite.ndim == 3 else finite
        valid = finite if valid is None else valid & finite
    return Picture(pixels, None if valid is None or valid.all() else np.ascontiguousarray(valid))


def holds_data(values: np.ndarray, nodata: float) -> np.ndarray:
    """Black and white mean no data only in all bands at once: a pure red has zeros too."""
    is_colour = values.dtype == np.uint8 or nodata == 0
    combine = np.logical_or if is_colour else np.logical_and
    with np.errstate(over="ignore"):
        has_data = values[..., 0] != nodata
        for band in range(1, values.shape[2]):
            combine(has_data, values[..., band] != nodata, out=has_data)
    return has_data


def channel_indices(count: int, selection: Selection) -> list[int]:
    """The channels to read of grey or RGB pixels, each perhaps with alpha, or of more bands."""
    return selection.band_indices(count, range(count - 1 if count in (2, 4) else count))


def picture_of_channels(
    array: np.ndarray, selection: Selection, valid: np.ndarray | None = None
) -> Picture:
    """The picture of `(y, x[, channel])`. The last of two or four channels is alpha."""
    array = np.atleast_3d(array)
    count = array.shape[2]
    indices = channel_indices(count, selection)
    if count in (2, 4) and count - 1 not in indices:
        opaque = array[..., -1] != 0
        valid = opaque if valid is None else valid & opaque
    return as_picture(array if indices == list(range(count)) else array.take(indices, 2), valid)


def upright(array: np.ndarray, orientation: int) -> np.ndarray:
    """A view of stored `(y, x, ...)` pixels as an EXIF orientation from 1 to 8 shows them."""
    if orientation >= 5:
        array = array.swapaxes(0, 1)
    return array[:: -1 if orientation in (3, 4, 7, 8) else 1][
        :, :: -1 if orientation in (2, 3, 6, 7) else 1
    ]


def upright_picture(picture: Picture, orientation: int) -> Picture:
    if orientation == 1:
        return picture
    pixels, valid = picture
    return as_picture(
        upright(pixels, orientation), None if valid is None else upright(valid, orientation)
    )


def turned(size: tuple[int, int], orientation: int) -> tuple[int, int]:
    """A stored size upright, or an upright size as stored."""
    return (size[1], size[0]) if orientation >= 5 else size
