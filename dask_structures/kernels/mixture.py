"""One pass of EM over a Gaussian mixture: responsibilities and their moments, tile by tile."""

from typing import Any

import numpy as np

from dask_structures.kernels.elementary import exp, log
from dask_structures.kernels.jit import inline, kernel
from dask_structures.kernels.lanes import (
    REGISTER_BYTES,
    WIDE_BYTES,
    aligned_zeros,
    load_register,
    load_wide,
    store,
)
from dask_structures.kernels.mixture_density import (
    NEGLIGIBLE,
    TILE,
    gather_tile,
    highest_scores,
    score_tile,
)

# Sums run in the data's own type for this many rows, and in float64 beyond.
_RUN = 128 * TILE


@inline
def _load_three(array: np.ndarray, index: int, step: int) -> Any:
    return (
        load_register(array, index),
        load_register(array, index + step),
        load_register(array, index + 2 * step),
    )


@inline
def _store_three(array: np.ndarray, index: int, step: int, three: Any) -> None:
    for position in range(3):
        store(array, index + position * step, three[position])


@inline
def _add_products(sums: Any, left: Any, right: Any) -> Any:
    return sums[0] + left * right[0], sums[1] + left * right[1], sums[2] + left * right[2]


@inline
def _add_gram(rows: np.ndarray, side: int, sums: np.ndarray, at: int) -> None:
    """Add the lower triangle of `rows @ rows.T` to lane-wise sums.

    Blocks of 3x3 are the largest whose sums and factors fit in AVX2's 16 registers.
    """
    lanes = REGISTER_BYTES // rows.itemsize
    for i in range(0, side, 3):
        for j in range(0, i + 1, 3):
            corner, down = at + (i * side + j) * lanes, side * lanes
            a = _load_three(sums, corner, lanes)
            b = _load_three(sums, corner + down, lanes)
            c = _load_three(sums, corner + 2 * down, lanes)
            for row in range(0, TILE, lanes):
                left = _load_three(rows, i * TILE + row, TILE)
                right = _load_three(rows, j * TILE + row, TILE)
                a = _add_products(a, left[0], right)
                b = _add_products(b, left[1], right)
                c = _add_products(c, left[2], right)
            _store_three(sums, corner, lanes, a)
            _store_three(sums, corner + down, lanes, b)
            _store_three(sums, corner + 2 * down, lanes, c)


@inline
def _exponentiate(scores: np.ndarray, highest: np.ndarray, total: np.ndarray) -> None:
    """Replace scores by the roots of unnormalised responsibilities, and sum their squares."""
    total[:] = 0
    for k in range(len(scores) // TILE):
        for row in range(TILE):
            gap = scores[np.uintp(k * TILE + row)] - highest[row]
            root = exp(0.5 * max(gap, NEGLIGIBLE)) if gap > NEGLIGIBLE else 0.0
            scores[np.uintp(k * TILE + row)] = root
            total[row] += root * root


@kernel
def expected_moments(
    features: np.ndarray,
    weights: np.ndarray,
    means: np.ndarray,
    whiteners: np.ndarray,
    offsets: np.ndarray,
) -> tuple[np.ndarray, float]:
    """Return each component's weighted sum of `z z'` (lower triangle), and the log-likelihood.

    `z` is `[1, x - mean]`: moments about the component's own mean keep float32 from cancelling.
    `features` is `(feature, row)`; empty `weights` stand for ones.
    """
    n_components, n_features = means.shape
    lanes = REGISTER_BYTES // means.itemsize
    side = (n_features + 3) // 3 * 3
    moments = np.zeros((n_components, n_features + 1, n_features + 1))
    sums = aligned_zeros(n_components * side * side * lanes, means.dtype)
    tile = aligned_zeros(n_features * TILE, means.dtype)
    rows = aligned_zeros(side * TILE, means.dtype)
    scores = aligned_zeros(n_components * TILE, means.dtype)
    highest, scale = aligned_zeros(TILE, means.dtype), aligned_zeros(TILE, means.dtype)
    total, weight, log_likelihood = np.empty(TILE), np.empty(TILE), np.zeros(TILE)
    for run in range(0, features.shape[1], _RUN):
        for start in range(run, min(run + _RUN, features.shape[1]), TILE):
            count = gather_tile(features, start, tile)
            weight[:] = 0
            for row in range(count):
                weight[row] = weights[np.uintp(start + row)] if len(weights) else 1.0
            score_tile(tile, whiteners, offsets, scores)
            highest_scores(scores, 0, n_components, highest)
            _exponentiate(scores, highest, total)
            for row in range(TILE):
                log_likelihood[row] += weight[row] * (highest[row] + log(total[row]))
                scale[row] = np.sqrt(weight[row] / total[row])
            for k in range(n_components):
                for row in range(0, TILE, WIDE_BYTES // means.itemsize):
                    root = load_wide(scores, k * TILE + row) * load_wide(scale, row)
                    store(rows, row, root)
                    for j in range(n_features):
                        centred = load_wide(tile, j * TILE + row) - means[k, j]
                        store(rows, (j + 1) * TILE + row, centred * root)
                _add_gram(rows, side, sums, k * side * side * lanes)
        for k in range(n_components):
            for i in range(n_features + 1):
                for j in range(i + 1):
                    for lane in range(lanes):
                        moments[k, i, j] += sums[((k * side + i) * side + j) * lanes + lane]
        sums[:] = 0
    return moments, log_likelihood.sum()
