"""Log densities of Gaussian mixtures, a tile of rows at a time.

A component is given as `whiteners[k]`: an even number of rows `[bias, weights...]`, lower
triangular in the weights, whose squared outputs sum to half the Mahalanobis distance. Its
log density, weight included, is `offsets[k]` less that sum.
"""

import numpy as np

from dask_structures.kernels import lanes
from dask_structures.kernels.elementary import exp, larger, log
from dask_structures.kernels.jit import inline, kernel
from dask_structures.kernels.lanes import WIDE_BYTES, Lanes, aligned_zeros, load_wide, store

TILE = 128
WIDE = WIDE_BYTES // 4
"""The float32 values in a `load_wide`."""
NEGLIGIBLE = -60.0
"""A log ratio below which a component adds nothing to a sum, even in float64."""


@inline
def gather_tile(features: np.ndarray, start: int, tile: np.ndarray) -> int:
    """Copy the next rows of `(feature, row)` into a flat tile, and return how many there were."""
    count = min(TILE, features.shape[1] - start)
    for feature in range(features.shape[0]):
        for row in range(count):
            tile[feature * TILE + row] = features[feature, np.uintp(start + row)]
    return count


@inline
def read_tile(features: np.ndarray, start: int, tile: np.ndarray) -> None:
    """`gather_tile`, faster, for contiguous float32."""
    if start + TILE > features.shape[1]:
        gather_tile(features, start, tile)
        return
    for feature in range(len(features)):
        for row in range(0, TILE, WIDE):
            store(tile, feature * TILE + row, load_wide(features, (feature, start + row)))


@inline
def write_tile(tile: np.ndarray, out: np.ndarray, start: int) -> None:
    """The reverse of `read_tile`."""
    for i in range(len(out)):
        if start + TILE > out.shape[1]:
            for row in range(out.shape[1] - start):
                out[i, np.uintp(start + row)] = tile[i * TILE + row]
        else:
            for row in range(0, TILE, WIDE):
                store(out, (i, start + row), load_wide(tile, i * TILE + row))


@inline
def score_tile(
    tile: np.ndarray, whiteners: np.ndarray, offsets: np.ndarray, scores: np.ndarray
) -> None:
    """Write each component's weighted log density of each of the tile's rows."""
    n_components, n_outputs, n_terms = whiteners.shape
    for k in range(n_components):
        for row in range(0, TILE, WIDE_BYTES // tile.itemsize):
            first = load_wide(tile, row)
            score = first * 0 + offsets[k]
            for i in range(0, n_outputs, 2):
                upper = first * whiteners[k, i, 1] + whiteners[k, i, 0]
                lower = first * whiteners[k, i + 1, 1] + whiteners[k, i + 1, 0]
                for j in range(1, min(i + 2, n_terms - 1)):
                    values = load_wide(tile, j * TILE + row)
                    upper = upper + values * whiteners[k, np.uintp(i), np.uintp(j + 1)]
                    lower = lower + values * whiteners[k, np.uintp(i + 1), np.uintp(j + 1)]
                score = score - upper * upper - lower * lower
            store(scores, k * TILE + row, score)


@inline
def highest_scores(scores: np.ndarray, first: int, last: int, highest: np.ndarray) -> None:
    highest[:] = -np.inf
    for k in range(first, last):
        for row in range(TILE):
            highest[row] = larger(highest[row], scores[np.uintp(k * TILE + row)])


def log_densities(
    features: np.ndarray, whiteners: np.ndarray, offsets: np.ndarray, bounds: np.ndarray
) -> np.ndarray:
    """Return `(mixture, row)`, where mixture `m` has components `bounds[m]:bounds[m + 1]`."""
    if features.dtype == whiteners.dtype == np.float32:
        return _single_log_densities(np.ascontiguousarray(features), whiteners, offsets, bounds)
    return _double_log_densities(features, whiteners, offsets, bounds)


@inline
def _share(gap: Lanes) -> Lanes:
    """`e ** gap` for a gap of 0 or less, to within 4e-6 of the whole."""
    z = max(gap, -20)
    root = 1 + z * (1 / 16 + z * (1 / (2 * 16**2) + z * (1 / (6 * 16**3) + z * (1 / (24 * 16**4)))))
    for _ in range(4):
        root *= root
    return root


@kernel
def _single_log_densities(
    features: np.ndarray, whiteners: np.ndarray, offsets: np.ndarray, bounds: np.ndarray
) -> np.ndarray:
    out = np.empty((len(bounds) - 1, features.shape[1]), np.float32)
    tile = aligned_zeros(len(features) * TILE, out.dtype)
    scores = aligned_zeros(len(offsets) * TILE, out.dtype)
    densities = aligned_zeros(len(out) * TILE, out.dtype)
    for start in range(0, features.shape[1], TILE):
        read_tile(features, start, tile)
        score_tile(tile, whiteners, offsets, scores)
        for m in range(len(out)):
            for row in range(0, TILE, WIDE):
                highest = load_wide(scores, bounds[m] * TILE + row)
                for k in range(bounds[m] + 1, bounds[m + 1]):
                    highest = max(highest, load_wide(scores, k * TILE + row))
                total = _share(load_wide(scores, bounds[m] * TILE + row) - highest)
                for k in range(bounds[m] + 1, bounds[m + 1]):
                    total += _share(load_wide(scores, k * TILE + row) - highest)
                store(densities, m * TILE + row, highest + lanes.log(total))
        write_tile(densities, out, start)
    return out


@kernel
def _double_log_densities(
    features: np.ndarray, whiteners: np.ndarray, offsets: np.ndarray, bounds: np.ndarray
) -> np.ndarray:
    out = np.empty((len(bounds) - 1, features.shape[1]), whiteners.dtype)
    tile = aligned_zeros(len(features) * TILE, whiteners.dtype)
    scores = aligned_zeros(len(offsets) * TILE, whiteners.dtype)
    highest = aligned_zeros(TILE, whiteners.dtype)
    total = np.empty(TILE)
    for start in range(0, features.shape[1], TILE):
        count = gather_tile(features, start, tile)
        score_tile(tile, whiteners, offsets, scores)
        for m in range(len(out)):
            highest_scores(scores, bounds[m], bounds[m + 1], highest)
            total[:] = 0
            for k in range(bounds[m], bounds[m + 1]):
                for row in range(TILE):
                    gap = scores[np.uintp(k * TILE + row)] - highest[row]
                    total[row] += exp(max(gap, NEGLIGIBLE))
            for row in range(count):
                out[m, np.uintp(start + row)] = highest[row] + log(total[row])
    return out
