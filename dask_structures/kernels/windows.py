"""Sums over windows of 16, 32, 64... pixels centred on each block, one row of blocks at a time.

Pixels are summed into 8x8 cells. Four cells make a block, and four others make a *corner*: the
16x16 square centred on a block's top left. Every larger window is a square of corners. Each sum
has a fixed order, so a block's bits do not depend on where the image was cut.

A *plane* is `(channel, stride)` laid flat, with `MARGIN` zeros before and after each channel's
blocks, so that one long loop serves all channels. A row of cells is two planes: the blocks' left
halves, then their right halves.
"""

import numpy as np

from dask_structures.kernels.jit import inline, kernel

BLOCK = 16
CELL = 8
MARGIN = 4
RING = 2 * MARGIN


@inline
def blocks_in(pixels: int) -> int:
    return (pixels + BLOCK - 1) // BLOCK


@inline
def corners_beyond(window: int) -> int:
    """How many corners the window of side `16 << window` spans on each side of its centre."""
    return (1 << window) // 2


@kernel
def cell_offsets(width: int, plane: int) -> np.ndarray:
    """For each pixel of a row, its cell's place in channel 0 of a row of cells."""
    offsets = np.empty(width, np.int32)
    for x in range(width):
        offsets[x] = MARGIN + x // BLOCK + (x // CELL % 2) * plane
    return offsets


@kernel
def fold_cells(
    above: np.ndarray, upper: np.ndarray, lower: np.ndarray, blocks: np.ndarray, corners: np.ndarray
) -> None:
    """Sum the two rows of cells in a row of blocks, and the row above, into blocks and corners."""
    plane = len(blocks)
    above_right, upper_right, lower_right = above[plane:], upper[plane:], lower[plane:]
    for i in range(plane):
        blocks[i] = (upper[i] + upper_right[i]) + (lower[i] + lower_right[i])
    for i in range(plane - 1):
        corners[i + 1] = (above_right[i] + above[i + 1]) + (upper_right[i] + upper[i + 1])


@inline
def _span(site: int, window: int, pixels: int) -> int:
    centre, half = BLOCK * site + CELL, CELL << window
    return min(centre + half, pixels) - max(centre - half, 0)


@inline
def _add(first: np.ndarray, second: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(second)):
        out[i] = first[i] + second[i]


@inline
def _add_both(first: np.ndarray, second: np.ndarray, total: np.ndarray) -> None:
    for i in range(len(total)):
        total[i] += first[i] + second[i]


@kernel
def window_means(
    blocks: np.ndarray,
    corners: np.ndarray,
    row: int,
    height: int,
    width: int,
    scratch: np.ndarray,
    means: np.ndarray,
) -> None:
    """Fill `means[channel, window * columns + column]` for one row of blocks.

    `blocks` and `corners` hold the planes of row `r` at `r % RING`. `scratch` is three planes.
    Windows are clipped to the image.
    """
    columns = blocks_in(width)
    stride = columns + 2 * MARGIN
    tall = scratch[2]
    tall[:] = 0
    shares = np.empty(columns, np.float32)
    for window in range(means.shape[1] // columns):
        beyond = corners_beyond(window)
        for step in range(corners_beyond(window - 1) if window else 0, beyond):
            _add_both(corners[(row - step) % RING], corners[(row + 1 + step) % RING], tall)
        sums = tall if window else blocks[row % RING]
        for doubling in range(window):
            _add(sums, sums[1 << doubling :], scratch[doubling % 2])
            sums = scratch[doubling % 2]

        rows = _span(row, window, height)
        for column in range(columns):
            shares[column] = np.float32(1) / np.float32(rows * _span(column, window, width))
        first, lane = MARGIN - max(beyond - 1, 0), np.uint64(window * columns)
        for channel in range(len(means)):
            start = np.uint64(channel * stride + first)
            for column in range(np.uint64(columns)):
                means[channel, lane + column] = sums[start + column] * shares[column]
