"""Statistics of circular histograms, held as `(bin, lane)` so that loops run across histograms."""

import numpy as np

from dask_structures.kernels.jit import inline, kernel

f32 = np.float32

MEAN, SPIKE, FIRST, SECOND, FIRST_BIN, SECOND_BIN, EXCESS = range(7)
PEAK_ROWS = 7


@inline
def fast_log(value: f32) -> f32:
    """The natural logarithm of a positive number to 2e-5, in a form that vectorises."""
    bits = f32(value).view(np.int32)
    mantissa = np.int32((bits & 0x007FFFFF) | 0x3F800000).view(f32)
    t = (mantissa - f32(1)) / (mantissa + f32(1))
    u = t * t
    series = t * (f32(2) + u * (f32(0.6646) + u * f32(0.4538)))
    return f32(np.int32((bits >> 23) - 127)) * f32(0.69314718) + series


@kernel
def smooth(histograms: np.ndarray, taps: np.ndarray, out: np.ndarray) -> None:
    """Blur round the circle with the weights `taps` at distances 0, 1 and 2."""
    bins, lanes = out.shape
    w0, w1, w2 = taps[0], taps[1], taps[2]
    for b in range(bins):
        left2, left1 = np.uint64((b + bins - 2) % bins), np.uint64((b + bins - 1) % bins)
        right1, right2 = np.uint64((b + 1) % bins), np.uint64((b + 2) % bins)
        for i in range(lanes):
            out[b, i] = (
                w0 * histograms[b, i]
                + w1 * (histograms[left1, i] + histograms[right1, i])
                + w2 * (histograms[left2, i] + histograms[right2, i])
            )


@kernel
def find_peaks(histograms: np.ndarray, out: np.ndarray) -> None:
    """Fill the rows of `out`: the mean, the heaved second moment, and the two highest peaks.

    A peak that is missing has height 0 and bin 0.
    """
    bins, lanes = histograms.shape
    mean, cubes, excess = out[MEAN], out[SPIKE], out[EXCESS]
    first, second, first_bin, second_bin = out[FIRST], out[SECOND], out[FIRST_BIN], out[SECOND_BIN]
    out[:] = 0
    for b in range(bins):
        for i in range(lanes):
            mean[i] += histograms[b, i]
    for i in range(lanes):
        mean[i] /= f32(bins)

    for b in range(bins):
        for i in range(lanes):
            above = max(histograms[b, i] - mean[i], f32(0))
            excess[i] += above
            cubes[i] += above * above * above
    for i in range(lanes):
        cubes[i] /= excess[i] + f32(1e-20)

    for b in range(bins):
        left, right = np.uint64((b + bins - 1) % bins), np.uint64((b + 1) % bins)
        for i in range(lanes):
            here, best, next_best = histograms[b, i], first[i], second[i]
            best_bin, next_bin = first_bin[i], second_bin[i]
            is_peak = (here > histograms[left, i]) & (here >= histograms[right, i])
            peak = here if is_peak else f32(0)
            second_bin[i] = best_bin if peak > best else f32(b) if peak > next_best else next_bin
            first_bin[i] = f32(b) if peak > best else best_bin
            second[i] = max(next_best, min(peak, best))
            first[i] = max(peak, best)
