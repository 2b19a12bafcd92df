"""Masks as TIFF files, read by window."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import rasterio
from rasterio.enums import ColorInterp

from dask_structures.errors import StructuresError
from dask_structures.io.location import Location
from dask_structures.io.masks.arrays import as_bytes, mark_pixels
from dask_structures.io.masks.base import Marked, Sheet
from dask_structures.io.masks.images import palette_marks
from dask_structures.model.grid import Window
from dask_structures.model.picture import Header


@contextmanager
def _opened(file: Location) -> Iterator[rasterio.DatasetReader]:
    try:
        with warnings.catch_warnings(action="ignore"):
            dataset = rasterio.open(file.path, opener=None if file.is_local else file.fs)
        with dataset:
            yield dataset
    except rasterio.errors.RasterioIOError as error:
        raise StructuresError(f"{file}: cannot read the mask: {error}") from None


def open_raster_mask(file: Location, header: Header | None) -> Sheet:
    with _opened(file) as dataset:
        shape = dataset.shape

    def read(window: Window) -> Marked:
        with _opened(file) as dataset:
            bands = dataset.read(window=rasterio.windows.Window.from_slices(*window.slices))
            if dataset.colorinterp[0] != ColorInterp.palette or bands.dtype != np.uint8:
                return mark_pixels(np.moveaxis(bands, 0, 2), str(file), dataset.nodata)
            palette = bytes(level for rgba in dataset.colormap(1).values() for level in rgba[:3])
            return Marked(as_bytes(bands[0]), palette_marks(palette))

    return Sheet(shape, read)
