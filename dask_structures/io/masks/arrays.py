"""Masks as arrays of numbers or colours."""

import json
from dataclasses import dataclass
from typing import Any

import numpy as np

from dask_structures.errors import StructuresError
from dask_structures.io.masks.base import Legend, Marked, Mask, Sheet, digest
from dask_structures.kernels.majority import number_distinct
from dask_structures.model.grid import Window
from dask_structures.model.marks import BYTES, NO_LABEL, TRANSPARENT, Mark, colour_key
from dask_structures.model.picture import Header

_NO_DATA = np.iinfo(np.int32).min


@dataclass(frozen=True, eq=False)
class ArrayMask(Mask):
    """A mask in memory or in zarr: `(y, x)` numbers, `(y, x, 3 or 4)` colours, or `Mask.raw`."""

    array: Any
    legend: Legend = None
    title: str = "the mask"
    stamp: int | None = None
    """The fingerprint, if known. Otherwise it takes a pass over the array."""

    @property
    def name(self) -> str:
        return self.title

    @property
    def fingerprint(self) -> int:
        if self.stamp is not None:
            return self.stamp
        array = np.asarray(self.array)
        return digest(json.dumps([array.shape, self.legend]).encode() + array.tobytes())

    def open(self, header: Header | None) -> Sheet:
        shape = self.array.shape
        if len(shape) not in (2, 3) or 0 in shape:
            raise StructuresError(f"{self.name} has the shape {shape}, not (height, width)")

        def read(window: Window) -> Marked:
            pixels = np.asarray(self.array[window.slices])
            if self.legend is None:
                return mark_pixels(pixels, self.name)
            return Marked(as_bytes(pixels), [Mark(*mark) for mark in self.legend])

        return Sheet(shape[:2], read)


def as_bytes(pixels: np.ndarray) -> np.ndarray:
    """Contiguous and writable, so that the kernels are compiled for one type only."""
    return np.require(pixels, np.uint8, ["C", "W"])


def mark_pixels(pixels: np.ndarray, name: str, no_data: float | None = None) -> Marked:
    """Number the distinct values or colours. NaN, and `no_data` beyond 0..255, label nothing."""
    if pixels.ndim == 3 and pixels.shape[2] > 1:
        return _mark_colours(pixels, name)
    pixels = pixels.reshape(pixels.shape[:2])
    if pixels.dtype in (np.uint8, np.bool_):
        return Marked(as_bytes(pixels), BYTES)
    missing = np.isnan(pixels)
    # GIS tools often declare the background, 0, as no data, and it is a class all the same.
    if no_data is not None and not 0 <= no_data <= 255:
        missing |= pixels == no_data
    with np.errstate(invalid="ignore"):
        keys = pixels.astype(np.int32)
    if (odd := (keys != pixels) & ~missing).any():
        raise StructuresError(f"{name}: {pixels[odd][0]} is no class id: masks hold whole numbers")
    keys[missing] = _NO_DATA
    values, distinct = _numbered(keys, name)
    return Marked(values, [NO_LABEL if k == _NO_DATA else Mark("value", str(k)) for k in distinct])


def colour_mark(red: int, green: int, blue: int) -> Mark:
    key = colour_key(red, green, blue)
    return Mark("colour" if key.startswith("#") else "value", key)


def _mark_colours(pixels: np.ndarray, name: str) -> Marked:
    channels = pixels.shape[2]
    if channels > 4 or pixels.dtype != np.uint8:
        raise StructuresError(
            f"{name} has {channels} bands of {pixels.dtype}: a mask is one band of class ids, "
            "or 8-bit colours"
        )
    if channels < 4:
        alpha = pixels[..., 1] if channels == 2 else np.full(pixels.shape[:2], 255, np.uint8)
        pixels = np.dstack([pixels[..., [0, 0, 0]] if channels == 2 else pixels, alpha])
    values, distinct = _numbered(as_bytes(pixels).view(np.int32)[..., 0], name)
    colours = np.array(distinct, np.int32).view(np.uint8).reshape(-1, 4).tolist()
    return Marked(values, [colour_mark(*rgb) if alpha else TRANSPARENT for *rgb, alpha in colours])


def _numbered(keys: np.ndarray, name: str) -> tuple[np.ndarray, list[int]]:
    values, distinct = number_distinct(keys.ravel())
    if len(distinct) > 256:
        raise StructuresError(
            f"{name} holds over 256 values or colours, so it is no mask: save masks as PNG, "
            "without smoothing"
        )
    return values.reshape(keys.shape), distinct.tolist()
