"""Sums of brightness, texture and colour over 8x8 cells: what a histogram of gradients misses.

Each is a channel of a row of cells (see `windows`), after the histogram's bins.
"""

import numpy as np

from dask_structures.kernels import lanes
from dask_structures.kernels.gradients import Scan, gradient_at, grey_at
from dask_structures.kernels.jit import allocator, inline, subroutine
from dask_structures.kernels.lanes import WIDTH, Lanes, fabs, load, store, sums_of_eight
from dask_structures.kernels.windows import BLOCK, CELL, MARGIN

(
    GREY,
    GREY_SQUARED,
    DARK,
    BRIGHT,
    DETAIL,
    DETAIL_SQUARED,
    DETAIL_SIGNED,
    ENERGY,
    EDGY,
    FLAT,
    DOWNWARD,
    EDGE_GREY,
    EDGE_DETAIL,
    LOG_ENERGY,
    LOG_ENERGY_SQUARED,
    COHERENCE,
    COHERENCE_FOURTH,
    ACROSS,
    DOWN,
    VERTICAL_LINE,
    VERTICAL_RIDGE,
    HORIZONTAL_LINE,
    HORIZONTAL_RIDGE,
    CHROMA,
) = range(24)
PER_CHROMA = 4
"""From `CHROMA` on, for red-green and then yellow-blue: sum, squares, spread, sum on edges."""
CHANNELS = CHROMA + 2 * PER_CHROMA

_GREY, _DETAIL, _DX, _DY, _MAGNITUDE, _RED_GREEN, _YELLOW_BLUE, _INSIDE = range(8)
f32 = np.float32


@allocator
def start_strip(width: int) -> np.ndarray:
    """Room for the `(plane, y, x)` values of the pixels in one row of cells."""
    # Rows a power of two apart would crowd into a few sets of the cache.
    strip = lanes.zeros((_INSIDE + 1) * CELL, width + WIDTH).reshape(_INSIDE + 1, CELL, -1)
    for x in range(width):
        strip[_INSIDE, 0, x] = 1
    return strip


@subroutine
def keep_row(image: np.ndarray, y: int, scan: Scan, strip: np.ndarray) -> None:
    """Note the pixel row that `scan` has just voted on."""
    pixels, row = image[y], y % CELL
    if len(pixels) > scan.width:
        red_green, yellow_blue = strip[_RED_GREEN, row], strip[_YELLOW_BLUE, row]
        for x in range(scan.width):
            red, green, blue = f32(pixels[3 * x]), f32(pixels[3 * x + 1]), f32(pixels[3 * x + 2])
            red_green[x] = red - green
            yellow_blue[x] = f32(0.5) * (red + green) - blue
    for x in range(0, scan.width, WIDTH):
        grey, blurred = grey_at(scan.lines, y, x, scan.taps)
        dx, dy = gradient_at(scan.lines, x, scan.taps)
        store(strip, (_GREY, row, x), grey)
        inside = load(strip, (_INSIDE, 0, x))
        store(strip, (_DETAIL, row, x), (grey - blurred) * inside)
        store(strip, (_DX, row, x), dx)
        store(strip, (_DY, row, x), dy * inside)
        store(strip, (_MAGNITUDE, row, x), load(scan.votes, x))


