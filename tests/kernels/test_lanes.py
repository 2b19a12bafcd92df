import numba
import numpy as np
import pytest

from dask_structures.kernels import lanes
from dask_structures.kernels.lanes import load, store


@numba.njit
def apply_all(a, b, out):
    x, y = load(a, 0), load(b, 0)
    results = (
        (2 - x) * y / (x + 0.1),
        max(x, y) - min(x, 1),
        lanes.sqrt(lanes.fabs(y)) + lanes.floor(y),
        lanes.if_greater(x, y, 7, y),
        lanes.sums_of_eight(x) + lanes.lane(y, 3),
    )
    for i in range(len(results)):
        store(out, (i, 0), results[i])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_operations_match_numpy_in_the_arrays_own_precision(dtype):
    count = lanes.NARROW_BYTES // np.dtype(dtype).itemsize
    x, y = np.random.default_rng(0).uniform([[0], [-2]], 3, (2, count)).astype(dtype)
    out = np.empty((5, count), dtype)
    apply_all(x, y, out)
    expected = [
        (2 - x) * y / (x + 0.1),
        np.maximum(x, y) - np.minimum(x, 1),
        np.sqrt(abs(y)) + np.floor(y),
        np.where(x > y, 7, y),
        x.reshape(-1, 8).sum(axis=1).repeat(8) + y[3],
    ]
    np.testing.assert_allclose(out, expected, rtol=20 * np.finfo(dtype).eps)


def test_log_is_as_close_as_it_says():
    @numba.njit
    def take_logs(values):
        for x in range(0, len(values), lanes.WIDTH):
            store(values, x, lanes.log(load(values, x)))

    values = np.geomspace(1e-30, 1e30, 16_000, dtype=np.float32)
    expected = np.log(values, dtype=float)
    take_logs(values)
    np.testing.assert_allclose(values, expected, atol=5e-5, rtol=0)


@pytest.mark.parametrize("index", [-1, 5])
def test_bounds_checking_covers_both_ends(index):
    @numba.njit(boundscheck=True)
    def first(values, index):
        return lanes.lane(load(values, index), 0)

    values = np.arange(20, dtype=np.float32)
    assert first(values, 4) == 4
    with pytest.raises(IndexError):
        first(values, index)
