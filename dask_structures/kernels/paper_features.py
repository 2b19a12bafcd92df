"""Kumar and Hebert's 14 features of every block, in one pass down the image."""

import numpy as np

from dask_structures.kernels import gradients, histograms, lanes, windows
from dask_structures.kernels.jit import kernel, subroutine
from dask_structures.kernels.lanes import WIDTH, load, store
from dask_structures.kernels.windows import CELL

WINDOWS = 3
PER_WINDOW = 4
PEAK, ALIGNMENT = PER_WINDOW, PER_WINDOW + 1


@kernel
def paper_features(
    image: np.ndarray, width: int, bins: int, taps: np.ndarray, bin_taps: np.ndarray
) -> np.ndarray:
    rows, columns = windows.blocks_in(len(image)), windows.blocks_in(width)
    scan = gradients.start_scan(width, bins, taps)
    pool = windows.start_pool(len(image), width, bins, WINDOWS)
    smoothed = lanes.zeros(bins, WIDTH)
    statistics = lanes.zeros(PER_WINDOW + 2, WINDOWS * columns + WIDTH)
    out = np.empty((14, rows, columns), np.float32)

    lag = windows.corners_beyond(WINDOWS - 1)
    for row in range(rows + lag):
        for cell_row in range(2 * row, 2 * row + 2):
            cells = pool.cells[cell_row % 3]
            windows.clear(cells)
            for y in range(cell_row * CELL, min((cell_row + 1) * CELL, len(image))):
                gradients.vote_row(image, y, scan, cells)
        windows.fold_cells(pool, row)
        if row >= lag:
            windows.window_means(pool, row - lag)
            _describe(pool.means, WINDOWS * columns, bin_taps, smoothed, statistics)
            _write_row(statistics, bins, row - lag, out)
    return out


@subroutine
def _describe(
    means: np.ndarray, count: int, taps: np.ndarray, smoothed: np.ndarray, out: np.ndarray
) -> None:
    bins = len(smoothed)
    for lane in range(0, count, WIDTH):
        mean = histograms.smooth(means, lane, taps, smoothed)
        _, first_bin, second, second_bin = histograms.two_peaks(smoothed)
        between = histograms.sine(first_bin - second_bin, bins)
        slant = 2 * histograms.sine(first_bin, bins) * histograms.sine(first_bin - bins / 2, bins)
        store(out, (0, lane), lanes.log(mean + 0.06))
        store(out, (1, lane), lanes.log(histograms.heaved_moment(smoothed, mean) + 0.03))
        store(out, (2, lane), lanes.if_greater(second, 0, between, 0))
        store(out, (3, lane), lanes.sqrt(slant))
        store(out, (PEAK, lane), first_bin)


@subroutine
def _write_row(statistics: np.ndarray, bins: int, row: int, out: np.ndarray) -> None:
    columns = out.shape[2]
    for lane in range(0, (WINDOWS - 1) * columns, WIDTH):
        turn = load(statistics, (PEAK, lane)) - load(statistics, (PEAK, lane + columns))
        sine = histograms.sine(turn, bins)
        store(statistics, (ALIGNMENT, lane), lanes.fabs(1 - 2 * sine * sine))
    for window in range(WINDOWS):
        for statistic in range(PER_WINDOW):
            feature = window * PER_WINDOW + statistic
            lanes.copy(statistics[statistic, window * columns :], out[feature, row])
    for window in range(WINDOWS - 1):
        feature = WINDOWS * PER_WINDOW + window
        lanes.copy(statistics[ALIGNMENT, window * columns :], out[feature, row])