@inline
def _put(cells: np.ndarray, channel: int, x: int, sums: Lanes) -> None:
    """Write the two cells of the block at pixel `x`."""
    place = np.uint64(MARGIN + x // BLOCK)
    cells[channel, place] = lanes.lane(sums, 0)
    cells[channel, place + np.uint64(cells.shape[1] // 2)] = lanes.lane(sums, CELL)


@inline
def _put_each(cells: np.ndarray, first: int, x: int, inside: Lanes, columns: tuple) -> None:
    """Add up sums of columns, and write them to the channels from `first` on."""
    for i in range(len(columns)):
        _put(cells, first + i, x, sums_of_eight(columns[i] * inside))


@subroutine
def sum_strip(strip: np.ndarray, height: int, width: int, cells: np.ndarray) -> None:
    """Fill the `CHANNELS` rows of `cells` from the first `height` rows of the strip."""
    for x in range(0, width, WIDTH):
        inside = load(strip, (_INSIDE, 0, x))
        area = sums_of_eight(inside) * height
        _sum_grey(strip, height, x, inside, cells)
        _sum_energy(strip, height, x, inside, area, cells)
        _sum_lines(strip, height, x, inside, cells)
        _sum_chroma(strip, height, x, inside, area, cells)


@inline
def _sum_grey(strip: np.ndarray, height: int, x: int, inside: Lanes, cells: np.ndarray) -> None:
    total = squares = dark = bright = details = detail_squares = signed = lanes.splat(0)
    for y in range(height):
        grey, detail = load(strip, (_GREY, y, x)), load(strip, (_DETAIL, y, x))
        total += grey
        squares += grey * grey
        dark += max(80 - grey, 0)
        bright += max(grey - 176, 0)
        details += fabs(detail)
        detail_squares += detail * detail
        signed += detail * fabs(detail)
    sums = total, squares, dark, bright, details, detail_squares, signed
    _put_each(cells, GREY, x, inside, sums)


@inline
def _sum_energy(
    strip: np.ndarray, height: int, x: int, inside: Lanes, area: Lanes, cells: np.ndarray
) -> None:
    total = edgy = flat = downward = greys = details = straight = slanted = lanes.splat(0)
    for y in range(height):
        dx, dy = load(strip, (_DX, y, x)), load(strip, (_DY, y, x))
        energy = dx * dx + dy * dy
        total += energy
        edgy += energy / (energy + 64)
        flat += 1 / (energy + 1)
        downward += dy * fabs(dy)
        greys += energy * (load(strip, (_GREY, y, x)) - 128)
        details += load(strip, (_MAGNITUDE, y, x)) * load(strip, (_DETAIL, y, x))
        straight += dx * dx - dy * dy
        slanted += 2 * dx * dy
    total = sums_of_eight(total * inside)
    straight, slanted = sums_of_eight(straight * inside), sums_of_eight(slanted * inside)
    level = 0.5 * lanes.log(total / max(area, 1) + 0.1)
    coherence = lanes.sqrt(straight * straight + slanted * slanted) / (total + 4 * max(area, 1))
    _put(cells, ENERGY, x, total)
    _put_each(cells, EDGY, x, inside, (edgy, flat, downward, greys, details))
    _put(cells, LOG_ENERGY, x, area * level)
    _put(cells, LOG_ENERGY_SQUARED, x, area * level * level)
    _put(cells, COHERENCE, x, area * coherence)
    _put(cells, COHERENCE_FOURTH, x, area * (coherence * coherence) * (coherence * coherence))


@inline
def _sum_lines(strip: np.ndarray, height: int, x: int, inside: Lanes, cells: np.ndarray) -> None:
    """A straight edge or ridge keeps its sign along a cell's column or row; texture cancels."""
    across = down = vertical = horizontal = vertical_ridge = horizontal_ridge = lanes.splat(0)
    for y in range(height):
        dx, dy = load(strip, (_DX, y, x)), load(strip, (_DY, y, x))
        across += fabs(dx)
        down += fabs(dy)
        vertical += dx
        horizontal += fabs(sums_of_eight(dy))
        detail = load(strip, (_DETAIL, y, x))
        vertical_ridge += detail
        horizontal_ridge += fabs(sums_of_eight(detail))
    _put_each(cells, ACROSS, x, inside, (across, down, fabs(vertical), fabs(vertical_ridge)))
    _put(cells, HORIZONTAL_LINE, x, horizontal)
    _put(cells, HORIZONTAL_RIDGE, x, horizontal_ridge)


@inline
def _sum_chroma(
    strip: np.ndarray, height: int, x: int, inside: Lanes, area: Lanes, cells: np.ndarray
) -> None:
    for axis in range(2):
        total = squares = on_edges = lanes.splat(0)
        for y in range(height):
            light = max(load(strip, (_GREY, y, x)), 0) + 10
            chroma = load(strip, (_RED_GREEN + axis, y, x)) / light
            total += chroma
            squares += chroma * chroma
            on_edges += chroma * load(strip, (_MAGNITUDE, y, x))
        total, squares = sums_of_eight(total * inside), sums_of_eight(squares * inside)
        first = CHROMA + axis * PER_CHROMA
        _put(cells, first, x, total)
        _put(cells, first + 1, x, squares)
        _put(cells, first + 2, x, lanes.sqrt(max(area * squares - total * total, 0)))
        _put(cells, first + 3, x, sums_of_eight(on_edges * inside))
