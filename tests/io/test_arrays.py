import numpy as np
import pytest
import xarray as xr
import zarr

from dask_structures.errors import BadImage
from dask_structures.io import resampling
from dask_structures.io.images import ArrayReader, Selection
from dask_structures.model.grid import Window
from tests.io.samples import scene

SCENE = scene()


@pytest.mark.parametrize("wrap", [np.asarray, np.asfortranarray, xr.DataArray, zarr.array])
def test_any_sliceable_array_is_read_by_window(wrap):
    reader = ArrayReader(wrap(SCENE))
    assert reader.header[:3] == ((96, 128), "uint8", True)
    pixels, valid = reader.read(None, Window(3, 4, 20, 30))
    np.testing.assert_array_equal(pixels, SCENE[3:23, 4:34])
    assert valid is None and pixels.flags.c_contiguous


def test_channels_and_number_types():
    grey, dark = SCENE[..., 0], SCENE[..., 0] < 100
    for array, expected in [
        (grey[..., None], grey),
        (dark, np.uint8(255) * dark),
        (grey.astype(">u2"), grey.astype(np.uint16)),
        (grey.astype(np.float16), grey.astype(np.float32)),
        (np.dstack([SCENE, grey | 1]), SCENE),
    ]:
        reader = ArrayReader(array)
        np.testing.assert_array_equal(reader.read().pixels, expected, strict=True)
        assert reader.header.dtype == expected.dtype
    many = ArrayReader(np.dstack([SCENE, SCENE]), Selection(bands=(6, 5, 4)))
    np.testing.assert_array_equal(many.read().pixels, SCENE[..., ::-1])


def test_alpha_nan_and_masks_mean_no_data():
    grey, dark = SCENE[..., 0], SCENE[..., 0] < 100
    transparent = np.dstack([SCENE, ~dark])
    for array in (transparent, np.where(dark, np.nan, grey), np.ma.array(grey, mask=dark)):
        np.testing.assert_array_equal(ArrayReader(array).read().valid, ~dark)


@pytest.mark.parametrize(
    ("shape", "message"),
    [((9,), "is .y, x."), ((0, 9), "empty"), ((3, 9, 9), "come last"), ((9, 9, 5), "--bands")],
)
def test_other_shapes_are_refused(shape, message):
    with pytest.raises(BadImage, match=message):
        ArrayReader(np.zeros(shape))


def area_means(pixels, size):
    """Each pixel cut into as many parts as there are outputs, and those averaged."""
    for axis, count in enumerate(size):
        parts = np.moveaxis(np.repeat(pixels, count, axis), axis, 0)
        pixels = np.moveaxis(parts.reshape(count, -1, *parts.shape[1:]).mean(1), 0, axis)
    return pixels


@pytest.mark.parametrize("seed", range(24))
def test_resampling_averages_areas_and_windows_agree_bit_for_bit(seed, monkeypatch):
    random = np.random.default_rng(seed)
    native = random.integers(1, 70, 2)
    size = tuple(int(side) for side in random.integers(1, native + 1))
    dtype = ("uint8", "uint16", "float32")[seed % 3]
    pixels = random.uniform(0, 255, (*native, 3)[: 2 + seed % 2]).astype(dtype)
    tolerance = 1e-3 if dtype == "float32" else 0.501
    assert abs(ArrayReader(pixels).read(size).pixels - area_means(pixels, size)).max() < tolerance

    pixels = np.ma.array(pixels)
    pixels[: native[0] // 3, : native[1] // 2] = np.ma.masked
    whole = ArrayReader(pixels).read(size)
    monkeypatch.setattr(resampling, "_PIECE", 16)
    corner = random.integers(0, size)
    window = Window(*map(int, (*corner, *random.integers(1, size - corner + 1))))
    part = ArrayReader(pixels).read(size, window)
    valid = np.ones(size, bool) if whole.valid is None else whole.valid
    assert (valid[window.slices] == (True if part.valid is None else part.valid)).all()
    np.testing.assert_array_equal(part.pixels, whole.pixels[window.slices])


@pytest.mark.parametrize("dtype", ["uint8", "int16", "uint16", "int32", "uint32", "int64"])
def test_extreme_values_do_not_wrap(dtype):
    for value in (np.iinfo(dtype).min, np.iinfo(dtype).max):
        small = ArrayReader(np.full((31, 37), value, dtype)).read((7, 9)).pixels
        np.testing.assert_allclose(small, float(value), rtol=1e-6)
