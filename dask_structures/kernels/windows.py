"""Means over windows of 16, 32, 64... pixels centred on each block, one row of blocks at a time.

Pixels are summed into 8x8 cells. Four cells make a block, and four others make a *corner*: the
16x16 square centred on a block's top left. Every larger window is a square of corners. Each sum
has a fixed order, so a block's bits do not depend on where the image was cut.

Rows of blocks and of corners are `(channel, stride)`, with `MARGIN` zeros at either end. A row of
cells is twice as wide: the blocks' left halves, then their right halves.
"""

from typing import NamedTuple

import numpy as np

from dask_structures.kernels import lanes
from dask_structures.kernels.jit import allocator, inline, subroutine
from dask_structures.kernels.lanes import WIDTH, load, store

BLOCK = 16
CELL = 8
MARGIN = 4
RING = 2 * MARGIN


class Pool(NamedTuple):
    """The sums that the windows of the next rows of blocks still need."""

    height: int
    width: int
    windows: int
    cells: np.ndarray
    """For the caller to clear and fill: the row of cells `r` belongs at `r % 3`."""
    blocks: np.ndarray
    corners: np.ndarray
    tall: np.ndarray
    shares: np.ndarray
    means: np.ndarray
    """The result: `(channel, window * columns + column)`."""


@inline
def blocks_in(pixels: int) -> int:
    return (pixels + BLOCK - 1) // BLOCK


@inline
def corners_beyond(window: int) -> int:
    """How many corners the window of side `16 << window` spans on each side of its centre."""
    return (1 << window) // 2


@inline
def _stride(width: int) -> int:
    return lanes.padded(blocks_in(width) + 2 * MARGIN)


@inline
def cell_place(cell: int, width: int) -> int:
    """Where a row of cells keeps its `cell`-th from the left."""
    return MARGIN + cell // 2 + cell % 2 * _stride(width)


@allocator
def start_pool(height: int, width: int, channels: int, windows: int) -> Pool:
    stride, columns = _stride(width), blocks_in(width)
    return Pool(
        height,
        width,
        windows,
        lanes.zeros(3 * channels, 2 * stride).reshape(3, channels, 2 * stride),
        lanes.zeros(RING * channels, stride).reshape(RING, channels, stride),
        lanes.zeros(RING * channels, stride).reshape(RING, channels, stride),
        lanes.zeros(channels, stride + WIDTH),
        lanes.zeros(1, columns)[0],
        lanes.zeros(channels, (windows - 1) * columns + lanes.padded(columns)),
    )


@subroutine
def clear(cells: np.ndarray) -> None:
    for channel in range(len(cells)):
        for x in range(0, cells.shape[1], WIDTH):
            store(cells, (channel, x), lanes.splat(0))


@subroutine
def fold_cells(pool: Pool, row: int) -> None:
    """Sum a row of blocks, and its corners, once both its rows of cells are filled."""
    cells, blocks, corners = pool.cells, pool.blocks, pool.corners
    above, upper, lower = (2 * row + 2) % 3, 2 * row % 3, (2 * row + 1) % 3
    _, channels, stride = blocks.shape
    for c in range(channels):
        for x in range(0, stride, WIDTH):
            left, right = load(cells, (upper, c, x)), load(cells, (upper, c, stride + x))
            below = load(cells, (lower, c, x)) + load(cells, (lower, c, stride + x))
            store(blocks, (row % RING, c, x), (left + right) + below)
            before = stride + x - 1
            left += load(cells, (above, c, x))
            right = load(cells, (upper, c, before)) + load(cells, (above, c, before))
            store(corners, (row % RING, c, x), left + right)


@inline
def _span(site: int, window: int, pixels: int) -> int:
    centre, half = BLOCK * site + CELL, CELL << window
    return min(centre + half, pixels) - max(centre - half, 0)


@inline
def _grow_tall(pool: Pool, row: int, window: int) -> None:
    """Extend `pool.tall` from the column sums of the window before to those of this one."""
    blocks, corners, tall = pool.blocks, pool.corners, pool.tall
    _, channels, stride = blocks.shape
    first = corners_beyond(window - 1) if window else 0
    for c in range(channels):
        for x in range(0, stride, WIDTH):
            if window == 0:
                total = load(blocks, (row % RING, c, x))
            else:
                total = load(tall, (c, x)) if first else lanes.splat(0)
                for step in range(first, corners_beyond(window)):
                    up, down = (row - step) % RING, (row + 1 + step) % RING
                    total += load(corners, (up, c, x)) + load(corners, (down, c, x))
            store(tall, (c, x), total)


@subroutine
def window_means(pool: Pool, row: int) -> None:
    """Fill `pool.means` for a row of blocks. Windows are clipped to the image.

    Rows must have been folded up to `row + corners_beyond(windows - 1)`, and no further.
    """
    tall, shares, means = pool.tall, pool.shares, pool.means
    columns = blocks_in(pool.width)
    for window in range(pool.windows):
        _grow_tall(pool, row, window)
        rows = _span(row, window, pool.height)
        for column in range(columns):
            shares[column] = np.float32(1) / np.float32(rows * _span(column, window, pool.width))
        first = MARGIN - max(corners_beyond(window) - 1, 0)
        for x in range(0, columns, WIDTH):
            share = load(shares, x)
            for c in range(len(means)):
                total = load(tall, (c, first + x))
                for step in range(1, 1 << window):
                    total += load(tall, (c, first + x + step))
                store(means, (c, window * columns + x), total * share)
