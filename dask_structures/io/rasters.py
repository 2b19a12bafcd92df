"""TIFF and GeoTIFF, by window, through GDAL."""

import io
import math
import os
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import product
from typing import Any

import numpy as np
import rasterio
import rasterio.warp
from rasterio._err import CPLE_BaseError
from rasterio.enums import ColorInterp, Interleaving, MaskFlags
from rasterio.env import get_gdal_config, set_gdal_config
from rasterio.errors import CRSError, NotGeoreferencedWarning, RasterioError
from rasterio.session import DummySession

from dask_structures.errors import BadImage
from dask_structures.io.fetching import RangeReader, read_local
from dask_structures.io.reading import (
    Selection,
    as_picture,
    check_pixel_limit,
    holds_data,
    picture_dtype,
    turned,
    upright_picture,
)
from dask_structures.io.resampling import read_resampled
from dask_structures.model.grid import Window
from dask_structures.model.picture import Georeference, Header, Picture

_DRIVER = "GTiff"  # others would follow the paths and URLs that a file names
_GDAL_ERRORS = (RasterioError, CPLE_BaseError, CRSError, UnicodeDecodeError)
_RGB = (ColorInterp.red, ColorInterp.green, ColorInterp.blue)
_LARGEST_BLOCK = 1 << 26
_EARTH_CENTRED = "EPSG:4978"

# GDAL's one cache would grow to a twentieth of the machine's memory in every worker.
if "GDAL_CACHEMAX" not in os.environ:
    set_gdal_config("GDAL_CACHEMAX", min(get_gdal_config("GDAL_CACHEMAX"), 64 << 20))


def allow_ungeoreferenced() -> None:
    """Silence rasterio's warning about plain TIFFs, for good: `catch_warnings` races in threads."""
    if not any(entry[2] is NotGeoreferencedWarning for entry in warnings.filters):
        warnings.simplefilter("ignore", NotGeoreferencedWarning)


class UnknownFormat(BadImage):
    """GDAL cannot open the file at all."""


class RasterReader:
    """Reads a local path, a file's bytes, or a remote file by ranges. It must be closed."""

    def __init__(self, source: str | bytes | RangeReader, selection: Selection) -> None:
        self._source = source
        self._resources = ExitStack()
        try:
            with self._gdal():
                self._open(selection)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._resources.close()

    def read(self, size: tuple[int, int] | None = None, window: Window | None = None) -> Picture:
        size = size and turned(size, self._orientation)
        if self._orientation != 1 and window is not None:
            if window != (0, 0, *turned(size or self._dataset.shape, self._orientation)):
                raise ValueError("a turned raster cannot be read by window")
            window = None
        picture = read_resampled(self._read_native, self._dataset.shape, size, window)
        return upright_picture(picture, self._orientation)

    @contextmanager
    def _gdal(self) -> Iterator[None]:
        """Tell the file's faults from the network's, which GDAL reports alike or not at all."""
        # Files beside a local raster may hold its georeference. Listing a folder is too slow.
        siblings = "TRUE" if isinstance(self._source, str) else "EMPTY_DIR"
        try:
            with rasterio.Env(
                session=DummySession(),
                GDAL_DISABLE_READDIR_ON_OPEN=siblings,
                GDAL_ERROR_ON_LIBJPEG_WARNING=True,
            ):
                yield
        except _GDAL_ERRORS as error:
            self._check_disk()
            cause: BaseException = error
            while cause.__cause__ is not None:
                cause = cause.__cause__
            raise BadImage(f"the file is damaged or truncated ({cause})") from None
        finally:
            if isinstance(self._source, RangeReader):
                self._source.raise_fault()

    def _check_disk(self) -> None:
        """Raise the real reason if a local file is missing, forbidden or on a failing mount."""
        if isinstance(self._source, str):
            read_local(self._source, 1)

    def _open(self, selection: Selection) -> None:
        allow_ungeoreferenced()
        try:
            dataset = self._open_first_page()
        except _GDAL_ERRORS:
            self._check_disk()
            raise UnknownFormat("not an image, or cut off before its header ends") from None
        pages = dataset.subdatasets
        if page := selection.page_index(len(pages) or 1):
            dataset = self._resources.enter_context(rasterio.open(pages[page], driver=_DRIVER))
        self._dataset = dataset

        roles = dataset.colorinterp
        colours = [band for band, role in enumerate(roles) if role != ColorInterp.alpha]
        if set(_RGB) <= set(roles):
            colours = [roles.index(role) for role in _RGB]
        self._bands = [band + 1 for band in selection.band_indices(dataset.count, colours)]
        alphas = {band + 1 for band, role in enumerate(roles) if role == ColorInterp.alpha}
        self._alpha = min(alphas - set(self._bands), default=None)
        self._has_mask = dataset.mask_flag_enums[0] == [MaskFlags.per_dataset]
        self._palette = _palette(dataset, self._bands[0])

        stored = np.dtype(dataset.dtypes[0].replace("complex_int16", "complex64"))
        dtype = picture_dtype(stored) if self._palette is None else self._palette.dtype
        georeference = georeference_of(dataset.crs, dataset.transform, dataset.shape)
        directory = int(pages[page].split(":")[1]) - 1 if pages else 0
        self._orientation = (
            self._read_orientation(directory) if dataset.transform.is_identity else 1
        )
        windowed = self._orientation == 1 and math.prod(dataset.block_shapes[0]) <= _LARGEST_BLOCK
        if not windowed:
            check_pixel_limit(dataset.shape)
        size = turned(dataset.shape, self._orientation)
        self.header = Header(size, dtype.name, windowed, georeference)

    def _open_first_page(self) -> Any:
        keep, source = self._resources.enter_context, self._source
        if isinstance(source, str):
            return keep(rasterio.open(source, driver=_DRIVER))
        if isinstance(source, bytes):
            return keep(rasterio.open(keep(rasterio.MemoryFile(source)).name, driver=_DRIVER))

        def opener(path: str, mode: str = "rb") -> io.RawIOBase:
            if path != "raster":
                raise FileNotFoundError(path)
            return source.open()

        return keep(rasterio.open("raster", driver=_DRIVER, opener=opener))

    def _read_orientation(self, directory: int) -> int:
        """GDAL neither applies nor reports this tag."""
        import tifffile

        source = self._source
        file: Any = source.open() if isinstance(source, RangeReader) else source
        try:
            with tifffile.TiffFile(io.BytesIO(file) if isinstance(file, bytes) else file) as tiff:
                orientation = tiff.pages[directory].aspage().tags.valueof("Orientation")
        except (ValueError, LookupError, TypeError):
            return 1
        return int(orientation) if orientation in range(1, 9) else 1

    def _read_native(self, window: Window) -> Picture:
        dataset, valid = self._dataset, None
        area = rasterio.windows.Window.from_slices(*window.slices)
        values = np.empty((window.height, window.width, len(self._bands)), dataset.dtypes[0])
        with self._gdal():
            if isinstance(self._source, RangeReader):
                self._source.expect(_byte_ranges(dataset, self._bands, window))
            dataset.read(self._bands, window=area, out=values.transpose(2, 0, 1))
            if self._has_mask:
                valid = dataset.read_masks(1, window=area) != 0
            elif self._alpha is not None:
                valid = dataset.read(self._alpha, window=area) != 0
        if dataset.nodata is not None:
            has_data = holds_data(values, dataset.nodata)
            valid = has_data if valid is None else valid & has_data
        if self._palette is not None:
            values = self._palette.take(values, axis=0, mode="clip").reshape(*values.shape[:2], -1)
        return as_picture(values, valid)


