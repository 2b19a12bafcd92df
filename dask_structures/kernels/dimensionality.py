"""Intrinsic dimensionality: a structure tensor whose gradients saturate.

With `m = |g|^2 / (|g|^2 + t^2)` and `d = m exp(2i arg g)`, the Gaussian averages `x = G*m` and
`y = |G*d|` place a pixel in the triangle `0 <= y <= x <= 1`. Filters come as the weights at
distances 0, 1, 2 and so on.
"""

import numpy as np

from dask_structures.kernels.jit import inline, kernel
from dask_structures.kernels.lanes import WIDTH, Lanes, load, splat, sqrt, store
from dask_structures.kernels.rows import (
    Rows,
    fitted,
    repeat_ends,
    row_start,
    row_starts,
    scratch_row,
)

# Planes of `tensor_rows`: m and the two parts of d, averaged along the row only, then m itself.
_M, _REAL, _IMAGINARY, _RAW = range(4)
TENSOR_PLANES = 4
# Planes of `root_rows`.
CONTRAST, CORNERNESS, REAL, IMAGINARY, GRADIENT = range(5)
ROOT_PLANES = 5


@inline
def _filter_down(
    grey: Rows, starts: np.ndarray, smooth: np.ndarray, derive: np.ndarray, out: Rows
) -> None:
    radius = len(smooth) - 1
    for x in range(0, grey.width, WIDTH):
        level, slope = smooth[0] * load(grey.values, (0, starts[radius] + x)), splat(0)
        for step in range(1, radius + 1):
            above = load(grey.values, (0, starts[np.uintp(radius - step)] + x))
            below = load(grey.values, (0, starts[np.uintp(radius + step)] + x))
            level += smooth[step] * (below + above)
            slope += derive[step] * (below - above)
        store(out.values, (0, out.margin + x), level)
        store(out.values, (1, out.margin + x), slope)
    repeat_ends(out, 0, 2, out.margin)


@inline
def _gradient(
    lines: np.ndarray, x: int, smooth: np.ndarray, derive: np.ndarray
) -> tuple[Lanes, Lanes]:
    dx, dy = splat(0), smooth[0] * load(lines, (1, x))
    for step in range(1, len(smooth)):
        dx += derive[step] * (load(lines, (0, x + step)) - load(lines, (0, x - step)))
        dy += smooth[step] * (load(lines, (1, x + step)) + load(lines, (1, x - step)))
    return dx, dy


@inline
def _average(
    planes: np.ndarray, starts: np.ndarray, x: int, window: np.ndarray
) -> tuple[Lanes, Lanes, Lanes]:
    """Average the tensor's three parts over a window's worth of the places `starts + x`."""
    radius = len(window) - 1
    centre = starts[radius] + x
    m = window[0] * load(planes, (_M, centre))
    real = window[0] * load(planes, (_REAL, centre))
    imaginary = window[0] * load(planes, (_IMAGINARY, centre))
    for step in range(1, radius + 1):
        a, b = starts[np.uintp(radius - step)] + x, starts[np.uintp(radius + step)] + x
        m += window[step] * (load(planes, (_M, a)) + load(planes, (_M, b)))
        real += window[step] * (load(planes, (_REAL, a)) + load(planes, (_REAL, b)))
        imaginary += window[step] * (load(planes, (_IMAGINARY, a)) + load(planes, (_IMAGINARY, b)))
    return m, real, imaginary


@kernel
def tensor_rows(
    grey: Rows,
    smooth: np.ndarray,
    derive: np.ndarray,
    threshold: float,
    window: np.ndarray,
    out: Rows,
    first: int,
    stop: int,
) -> None:
    """The first half of the work, on which the other kernels here build."""
    grey, out = Rows(*grey), Rows(*out)
    lines = scratch_row(2, grey.width, len(smooth))
    tensor = scratch_row(3, grey.width, len(window))
    starts = row_starts(grey, first, stop, len(smooth) - 1)
    along = np.arange(1 - len(window), len(window)) + tensor.margin
    for y in range(first, stop):
        _filter_down(grey, starts[y - first :], smooth, derive, lines)
        start = row_start(out, y)
        for x in range(0, grey.width, WIDTH):
            dx, dy = _gradient(lines.values, lines.margin + x, smooth, derive)
            across, down = dx * dx, dy * dy
            scale = 1 / (across + down + threshold * threshold)
            store(out.values, (_RAW, start + x), (across + down) * scale)
            store(tensor.values, (_M, tensor.margin + x), (across + down) * scale)
            store(tensor.values, (_REAL, tensor.margin + x), (across - down) * scale)
            store(tensor.values, (_IMAGINARY, tensor.margin + x), 2 * dx * dy * scale)
        repeat_ends(tensor, 0, 3, tensor.margin)
        for x in range(0, grey.width, WIDTH):
            m, real, imaginary = _average(tensor.values, along, x, window)
            store(out.values, (_M, start + x), m)
            store(out.values, (_REAL, start + x), real)
            store(out.values, (_IMAGINARY, start + x), imaginary)


@inline
def _in_triangle(m: Lanes, real: Lanes, imaginary: Lanes) -> tuple[Lanes, Lanes]:
    """`(x, y)`, kept inside against rounding."""
    m = min(m, 1)
    return m, min(sqrt(real * real + imaginary * imaginary), m)


@kernel
def triangle_rows(tensor: Rows, window: np.ndarray, out: Rows, first: int, stop: int) -> None:
    """Write `x, y` if `out` has two planes, and the confidences `1 - x, y, x - y` if three."""
    tensor, out = Rows(*tensor), Rows(*out)
    starts = row_starts(tensor, first, stop, len(window) - 1)
    for row in range(first, stop):
        around = starts[row - first :]
        start = row_start(out, row)
        for column in range(0, out.width, WIDTH):
            column = fitted(out, column)
            x, y = _in_triangle(*_average(tensor.values, around, column, window))
            store(out.values, (1, start + column), y)
            if len(out.values) == 2:
                store(out.values, (0, start + column), x)
            else:
                store(out.values, (0, start + column), 1 - x)
                store(out.values, (2, start + column), x - y)
        repeat_ends(out, 0, len(out.values), start)


@kernel
def root_rows(tensor: Rows, window: np.ndarray, out: Rows, first: int, stop: int) -> None:
    """Write the roots of `x`, `x - y` and `m`, which spread faint structure out, and `G*d`."""
    tensor, out = Rows(*tensor), Rows(*out)
    starts = row_starts(tensor, first, stop, len(window) - 1)
    for row in range(first, stop):
        around = starts[row - first :]
        here, start = row_start(tensor, row), row_start(out, row)
        for column in range(0, out.width, WIDTH):
            m, real, imaginary = _average(tensor.values, around, column, window)
            x, y = _in_triangle(m, real, imaginary)
            raw = load(tensor.values, (_RAW, here + column))
            store(out.values, (CONTRAST, start + column), sqrt(x))
            store(out.values, (CORNERNESS, start + column), sqrt(x - y))
            store(out.values, (REAL, start + column), real)
            store(out.values, (IMAGINARY, start + column), imaginary)
            store(out.values, (GRADIENT, start + column), sqrt(raw))
        repeat_ends(out, 0, GRADIENT, start)
