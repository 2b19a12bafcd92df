"""A network with one hidden layer of rectified units."""

import numpy as np

from dask_structures.kernels.jit import inline, kernel
from dask_structures.kernels.lanes import aligned_zeros, load_wide, store
from dask_structures.kernels.mixture_density import TILE, WIDE, read_tile, write_tile


@inline
def _dense(inputs: np.ndarray, layer: np.ndarray, floor: float, outputs: np.ndarray) -> None:
    """Apply rows of `[bias, weights...]` to a tile, two units at a time, then the floor."""
    n_units, n_terms = layer.shape
    for row in range(0, TILE, WIDE):
        first = load_wide(inputs, row)
        for unit in range(0, n_units, 2):
            one, other = np.uintp(unit), np.uintp(min(unit + 1, n_units - 1))
            upper = first * layer[one, 1] + layer[one, 0]
            lower = first * layer[other, 1] + layer[other, 0]
            for j in range(2, n_terms):
                values = load_wide(inputs, (j - 1) * TILE + row)
                upper += values * layer[one, np.uintp(j)]
                lower += values * layer[other, np.uintp(j)]
            store(outputs, np.intp(one) * TILE + row, max(floor, upper))
            store(outputs, np.intp(other) * TILE + row, max(floor, lower))


@kernel
def _scores(features: np.ndarray, hidden: np.ndarray, output: np.ndarray) -> np.ndarray:
    out = np.empty((len(output), features.shape[1]), np.float32)
    tile = aligned_zeros(len(features) * TILE, out.dtype)
    units = aligned_zeros(len(hidden) * TILE, out.dtype)
    scores = aligned_zeros(len(output) * TILE, out.dtype)
    for start in range(0, features.shape[1], TILE):
        read_tile(features, start, tile)
        _dense(tile, hidden, 0.0, units)
        _dense(units, output, -np.inf, scores)
        write_tile(scores, out, start)
    return out


def network_scores(features: np.ndarray, hidden: np.ndarray, output: np.ndarray) -> np.ndarray:
    """Map `(feature, site)` to `(class, site)`. A layer's rows are `[bias, weights...]`."""
    return _scores(np.ascontiguousarray(features, np.float32), hidden, output)
