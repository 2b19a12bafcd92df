"""Down and up an image pyramid with holes in it."""

import numpy as np

from dask_structures.kernels.jit import kernel


@kernel
def halve(plane: np.ndarray) -> np.ndarray:
    """Means of 2x2 cells of a float32 plane, counting what lies outside as zero."""
    height, width = plane.shape
    result = np.zeros(((height + 1) // 2, (width + 1) // 2), np.float32)
    for y in range(height):
        row, out = plane[y], result[y >> 1]
        for x in range(width):
            out[x >> 1] += np.float32(0.25) * row[x]
    return result


@kernel
def top_up(plane: np.ndarray, missing: np.ndarray, coarse: np.ndarray) -> None:
    """Add to each cell its `missing` share of the next level up, interpolated linearly."""
    height, width = plane.shape
    near, far = np.float32(0.75), np.float32(0.25)
    for y in range(height):
        own = coarse[y >> 1]
        other = coarse[min(max((y >> 1) + 2 * (y & 1) - 1, 0), len(coarse) - 1)]
        for x in range(width):
            if missing[y, x] != 0:
                here = x >> 1
                beside = min(max(here + 2 * (x & 1) - 1, 0), len(own) - 1)
                first = near * own[here] + far * own[beside]
                second = near * other[here] + far * other[beside]
                plane[y, x] += np.float32(missing[y, x]) * (near * first + far * second)
