"""Images that are arrays already."""

from typing import Any

import numpy as np

from dask_structures.errors import BadImage
from dask_structures.io.reading import (
    Selection,
    as_picture,
    channel_indices,
    picture_dtype,
    picture_of_channels,
)
from dask_structures.io.resampling import read_resampled
from dask_structures.model.grid import Window
from dask_structures.model.picture import Georeference, Header, Picture


class ArrayReader:
    """Reads windows of a NumPy, zarr or xarray `(y, x[, channel])` array by the rules for files."""

    def __init__(
        self,
        array: Any,
        selection: Selection | None = None,
        georeference: Georeference | None = None,
        has_alpha: bool = True,
    ) -> None:
        shape = tuple(array.shape)
        if len(shape) not in (2, 3) or 0 in shape:
            raise BadImage(f"an image is (y, x) or (y, x, channel) and not empty, unlike {shape}")
        self._array, self._selection = array, selection or Selection()
        channels = shape[2] if len(shape) == 3 else 1
        if shape[0] <= 4 < channels and self._selection.bands is None:
            raise BadImage(f"an image's channels come last, but this one's shape is {shape}")
        self._indices = channel_indices(channels, self._selection)
        self._has_alpha = has_alpha
        dtype = picture_dtype(np.dtype(array.dtype))
        self.header = Header((shape[0], shape[1]), dtype.name, True, georeference)

    def read(self, size: tuple[int, int] | None = None, window: Window | None = None) -> Picture:
        return read_resampled(self._read_native, self.header.size, size, window)

    def _read_native(self, window: Window) -> Picture:
        values, valid = self._array[window.slices], None
        if np.ma.isMaskedArray(values):
            masked = np.atleast_3d(np.ma.getmaskarray(values))[..., self._indices]
            valid = ~masked.max(axis=2)
        if not self._has_alpha:
            return as_picture(np.atleast_3d(np.asarray(values))[..., self._indices], valid)
        return picture_of_channels(np.asarray(values), self._selection, valid)
