"""Opens images one after another, whatever their format and wherever they are."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from importlib.util import find_spec
from typing import TYPE_CHECKING

import numpy as np

from dask_structures.errors import BadImage
from dask_structures.io.arrays import ArrayReader
from dask_structures.io.fetching import RangeReader, fetch_ahead, read_local
from dask_structures.io.listing import RASTER_SUFFIXES
from dask_structures.io.location import Location, as_system, as_text
from dask_structures.io.photos import open_photo
from dask_structures.io.reading import ImageReader, Selection, as_picture, too_large
from dask_structures.io.resampling import cropped
from dask_structures.model.grid import Window
from dask_structures.model.intake import Intake
from dask_structures.model.picture import Picture

if TYPE_CHECKING:
    from dask_structures.io.rasters import RasterReader

__all__ = ["ArrayReader", "ImageReader", "Selection", "read_images", "read_sample", "settle"]

SMALL_RASTER = 8 << 20
"""Bytes up to which a remote raster is fetched in one request."""

_LARGEST_PHOTO = 2 << 30
_PATCH, _PATCHES = 256, 6


def read_images(
    root: Location, names: Sequence[str], sizes: Sequence[int], selection: Selection | None = None
) -> Iterator[ImageReader | BadImage]:
    """For each name in order, a reader that lasts until the next, or why there is none.

    Faults of the network or the credentials are raised, and never held against a file.
    """
    selection = selection or Selection()
    openers = _local_openers if root.is_local else _remote_openers
    for name, open_image in zip(names, openers(root, names, sizes), strict=True):
        try:
            reader = open_image(selection)
        except BadImage as error:
            yield _explained(error, name)
            continue
        except MemoryError:
            yield BadImage("it needs more memory than there is")
            continue
        try:
            yield reader
        finally:
            if hasattr(reader, "close"):
                reader.close()


def read_sample(reader: ImageReader) -> Picture:
    """A bounded mosaic of native patches from all over the image, the same in any format."""
    height, width = reader.header.size
    if max(height, width) <= _PATCH * _PATCHES:
        return reader.read()
    read: Callable[[Window], Picture] = partial(reader.read, None)
    if not reader.header.windowed:
        read = partial(cropped, reader.read())
    patches = [
        [read(Window(top, left, tall, wide)) for left, wide in sample_runs(width)]
        for top, tall in sample_runs(height)
    ]
    pixels = np.vstack([np.hstack([patch.pixels for patch in row]) for row in patches])
    valid = np.block([[_validity(patch) for patch in row] for row in patches])
    if valid.mean() < 0.001:  # the patches missed what little data there is
        shrink = max(height, width) / (_PATCH * _PATCHES)
        return reader.read((max(1, round(height / shrink)), max(1, round(width / shrink))))
    return as_picture(pixels, valid)


def settle(intake: Intake, reader: ImageReader) -> Intake:
    """The intake for this image, whether it is then read whole or in tiles."""
    return intake if reader.header.dtype == "uint8" else intake.settled(read_sample(reader))


Opener = Callable[[Selection], ImageReader]


def _local_openers(root: Location, names: Sequence[str], sizes: Sequence[int]) -> Iterator[Opener]:
    folder = (root / "").url
    for name, size in zip(names, sizes, strict=True):
        path = folder + as_system(name)
        if _is_raster(name):
            yield partial(_open_local_raster, path, int(size))
        else:
            yield partial(_open_content, partial(read_local, path), size)


def _remote_openers(root: Location, names: Sequence[str], sizes: Sequence[int]) -> Iterator[Opener]:
    whole = [
        index
        for index, (name, size) in enumerate(zip(names, sizes, strict=True))
        if size <= (SMALL_RASTER if _is_raster(name) else _LARGEST_PHOTO)
    ]
    contents = fetch_ahead(root, [names[i] for i in whole], [int(sizes[i]) for i in whole])
    fetched = set(whole)
    for index, size in enumerate(sizes):
        if index in fetched:
            yield partial(_open_content, next(contents), size)
        else:
            yield partial(_open_raster, RangeReader(root / names[index], int(size)))


def _is_raster(name: str) -> bool:
    return name.lower().endswith(RASTER_SUFFIXES)


def _open_content(load: Callable[[], bytes], size: int, selection: Selection) -> ImageReader:
    """The content decides the format, since a suffix is often wrong."""
    if size > _LARGEST_PHOTO:
        raise too_large(f"{size / 2**30:.1f} GiB")
    content = load()
    if not content:
        raise BadImage("the file is empty")
    return open_photo(content, selection) or _open_raster(content, selection)


def _open_local_raster(path: str, size: int, selection: Selection) -> ImageReader:
    from dask_structures.io.rasters import UnknownFormat

    try:
        # rasterio takes only paths that are UTF-8.
        source = path if as_text(path) == path else RangeReader(Location(path), size)
        return _open_raster(source, selection)
    except UnknownFormat:
        if size > 8 * SMALL_RASTER:
            raise
        return _open_content(partial(read_local, path), size, selection)


def _open_raster(source: str | bytes | RangeReader, selection: Selection) -> "RasterReader":
    from dask_structures.io.rasters import RasterReader

    return RasterReader(source, selection)


def _explained(error: BadImage, name: str) -> BadImage:
    """The error as a plain value, without the traceback that would keep the file's bytes."""
    if name.lower().endswith((".heic", ".heif")) and find_spec("pillow_heif") is None:
        return BadImage("HEIC needs an extra: pip install 'dask-structures[heic]'")
    if name.lower().endswith((".jp2", ".j2k")):
        return BadImage("JPEG 2000 is not read: convert it to TIFF, with gdal_translate for one")
    return BadImage(str(error))


def sample_runs(length: int) -> list[tuple[int, int]]:
    """The start and length of each patch along an axis."""
    if length <= _PATCH * _PATCHES:
        return [(0, length)]
    centres = ((2 * index + 1) * length // (2 * _PATCHES) for index in range(_PATCHES))
    return [(centre - _PATCH // 2, _PATCH) for centre in centres]


def _validity(picture: Picture) -> np.ndarray:
    return np.ones(picture.pixels.shape[:2], bool) if picture.valid is None else picture.valid
