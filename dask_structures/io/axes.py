"""Which axes of an array count images, and which are an image's rows, columns and channels."""

from collections.abc import Sequence
from typing import Any

from dask_structures.errors import StructuresError

_CHANNELS = ("channel", "channels", "band", "bands", "c", "rgb", "rgba", "color", "colour")
_COUNTS = ("image", "images", "time", "t", "frame", "scene", "sample", "batch", "page", "z")
_PLANES = (
    *(("y", "x"), ("height", "width"), ("h", "w"), ("row", "col"), ("row", "column")),
    *(("lat", "lon"), ("latitude", "longitude")),
)
_MOST_COLOURS, _MOST_BANDS = 4, 32


def image_axes(dims: Sequence[Any], shape: Sequence[int]) -> tuple[list[int], list[int]]:
    """The axes that count images, and those of one image as `(y, x[, channel])`.

    Known names decide, and then the sizes. What they leave in doubt is an error.
    """
    names, axes = [str(dim).lower() for dim in dims], range(len(shape))
    planes = ([names.index(y), names.index(x)] for y, x in _PLANES if y in names and x in names)
    plane = next(planes, [])
    channel = [axis for axis in axes if names[axis] in _CHANNELS][:1]
    free = [axis for axis in axes if axis not in plane + channel and names[axis] not in _COUNTS]
    if not channel and len(plane + free) > 2:
        channel = _channel_among(free, plane, shape)
    plane = plane or [axis for axis in free if axis not in channel][-2:]
    if len(plane) < 2:
        raise StructuresError(f"an image needs a y and an x dimension, unlike {tuple(shape)}")
    return [axis for axis in axes if axis not in plane + channel], plane + channel


def _channel_among(free: list[int], plane: list[int], shape: Sequence[int]) -> list[int]:
    last, is_stack = free[-1], len(shape) > 3
    if last == len(shape) - 1 and shape[last] <= _MOST_COLOURS:
        return [last]
    if plane:
        in_doubt = last > max(plane) or shape[last] in (3, 4)
    else:
        first, middle, final = (shape[axis] for axis in free[-3:])
        if is_stack and first in (1, 3):
            return [free[-3]]
        if is_stack and final < min(first, middle, _MOST_BANDS):
            return [last]
        in_doubt = is_stack or first in (3, 4) or final < min(middle, _MOST_BANDS)
    if in_doubt:
        raise StructuresError(
            f"cannot tell images from channels in an array of shape {tuple(shape)}: make it "
            "(image, y, x, channel), or give its dimensions those names"
        )
    return []


def counts_bands(
    dims: Sequence[Any] | None, axes: list[int], shape: Sequence[int], chosen: bool
) -> bool:
    """Whether the channels are a sensor's bands, of which a second or fourth is no alpha."""
    if not dims or len(axes) < 3 or not str(dims[axes[2]]).lower().startswith("band"):
        return False
    if shape[axes[2]] in (2, 4) and not chosen:
        raise StructuresError(
            f"the stack has {shape[axes[2]]} bands: choose one or three, as in --bands 3,2,1"
        )
    return True
