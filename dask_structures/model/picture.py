"""An image as its file describes it, before any model has a say."""

from typing import NamedTuple

import numpy as np


class Georeference(NamedTuple):
    crs: str
    """As WKT or an authority code."""
    transform: tuple[float, ...]
    """The six affine terms from pixel corners to the CRS, in rasterio's order."""
    pixel_size: float
    """A pixel's side on the ground, in metres."""


class Header(NamedTuple):
    size: tuple[int, int]
    """Height and width, upright."""
    dtype: str = "uint8"
    windowed: bool = False
    """Whether a window can be read without decoding the rest."""
    georeference: Georeference | None = None


class Picture(NamedTuple):
    pixels: np.ndarray
    """Upright `(height, width)` or RGB `(height, width, 3)`, in the file's own number type."""
    valid: np.ndarray | None = None
    """False where there is no data. None when every pixel counts."""
