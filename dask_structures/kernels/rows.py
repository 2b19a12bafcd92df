"""The latest rows of some image planes, and filters that fill one such store from another.

Each filter writes rows `first:stop` of its output. Beyond the border, the last pixel repeats.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba.extending import intrinsic

from dask_structures.kernels.gradients import grey_level
from dask_structures.kernels.jit import allocator, inline, kernel
from dask_structures.kernels.lanes import WIDTH, Lanes, load, padded, splat, store, zeros

f32 = np.float32
# Far outside any image's range, yet squares of it are finite.
_BRIGHTEST = f32(1e9)


class Rows(NamedTuple):
    """Kernels take it as a plain tuple, which Numba passes in a quarter of the time."""

    values: np.ndarray
    """float32 `(plane, depth * stride)`. A row overwrites the one `depth` before it."""
    height: int
    width: int
    depth: int
    stride: int
    margin: int
    """Columns on either side that repeat a row's ends; whole vectors."""
    top: int
    """The row that lies first in `values`."""


@inline
def row_start(rows: Rows, y: int) -> int:
    return (min(max(y, 0), rows.height - 1) - rows.top) % rows.depth * rows.stride + rows.margin


@inline
def fitted(rows: Rows, x: int) -> int:
    """Step back from `x`, if need be, so that a vector stored there ends inside its row."""
    return min(x, rows.stride - 2 * rows.margin - WIDTH)


@inline
def repeat_ends(rows: Rows, first_plane: int, stop_plane: int, start: int) -> None:
    """Fill the margins of the row at `start`."""
    values, end = rows.values, start + rows.width
    for plane in range(first_plane, stop_plane):
        left, right = splat(values[plane, start]), splat(values[plane, end - 1])
        for x in range(0, rows.margin, WIDTH):
            store(values, (plane, start - WIDTH - x), left)
            store(values, (plane, end + x), right)


@allocator
def scratch_row(planes: int, width: int, radius: int) -> Rows:
    margin = padded(radius)
    stride = padded(width) + 2 * margin
    return Rows(zeros(planes, stride), 1, width, 1, stride, margin, 0)


@allocator
def row_starts(rows: Rows, first: int, stop: int, radius: int) -> np.ndarray:
    """Where the rows `first:stop`, and `radius` more on either side, start."""
    starts = np.empty(stop - first + 2 * radius, np.intp)
    for i in range(len(starts)):
        starts[i] = row_start(rows, first - radius + i)
    return starts


@kernel
def grey_rows(image: np.ndarray, out: Rows, first: int, stop: int) -> None:
    """`image` is `(height, width * channels)`."""
    out = Rows(*out)
    for y in range(first, stop):
        pixels, line = image[y], out.values[0, row_start(out, y) :]
        if len(pixels) == out.width:
            for x in range(out.width):
                line[x] = _bounded(pixels[x])
        else:
            for x in range(out.width):
                red, green, blue = pixels[3 * x], pixels[3 * x + 1], pixels[3 * x + 2]
                line[x] = grey_level(_bounded(red), _bounded(green), _bounded(blue))


@inline
def _bounded(value: f32) -> f32:
    return min(max(f32(value), -_BRIGHTEST), _BRIGHTEST)


@inline
def _binomial(a: Lanes, b: Lanes, c: Lanes, d: Lanes) -> Lanes:
    return f32(0.125) * ((a + d) + f32(3) * (b + c))


@kernel
def halve_rows(source: Rows, out: Rows, first: int, stop: int) -> None:
    """Shrink as many planes as `out` has to half size, by the weights 1, 3, 3, 1."""
    source, out = Rows(*source), Rows(*out)
    values, line = source.values, scratch_row(1, source.width, WIDTH + 2)
    fine = line.values[0, line.margin - 1 :]
    for y in range(first, stop):
        a, b = row_start(source, 2 * y - 1), row_start(source, 2 * y)
        c, d = row_start(source, 2 * y + 1), row_start(source, 2 * y + 2)
        start = row_start(out, y)
        for plane in range(len(out.values)):
            for x in range(0, source.width, WIDTH):
                above, upper = load(values, (plane, a + x)), load(values, (plane, b + x))
                lower, below = load(values, (plane, c + x)), load(values, (plane, d + x))
                store(line.values, (0, line.margin + x), _binomial(above, upper, lower, below))
            repeat_ends(line, 0, 1, line.margin)
            coarse = out.values[plane, start:]
            for x in range(padded(out.width)):
                i = 2 * x
                coarse[x] = _binomial(fine[i], fine[i + 1], fine[i + 2], fine[i + 3])
        repeat_ends(out, 0, len(out.values), start)


def _stutter(skip: int) -> Callable[[Lanes], Lanes]:
    """Make the shuffle that says each lane twice, less the first `skip` of the result."""
    order = ir.VectorType(ir.IntType(32), WIDTH)([(lane + skip) // 2 for lane in range(WIDTH)])

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.shuffle_vector(values[0], values[0], order)

    return intrinsic(lambda context, lanes: (lanes(lanes), lower))


_skip0, _skip1, _skip2, _skip3 = map(_stutter, range(4))


@kernel
def double_rows(source: Rows, out: Rows, first: int, stop: int) -> None:
    """Interpolate every plane of `source` linearly to twice its size, into the last of `out`."""
    source, out = Rows(*source), Rows(*out)
    values, first_plane = source.values, len(out.values) - len(source.values)
    for y in range(first, stop):
        near, far = row_start(source, y // 2), row_start(source, y // 2 + y % 2 * 2 - 1)
        start = row_start(out, y)
        for plane in range(len(values)):
            for x in range(0, out.width, WIDTH):
                x = fitted(out, x)
                left = (x - 1) >> 1
                coarse = load(values, (plane, near + left))
                coarse += 0.25 * (load(values, (plane, far + left)) - coarse)
                if x & 1:
                    here, sides = _skip1(coarse), _skip0(coarse) + _skip2(coarse)
                else:
                    here, sides = _skip2(coarse), _skip1(coarse) + _skip3(coarse)
                store(out.values, (first_plane + plane, start + x), 0.25 * (sides + 2 * here))
        repeat_ends(out, first_plane, len(out.values), start)
