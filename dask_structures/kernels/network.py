"""A network with one hidden layer of rectified units."""

import numpy as np

from dask_structures.kernels.jit import kernel
from dask_structures.kernels.lanes import WIDE_BYTES, aligned_zeros, load_wide, store
from dask_structures.kernels.mixture_density import TILE, gather_tile


@kernel
def _dense(inputs: np.ndarray, layer: np.ndarray, outputs: np.ndarray) -> None:
    """Apply rows of `[bias, weights...]` to a tile, two units at a time."""
    n_units, n_terms = layer.shape
    for row in range(0, TILE, WIDE_BYTES // inputs.itemsize):
        first = load_wide(inputs, row)
        for unit in range(0, n_units, 2):
            other = min(unit + 1, n_units - 1)
            upper = first * layer[unit, 1] + layer[unit, 0]
            lower = first * layer[other, 1] + layer[other, 0]
            for j in range(1, n_terms - 1):
                values = load_wide(inputs, j * TILE + row)
                upper = upper + values * layer[np.uintp(unit), np.uintp(j + 1)]
                lower = lower + values * layer[np.uintp(other), np.uintp(j + 1)]
            store(outputs, unit * TILE + row, upper)
            store(outputs, other * TILE + row, lower)


@kernel
def network_scores(features: np.ndarray, hidden: np.ndarray, output: np.ndarray) -> np.ndarray:
    """Map `(feature, site)` to `(class, site)`. A layer's rows are `[bias, weights...]`."""
    out = np.empty((len(output), features.shape[1]), np.float32)
    tile = aligned_zeros(len(features) * TILE, out.dtype)
    units = aligned_zeros(len(hidden) * TILE, out.dtype)
    scores = aligned_zeros(len(output) * TILE, out.dtype)
    for start in range(0, features.shape[1], TILE):
        count = gather_tile(features, start, tile)
        _dense(tile, hidden, units)
        for i in range(len(units)):
            units[i] = max(units[i], np.float32(0))
        _dense(units, output, scores)
        for c in range(len(output)):
            for row in range(count):
                out[c, np.uintp(start + row)] = scores[c * TILE + row]
    return out
