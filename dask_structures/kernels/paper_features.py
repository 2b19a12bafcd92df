"""Kumar and Hebert's 14 features of every block, in one pass down the image."""

import numpy as np

from dask_structures.kernels import gradients, histograms, windows
from dask_structures.kernels.histograms import FIRST_BIN, MEAN, SECOND, SECOND_BIN, SPIKE, fast_log
from dask_structures.kernels.jit import kernel
from dask_structures.kernels.windows import BLOCK, CELL, MARGIN, RING

WINDOWS = 3
f32 = np.float32


@kernel
def paper_features(
    image: np.ndarray, width: int, bins: int, taps: np.ndarray, bin_taps: np.ndarray
) -> np.ndarray:
    height = len(image)
    rows, columns = windows.blocks_in(height), windows.blocks_in(width)
    stride = columns + 2 * MARGIN
    plane = bins * stride
    lines = np.empty((gradients.TAPS + 2, width + 2 * gradients.RADIUS), f32)
    gradient = np.empty((3, width), f32)
    offsets, places = windows.cell_offsets(width, plane), np.empty(width, np.uint32)
    cells = np.zeros((3, 2 * plane), f32)
    blocks, corners = np.zeros((RING, plane), f32), np.zeros((RING, plane), f32)
    scratch = np.zeros((3, plane), f32)
    means, smoothed = np.empty((2, bins, WINDOWS * columns), f32)
    peaks = np.empty((histograms.PEAK_ROWS, WINDOWS * columns), f32)
    sines = np.abs(np.sin(np.arange(bins) * np.pi / bins)).astype(f32)
    out = np.empty((14, rows, columns), f32)

    lag = windows.corners_beyond(WINDOWS - 1)
    for row in range(rows + lag):
        above, upper, lower = cells[(2 * row + 2) % 3], cells[2 * row % 3], cells[(2 * row + 1) % 3]
        upper[:] = 0
        lower[:] = 0
        for y in range(row * BLOCK, min((row + 1) * BLOCK, height)):
            gradients.gradient_row(image, y, taps, lines, gradient)
            gradients.cast_votes(gradient, bins, stride, offsets, places)
            gradients.count_votes(places, gradient[2], upper if y % BLOCK < CELL else lower)
        windows.fold_cells(above, upper, lower, blocks[row % RING], corners[row % RING])
        if row >= lag:
            windows.window_means(blocks, corners, row - lag, height, width, scratch, means)
            histograms.smooth(means, bin_taps, smoothed)
            histograms.find_peaks(smoothed, peaks)
            _describe(peaks, sines, row - lag, out)
    return out


@kernel
def _describe(peaks: np.ndarray, sines: np.ndarray, row: int, out: np.ndarray) -> None:
    columns = out.shape[2]
    for i in range(peaks.shape[1]):
        peaks[MEAN, i] = fast_log(peaks[MEAN, i] + f32(1e-2))
        peaks[SPIKE, i] = fast_log(peaks[SPIKE, i] + f32(1e-4))
    for window in range(WINDOWS):
        for column in range(columns):
            i = np.uint64(window * columns + column)
            first = peaks[FIRST_BIN, i]
            between = sines[np.uint32(abs(first - peaks[SECOND_BIN, i]))]
            out[4 * window, row, column] = peaks[MEAN, i]
            out[4 * window + 1, row, column] = peaks[SPIKE, i]
            out[4 * window + 2, row, column] = between if peaks[SECOND, i] > 0 else 0
            out[4 * window + 3, row, column] = 1 - 2 * sines[np.uint32(first)] ** 2
            if window:
                turn = sines[np.uint32(abs(first - peaks[FIRST_BIN, i - np.uint64(columns)]))]
                out[11 + window, row, column] = abs(1 - 2 * turn**2)
