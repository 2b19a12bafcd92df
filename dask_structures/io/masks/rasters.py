"""Masks as TIFF files, read by window."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

import numpy as np
import rasterio
from rasterio import warp
from rasterio.enums import ColorInterp

from dask_structures.errors import BadImage, StructuresError
from dask_structures.io.fetching import RangeReader
from dask_structures.io.images import SMALL_RASTER
from dask_structures.io.location import Location
from dask_structures.io.masks.arrays import as_bytes, mark_pixels
from dask_structures.io.masks.base import FileMask, Marked, Sheet
from dask_structures.io.masks.images import palette_marks
from dask_structures.io.rasters import RasterReader
from dask_structures.io.reading import Selection, upright
from dask_structures.model.grid import Window
from dask_structures.model.picture import Header


class _MarkReader(RasterReader):
    """Opens a raster as images are opened, but reads its stored values and not their look."""

    def marked(self, window: Window, name: str) -> Marked:
        dataset = self._dataset
        with self._gdal():
            if self._orientation == 1:
                area = rasterio.windows.Window.from_slices(*window.slices)
                pixels = dataset.read(window=area).transpose(1, 2, 0)
            else:
                pixels = upright(dataset.read().transpose(1, 2, 0), self._orientation)[
                    window.slices
                ]
        if dataset.colorinterp[0] != ColorInterp.palette or pixels.dtype != np.uint8:
            return mark_pixels(pixels, name, dataset.nodata)
        palette = bytes(level for rgba in dataset.colormap(1).values() for level in rgba[:3])
        return Marked(as_bytes(pixels[..., 0]), palette_marks(palette))


def open_raster_mask(mask: FileMask, image: Header | None) -> Sheet:
    file = mask.location
    source: str | bytes | RangeReader = file.path
    if not file.is_local:
        source = mask.content() if mask.size <= SMALL_RASTER else RangeReader(file, mask.size)

    @contextmanager
    def opened() -> Iterator[_MarkReader]:
        try:
            with closing(_MarkReader(source, Selection(bands=(1,)))) as reader:
                yield reader
        except BadImage as error:
            raise StructuresError(f"{file}: cannot read the mask: {error}") from None

    def read(window: Window) -> Marked:
        with opened() as reader:
            return reader.marked(window, str(file))

    with opened() as reader:
        header = reader.header
    if image is not None:
        _check_place(header, image, file)
    return Sheet(header.size, read)


def _check_place(mask: Header, image: Header, file: Location) -> None:
    own, other = mask.georeference, image.georeference
    if own is None or other is None or mask.size != tuple(image.size):
        return
    corners = np.array([(0, mask.size[1]), (0, mask.size[0]), (1, 1)])
    on_map = warp.transform(own.crs, other.crs, *np.reshape(own.transform[:6], (2, 3)) @ corners)
    to_map = np.reshape(other.transform[:6], (2, 3))
    pixels = np.linalg.solve(to_map[:, :2], on_map - to_map[:, 2:])
    if not np.allclose(pixels, corners[:2], rtol=0, atol=1):
        raise StructuresError(
            f"{file}: the mask lies elsewhere on the ground than its image: warp it to the "
            "image's grid"
        )
