"""Statistics of circular histograms, held as `(bin, lane)` so that each lane is one histogram."""

import numpy as np

from dask_structures.kernels import lanes
from dask_structures.kernels.jit import inline
from dask_structures.kernels.lanes import Lanes, if_greater, load, store


@inline
def smooth(histograms: np.ndarray, lane: int, taps: np.ndarray, out: np.ndarray) -> Lanes:
    """Blur 16 histograms round the circle into `out`, of shape `(bin, 16)`, and return their means.

    `taps` are the weights at distances 0, 1 and 2.
    """
    bins = len(out)
    left2, left1 = load(histograms, (bins - 2, lane)), load(histograms, (bins - 1, lane))
    here, right1 = load(histograms, (0, lane)), load(histograms, (1, lane))
    w0, w1, w2 = taps[0], taps[1], taps[2]
    total = lanes.splat(0)
    for b in range(bins):
        right2 = load(histograms, (b + 2 if b + 2 < bins else b + 2 - bins, lane))
        store(out, (b, 0), w0 * here + w1 * (left1 + right1) + w2 * (left2 + right2))
        total += here
        left2, left1, here, right1 = left1, here, right1, right2
    return total / bins


@inline
def heaved_moment(histograms: np.ndarray, mean: Lanes) -> Lanes:
    """The second moment of what rises above the mean, weighted by how far it rises."""
    excess = cubes = lanes.splat(0)
    for b in range(len(histograms)):
        above = max(load(histograms, (b, 0)) - mean, 0)
        excess += above
        cubes += above * above * above
    return cubes / (excess + 1e-20)


@inline
def two_peaks(histograms: np.ndarray) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """Height and bin of the highest local maximum, then of the next. Zeros where there is none."""
    bins = len(histograms)
    first = first_bin = second = second_bin = lanes.splat(0)
    left, here = load(histograms, (bins - 1, 0)), load(histograms, (0, 0))
    for b in range(bins):
        right = load(histograms, (b + 1 if b + 1 < bins else 0, 0))
        peak = if_greater(here, left, if_greater(right, here, 0, here), 0)
        second_bin = if_greater(peak, first, first_bin, if_greater(peak, second, b, second_bin))
        first_bin = if_greater(peak, first, b, first_bin)
        first, second = max(peak, first), max(min(peak, first), second)
        left, here = here, right
    return first, first_bin, second, second_bin


@inline
def sine(bins_apart: Lanes, bins: int) -> Lanes:
    """The absolute sine, to 1e-5, of an angle within -180..180 degrees that is given in bins."""
    apart = lanes.fabs(bins_apart)
    angle = min(apart, bins - apart) * (np.pi / bins)
    square = angle * angle
    return angle * (0.9999966 + square * (-0.1666483 + square * (8.3063e-3 - square * 1.8363e-4)))
