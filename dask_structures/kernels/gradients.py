"""Derivative-of-Gaussian gradients, one row at a time, and their votes for orientations.

Images come as `(height, width * channels)`, so that one compiled loop serves grey and RGB.
"""

from typing import NamedTuple

import numpy as np

from dask_structures.kernels import lanes
from dask_structures.kernels.jit import allocator, inline, subroutine
from dask_structures.kernels.lanes import WIDTH, Lanes, if_greater, load, store
from dask_structures.kernels.windows import CELL, cell_place

RADIUS = 2
TAPS = 2 * RADIUS + 1
# A polynomial for atan(t) / (pi * t) in t * t, good to 0.0002 degrees on -1..1.
_ARCTANGENT = (-0.00364957, 0.01653608, -0.03683757, 0.0615086, -0.10585977, 0.31830177)
f32 = np.float32


def gaussian_taps(sigma: float) -> np.ndarray:
    """Weights at distances 0, 1 and 2: a row that smooths, and a row that differentiates."""
    distance = np.arange(RADIUS + 1)
    bell = np.exp(-0.5 * (distance / sigma) ** 2)
    slope = distance * bell
    return np.array([bell / (2 * bell.sum() - 1), slope / (2 * slope @ distance)], f32)


class Scan(NamedTuple):
    """The state of a pass down an image."""

    width: int
    bins: int
    taps: np.ndarray
    lines: np.ndarray
    """The grey row `r` at `(r + RADIUS) % TAPS`, then a smoothed and a differentiated row."""
    cell_places: np.ndarray
    places: np.ndarray
    votes: np.ndarray


@allocator
def start_scan(width: int, bins: int, taps: np.ndarray) -> Scan:
    rows = lanes.zeros(3, width)
    for x in range(width):
        rows[0, x] = cell_place(x // CELL, width)
    lines = lanes.zeros(TAPS + 2, width + WIDTH)
    return Scan(width, bins, taps, lines, rows[0], rows[1].view(np.uint32), rows[2])


@inline
def grey_level(red: f32, green: f32, blue: f32) -> f32:
    """Luma, written so that three equal channels give back exactly their value."""
    return green + (f32(77 / 256) * (red - green) + f32(29 / 256) * (blue - green))


@inline
def read_grey(pixels: np.ndarray, width: int, line: np.ndarray) -> None:
    """Fill `line` with a row's grey levels, repeating each end `RADIUS` times."""
    if len(pixels) == width:
        for x in range(width):
            line[x + RADIUS] = pixels[x]
    else:
        for x in range(width):
            line[x + RADIUS] = grey_level(
                f32(pixels[3 * x]), f32(pixels[3 * x + 1]), f32(pixels[3 * x + 2])
            )
    for x in range(RADIUS):
        line[x] = line[RADIUS]
        line[width + RADIUS + x] = line[width + RADIUS - 1]


@inline
def filter_down(lines: np.ndarray, y: int, taps: np.ndarray) -> None:
    """Smooth and differentiate down the columns at row `y`, into the last two of `lines`."""
    s0, s1, s2, d1, d2 = taps[0, 0], taps[0, 1], taps[0, 2], taps[1, 1], taps[1, 2]
    for x in range(0, lines.shape[1], WIDTH):
        up2, up1 = load(lines, (y % TAPS, x)), load(lines, ((y + 1) % TAPS, x))
        here = load(lines, ((y + 2) % TAPS, x))
        down1, down2 = load(lines, ((y + 3) % TAPS, x)), load(lines, ((y + 4) % TAPS, x))
        store(lines, (TAPS, x), s0 * here + s1 * (up1 + down1) + s2 * (up2 + down2))
        store(lines, (TAPS + 1, x), d1 * (down1 - up1) + d2 * (down2 - up2))


@inline
def gradient_at(lines: np.ndarray, x: int, taps: np.ndarray) -> tuple[Lanes, Lanes]:
    """The x and y derivatives of 16 pixels, after `filter_down`."""
    level, slope = TAPS, TAPS + 1
    dx = taps[1, 1] * (load(lines, (level, x + 3)) - load(lines, (level, x + 1)))
    dx += taps[1, 2] * (load(lines, (level, x + 4)) - load(lines, (level, x)))
    return dx, _smooth_across(lines, slope, x, taps)


@inline
def _smooth_across(lines: np.ndarray, line: int, x: int, taps: np.ndarray) -> Lanes:
    near = load(lines, (line, x + 1)) + load(lines, (line, x + 3))
    far = load(lines, (line, x)) + load(lines, (line, x + 4))
    return taps[0, 0] * load(lines, (line, x + 2)) + taps[0, 1] * near + taps[0, 2] * far


@inline
def grey_at(lines: np.ndarray, y: int, x: int, taps: np.ndarray) -> tuple[Lanes, Lanes]:
    """The grey levels of 16 pixels, and the same blurred, after `filter_down`."""
    return load(lines, ((y + RADIUS) % TAPS, x + RADIUS)), _smooth_across(lines, TAPS, x, taps)


@inline
def orientation_bin(dx: Lanes, dy: Lanes, bins: int) -> Lanes:
    """The nearest of `bins` directions from 0 to 180 degrees. In range even for NaN."""
    across, down = lanes.fabs(dx), lanes.fabs(dy)
    t = (down - across) / (down + across + 1e-20)
    square, series = t * t, lanes.splat(_ARCTANGENT[0])
    for term in _ARCTANGENT[1:]:
        series = series * square + term
    nearest = lanes.floor(t * series * bins + (0.25 * bins + 0.5))
    nearest = if_greater(0, dx * dy, bins - nearest, nearest)
    return if_greater(bins, nearest, max(nearest, 0), 0)


@subroutine
def vote_row(image: np.ndarray, y: int, scan: Scan, cells: np.ndarray) -> None:
    """Add pixel row `y`'s gradient magnitudes, by orientation, to its row of cells.

    Rows must be asked for in order.
    """
    width, bins, taps, lines, cell_places, places, votes = scan
    for ahead in range(y + RADIUS if y else -RADIUS, y + RADIUS + 1):
        pixels = image[min(max(ahead, 0), len(image) - 1)]
        read_grey(pixels, width, lines[(ahead + RADIUS) % TAPS])
    filter_down(lines, y, taps)
    for x in range(0, width, WIDTH):
        dx, dy = gradient_at(lines, x, taps)
        store(votes, x, lanes.sqrt(dx * dx + dy * dy))
        store(places, x, orientation_bin(dx, dy, bins) * cells.shape[1] + load(cell_places, x))
    for x in range(width):
        cells.flat[places[x]] += votes[x]
