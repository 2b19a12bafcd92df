"""Separable resampling by tables of weights."""

import numpy as np

from dask_structures.kernels.jit import kernel


@kernel
def weighted_sums(
    source: np.ndarray,
    channels: int,
    first_rows: np.ndarray,
    row_weights: np.ndarray,
    first_columns: np.ndarray,
    column_weights: np.ndarray,
) -> np.ndarray:
    """Resample `(y, x * channel)` to float32 of the same layout.

    Output row `i` sums the rows from `first_rows[i]` on with `row_weights[i]`, and likewise for
    columns. Taps beyond the source must have no weight. Each sum runs in one order, so a window
    gets the bits that the whole would.
    """
    height, length = source.shape
    taps = column_weights.shape[1]
    result = np.empty((len(first_rows), len(first_columns) * channels), np.float32)
    line = np.empty(length + taps * channels, np.float32)
    for y in range(len(first_rows)):
        for index in range(len(line)):
            line[index] = 0
        for tap in range(min(row_weights.shape[1], height - first_rows[y])):
            weight, row = row_weights[y, tap], source[first_rows[y] + tap]
            if weight != 0:
                for index in range(length):
                    line[index] += weight * np.float32(row[index])
        out = result[y]
        for x in range(len(first_columns)):
            start = np.uint64(first_columns[x] * channels)
            if channels == 1:
                total = np.float32(0)
                for tap in range(taps):
                    total += column_weights[x, tap] * line[start + np.uint64(tap)]
                out[x] = total
            else:
                red = green = blue = np.float32(0)
                for tap in range(taps):
                    weight, at = column_weights[x, tap], start + np.uint64(3 * tap)
                    red += weight * line[at]
                    green += weight * line[at + np.uint64(1)]
                    blue += weight * line[at + np.uint64(2)]
                out[3 * x], out[3 * x + 1], out[3 * x + 2] = red, green, blue
    return result
