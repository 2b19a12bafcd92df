"""Statistics on the ring of 16 pixels at radius 3. Sources must have a margin."""

import numpy as np

from dask_structures.kernels.dimensionality import CONTRAST, CORNERNESS, GRADIENT, IMAGINARY, REAL
from dask_structures.kernels.jit import inline, kernel
from dask_structures.kernels.lanes import WIDTH, Lanes, load, splat, sqrt, store
from dask_structures.kernels.rows import Rows, fitted, repeat_ends, row_start, row_starts

RING_RADIUS = 3
SHAPE_PLANES = 6
SURROUND_PLANES = 3

# Half of the ring. Each pixel is read together with the one opposite.
_PAIRS = 8
_DOWN = np.array([0, 1, 2, 3, 3, 3, 2, 1])
_ACROSS = np.array([3, 3, 2, 1, 0, -1, -2, -3])
_COS = np.cos(2 * np.arctan2(_DOWN, _ACROSS)).astype(np.float32)
_SIN = np.sin(2 * np.arctan2(_DOWN, _ACROSS)).astype(np.float32)
# Keeps a ratio near 0 where the ring holds only noise.
_FAINT = 0.032


@inline
def _place_ring(starts: np.ndarray, ring: np.ndarray) -> None:
    """`starts` begins with the ring's top row."""
    for i in range(_PAIRS):
        ring[i, 0] = starts[RING_RADIUS + _DOWN[i]] + _ACROSS[i]
        ring[i, 1] = starts[RING_RADIUS - _DOWN[i]] - _ACROSS[i]


@inline
def _pair(planes: np.ndarray, plane: int, ring: np.ndarray, i: int, x: int) -> tuple[Lanes, Lanes]:
    return load(planes, (plane, ring[i, 0] + x)), load(planes, (plane, ring[i, 1] + x))


@kernel
def moment_rows(
    triangle: Rows, mean: bool, variance: bool, out: Rows, first: int, stop: int
) -> None:
    """Write `x, y`, then their ring means if asked, then their ring variances if asked."""
    triangle, out = Rows(*triangle), Rows(*out)
    planes, ring = triangle.values, np.empty((_PAIRS, 2), np.intp)
    starts = row_starts(triangle, first, stop, RING_RADIUS)
    for y in range(first, stop):
        _place_ring(starts[y - first :], ring)
        here, start = row_start(triangle, y), row_start(out, y)
        for plane in range(2):
            for x in range(0, out.width, WIDTH):
                x = fitted(out, x)
                # Sums about the centre lose less to rounding.
                centre, total, squares = load(planes, (plane, here + x)), splat(0), splat(0)
                for i in range(_PAIRS):
                    a, b = _pair(planes, plane, ring, i, x)
                    a, b = a - centre, b - centre
                    total += a + b
                    squares += a * a + b * b
                shift = total / 16
                store(out.values, (plane, start + x), centre)
                if mean:
                    store(out.values, (2 + plane, start + x), centre + shift)
                if variance:
                    spread = max(squares / 16 - shift * shift, 0)
                    store(out.values, (len(out.values) - 2 + plane, start + x), spread)


@kernel
def shape_rows(roots: Rows, out: Rows, first: int, stop: int) -> None:
    """Describe the structure at each pixel, in the first `SHAPE_PLANES` of `out`.

    They are its gradient and cornerness; the ring's mean contrast and cornerness; how far contrast
    gathers on two opposite sides; and how far the ring's edges circle the pixel rather than point
    at it, as a junction's do.
    """
    roots, out = Rows(*roots), Rows(*out)
    planes, ring = roots.values, np.empty((_PAIRS, 2), np.intp)
    starts = row_starts(roots, first, stop, RING_RADIUS)
    for y in range(first, stop):
        _place_ring(starts[y - first :], ring)
        here, start = row_start(roots, y), row_start(out, y)
        for x in range(0, out.width, WIDTH):
            x = fitted(out, x)
            contrast = cornerness = even = odd = circling = splat(0)
            energy = splat(_FAINT)
            for i in range(_PAIRS):
                a, b = _pair(planes, CONTRAST, ring, i, x)
                contrast += a + b
                energy += a * a + b * b
                even += _COS[i] * (a + b)
                odd += _SIN[i] * (a + b)
            # Every other pixel does as well here, and each of those needs one part of the tensor.
            for i in range(0, _PAIRS, 2):
                a, b = _pair(planes, CORNERNESS, ring, i, x)
                cornerness += a + b
                a, b = _pair(planes, IMAGINARY if i % 4 else REAL, ring, i, x)
                circling += (2 if i < 4 else -2) * (a + b)
            store(out.values, (0, start + x), load(planes, (GRADIENT, here + x)))
            store(out.values, (1, start + x), load(planes, (CORNERNESS, here + x)))
            store(out.values, (2, start + x), contrast / 16)
            store(out.values, (3, start + x), cornerness / 8)
            store(out.values, (4, start + x), sqrt(even * even + odd * odd) / 16)
            store(out.values, (5, start + x), circling / energy)
        repeat_ends(out, 0, SHAPE_PLANES, start)


@kernel
def surround_rows(pooled: Rows, plane: int, out: Rows, first: int, stop: int) -> None:
    """Describe the fine structure around each pixel, in `SURROUND_PLANES` from `plane` on.

    They are the ring's mean cornerness, its calmest contrast, and the highest contrast that two
    opposite pixels both reach.
    """
    pooled, out = Rows(*pooled), Rows(*out)
    planes, ring = pooled.values, np.empty((_PAIRS, 2), np.intp)
    starts = row_starts(pooled, first, stop, RING_RADIUS)
    for y in range(first, stop):
        _place_ring(starts[y - first :], ring)
        start = row_start(out, y)
        for x in range(0, out.width, WIDTH):
            cornerness, calmest, crossing = splat(0), splat(1), splat(0)
            for i in range(_PAIRS):
                a, b = _pair(planes, CORNERNESS, ring, i, x)
                cornerness += a + b
                a, b = _pair(planes, CONTRAST, ring, i, x)
                calmest, crossing = min(calmest, min(a, b)), max(crossing, min(a, b))
            store(out.values, (plane, start + x), cornerness / 16)
            store(out.values, (plane + 1, start + x), calmest)
            store(out.values, (plane + 2, start + x), crossing)
        repeat_ends(out, plane, plane + SURROUND_PLANES, start)
