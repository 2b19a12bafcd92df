"""Painting named regions into a mask."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import compress, groupby
from typing import NamedTuple
from unicodedata import normalize

import numpy as np

from dask_structures.errors import StructuresError
from dask_structures.io.masks.base import Marked, Sheet
from dask_structures.model.grid import Window
from dask_structures.model.marks import Mark

# rasterio hides a warning of its own while it paints, by means that threads trip over.
GDAL_PAINTING = threading.Lock()


class Polygon(NamedTuple):
    mark: Mark
    rings: list[np.ndarray]
    """The outline and then the holes, as `(point, 2)` of x and y. Pixel corners are whole."""


class Patch(NamedTuple):
    mark: Mark
    top: int
    left: int
    inside: np.ndarray


@contextmanager
def malformed(name: str, format_name: str) -> Iterator[None]:
    """Report a document that lacks what its format promises, in one line."""
    try:
        yield
    except StructuresError:
        raise
    except (AttributeError, IndexError, KeyError, OverflowError, TypeError, ValueError) as error:
        reason = f"{error} is missing" if isinstance(error, KeyError) else str(error)
        raise StructuresError(f"{name} is not a valid {format_name} file: {reason}") from None


def region_name(name: object) -> str:
    """Whole numbers name regions too, and tables like to turn them into floats."""
    text = str(int(name) if isinstance(name, float) and name.is_integer() else name).strip()
    if name is None or not text:
        raise ValueError("a region has no name")
    return normalize("NFC", text)


def points(coordinates: object) -> np.ndarray:
    """A list of positions as `(point, 2)`, without any heights."""
    array = np.array(coordinates, np.float64)
    if array.ndim != 2 or array.shape[1] < 2 or not np.isfinite(array).all():
        raise ValueError("a region's points are not pairs of numbers")
    return array[:, :2]


def painted(
    shape: tuple[int, int], ground: Mark, regions: Sequence[Polygon | Patch], name: str
) -> Sheet:
    """Later regions cover earlier ones. A polygon takes the pixels whose centres it holds."""
    marks = list(dict.fromkeys([ground, *(region.mark for region in regions)]))
    if len(marks) > 256:
        raise StructuresError(f"{name} has over 255 region names: regions are named by class")

    boxes = bounds(regions)

    def read(window: Window) -> Marked:
        values = np.zeros((window.height, window.width), np.uint8)
        touching = compress(regions, touch(boxes, window))
        for kind, run in groupby(touching, type):
            numbered = [(region, marks.index(region.mark)) for region in run]
            (_paint_polygons if kind is Polygon else _paint_patches)(values, window, numbered)
        return Marked(values, marks)

    return Sheet(shape, read)


def bounds(regions: Sequence[Polygon | Patch]) -> np.ndarray:
    """`(region, 4)`: the least x and y, then the greatest."""
    boxes = np.empty((len(regions), 2, 2))
    for box, region in zip(boxes, regions, strict=True):
        if isinstance(region, Polygon):
            box[:] = region.rings[0].min(axis=0), region.rings[0].max(axis=0)
        else:
            box[:] = region.left, region.top
            box[1] += region.inside.shape[::-1]
    return boxes.reshape(-1, 4)


def touch(boxes: np.ndarray, window: Window) -> np.ndarray:
    top, left, height, width = window
    overlap = (boxes[:, 2:] > (left, top)) & (boxes[:, :2] < (left + width, top + height))
    return overlap[:, 0] & overlap[:, 1]


def _paint_polygons(values: np.ndarray, window: Window, polygons: list) -> None:
    from rasterio import Affine
    from rasterio.features import rasterize

    shapes = [
        ({"type": "Polygon", "coordinates": [[*ring.tolist(), ring[0]] for ring in rings]}, number)
        for (_, rings), number in polygons
        if len(rings[0]) > 2
    ]
    if shapes:
        with GDAL_PAINTING:
            rasterize(shapes, out=values, transform=Affine.translation(window.left, window.top))


def _paint_patches(values: np.ndarray, window: Window, patches: list) -> None:
    for (_, top, left, inside), number in patches:
        top, left = top - window.top, left - window.left
        inside = inside[max(-top, 0) :, max(-left, 0) :]
        target = values[max(top, 0) :, max(left, 0) :][: inside.shape[0], : inside.shape[1]]
        target[inside[: target.shape[0], : target.shape[1]]] = number
