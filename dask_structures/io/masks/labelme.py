"""Masks as LabelMe's JSON files."""

import base64
import io
from itertools import pairwise
from typing import Any

import numpy as np
from PIL import Image

from dask_structures.errors import StructuresError
from dask_structures.io.masks.base import FileMask, Sheet, read_json
from dask_structures.io.masks.regions import Patch, Polygon, malformed, painted, points, region_name
from dask_structures.model.marks import NO_LABEL, UNCONFIRMED, Mark
from dask_structures.model.picture import Header

CONFIRMED_FLAG = "confirmed"
OWN_KEY = "dask-structures"
"""Where exported predictions say what they are. LabelMe keeps unknown keys when it saves."""
IGNORE_LABEL = "__ignore__"

_RADIUS = 5  # of points and lines, as LabelMe's own converters draw them
_ANGLES = np.linspace(0, 2 * np.pi, 128, endpoint=False)
_CIRCLE = np.stack([np.cos(_ANGLES), np.sin(_ANGLES)], axis=1)


class LabelMeMask(FileMask):
    __slots__ = ()

    def open(self, header: Header | None) -> Sheet:
        document = read_json(self.location, self.fetching)
        with malformed(self.name, "LabelMe"):
            shapes = document["shapes"]
            named = document.get(OWN_KEY, {}).get("outside", "")
            outside = NO_LABEL if named == IGNORE_LABEL else Mark("outside", named)
            if not (document.get("flags") or {}).get(CONFIRMED_FLAG, OWN_KEY not in document):
                shapes, outside = [], UNCONFIRMED
            regions = [region for shape in shapes for region in _regions(shape, outside)]
            size = int(document["imageHeight"]), int(document["imageWidth"])
        if min(size) < 1 or (header is not None and size != tuple(header.size)):
            raise wrong_size(self.name, size, header)
        return painted(size, outside, regions, self.name)


def wrong_size(name: str, size: tuple[int, int], header: Header | None) -> StructuresError:
    actual = f", and the upright image is {header.size[1]}x{header.size[0]}" if header else ""
    return StructuresError(
        f"{name}: the regions were drawn on an image of the wrong size, {size[1]}x{size[0]}{actual}"
    )


def _regions(shape: dict[str, Any], outside: Mark) -> list[Polygon] | list[Patch]:
    label = region_name(shape["label"])
    mark = {IGNORE_LABEL: NO_LABEL, "_background_": outside}.get(label, Mark("region", label))
    kind, corners = shape.get("shape_type") or "polygon", points(shape["points"])
    if kind == "mask":
        try:
            inside = np.asarray(Image.open(io.BytesIO(base64.b64decode(shape["mask"]))))
        except OSError:
            raise ValueError(f"the mask of a {label!r} shape is damaged") from None
        left, top = corners[0].astype(int)
        return [Patch(mark, top, left, np.atleast_3d(inside)[..., 0] != 0)]
    return [Polygon(mark, [outline]) for outline in _outlines(kind, corners)]


def _outlines(kind: str, corners: np.ndarray) -> list[np.ndarray]:
    if kind in ("polygon", "oriented_rectangle"):
        return [corners]
    if kind == "rectangle":
        (left, top), (right, bottom) = corners.min(axis=0), corners.max(axis=0)
        return [np.array([(left, top), (right, top), (right, bottom), (left, bottom)])]
    if kind == "circle":
        return [corners[0] + np.hypot(*corners[1] - corners[0]) * _CIRCLE]
    if kind in ("point", "points"):
        return [corner + _RADIUS * _CIRCLE for corner in corners]
    if kind in ("line", "linestrip"):
        return [_stroke(start, end) for start, end in pairwise(corners) if (start != end).any()]
    raise ValueError(f"the shape type {kind!r} is unknown")


def _stroke(start: np.ndarray, end: np.ndarray) -> np.ndarray:
    x, y = end - start
    side = _RADIUS * np.array([-y, x]) / np.hypot(x, y)
    return np.array([start + side, end + side, end - side, start - side])