def _byte_ranges(dataset: Any, bands: list[int], window: Window) -> Iterator[tuple[int, int]]:
    """Where a window's tiles or strips lie in the file."""
    rows, columns = (
        range(span.start // side, -(-span.stop // side))
        for span, side in zip(window.slices, dataset.block_shapes[0], strict=True)
    )
    planes = bands if dataset.interleaving == Interleaving.band else [1]
    for band, row, column in product(planes, rows, columns):
        start, length = (
            int(dataset.get_tag_item(f"BLOCK_{item}_{column}_{row}", "TIFF", band) or 0)
            for item in ("OFFSET", "SIZE")
        )
        yield start, start + length


def _palette(dataset: Any, band: int) -> np.ndarray | None:
    """A row of grey or RGB for each stored value, where values are not intensities already."""
    if dataset.colorinterp[band - 1] == ColorInterp.palette:
        entries = dataset.colormap(band)
        if dataset.dtypes[0] == "uint16" and "MINISWHITE" in dataset.tags(ns="IMAGE_STRUCTURE"):
            return np.arange(len(entries), dtype=np.uint16)[::-1, None]
        colours = np.array([entries[index][:3] for index in range(len(entries))], np.uint8)
        return colours[:, :1] if (colours == colours[:, :1]).all() else colours
    bits = int(dataset.tags(band, ns="IMAGE_STRUCTURE").get("NBITS", 8))
    if bits < 8:
        return np.linspace(0, 255, 1 << bits).round().astype(np.uint8)[:, None]
    return None


def georeference_of(crs: Any, transform: Any, size: tuple[int, int]) -> Georeference | None:
    """Of a raster with this rasterio CRS and transform."""
    if not crs or transform.is_identity or transform.is_degenerate:
        return None
    return Georeference(crs.to_wkt(), tuple(transform)[:6], _pixel_size(crs, transform, size))


def _pixel_size(crs: Any, transform: Any, size: tuple[int, int]) -> float:
    """Measured on the globe, since degrees and Web Mercator's metres vary with latitude."""
    row, column = size[0] // 2, size[1] // 2
    xs, ys = rasterio.transform.xy(transform, [row, row + 1, row], [column] * 2 + [column + 1])
    try:
        points = rasterio.warp.transform(crs, _EARTH_CENTRED, xs, ys, [0.0] * 3)
        origin, below, beside = np.nan_to_num(points, posinf=0, neginf=0).T
        area = float(np.linalg.norm(np.cross(below - origin, beside - origin)))
    except _GDAL_ERRORS:  # a local grid, or another planet
        area = 0
    if not area:
        metres = 111_320 if crs.is_geographic else crs.units_factor[1]
        area = abs(transform.determinant) * metres**2
    return float(f"{math.sqrt(area):.4g}")
