import dask
import numpy as np
import pytest
import xarray as xr

import dask_structures as dst
import dask_structures.accessor
from tests.helpers import read


@pytest.fixture(scope="module")
def stack(towns):
    files = sorted((towns / "images").iterdir())
    names = {"image": [file.name for file in files]}
    return xr.DataArray([read(file) for file in files], names, ("image", "y", "x", "channel"))


def never(*args, **kwargs):
    raise AssertionError("something was computed")


@pytest.mark.parametrize("chunks", [None, {"image": 5}, {"image": 1, "y": 100, "channel": 1}])
def test_a_stack_is_labelled_lazily_as_its_files_are(stack, chunks, town_model, town_labels):
    with dask.config.set(scheduler=never):
        lazy = (stack.chunk(chunks) if chunks else stack).structures.label(town_model)
    assert lazy.label.chunks and lazy.label.dtype == np.uint8
    found = lazy.compute()
    for name, expected in town_labels.items():
        xr.testing.assert_identical(found.sel(image=name, drop=True), expected)


def test_any_order_and_number_of_dimensions(stack, town_model):
    expected = town_model.predict(stack[7].values)
    grid = xr.DataArray(
        stack.values.reshape(3, 4, 256, 384, 3), dims=("day", "camera", "y", "x", "band")
    )
    turned = grid.transpose("band", "day", "x", "camera", "y")
    xr.testing.assert_identical(
        turned.structures.label(town_model).isel(day=1, camera=3).compute(), expected
    )
    xr.testing.assert_identical(
        xr.DataArray(stack[7].values).structures.label(town_model).compute(), expected
    )
    grey = stack[:2, ..., 0].structures.label(town_model)
    xr.testing.assert_identical(
        grey.isel(image=1, drop=True).compute(), town_model.predict(stack[1, ..., 0])
    )


@pytest.mark.parametrize("model", ["manmade", "local"])
@pytest.mark.parametrize("deep", [False, True])
def test_chunks_of_a_large_image_agree_with_the_whole(stack, model, deep):
    strip = np.tile(np.hstack(stack.values[..., 1]), 2)[:90]
    if deep:
        strip = strip.astype(np.float32) / 255
        strip[:40, 2900:3300] = np.nan
        strip[:, 6000:] /= 300
    options = {"scale": "native", "probabilities": True}
    lazy = xr.DataArray(strip, dims=("y", "x")).chunk(x=1000).structures.label(model, **options)
    assert len(lazy.label.chunks[1]) > 2
    xr.testing.assert_allclose(
        lazy.compute(), dst.load_model(model).predict(strip, **options), atol=1e-5
    )


def test_chunked_confidences_agree_with_the_whole(stack):
    image = np.tile(stack.values[0], (5, 4, 1))
    lazy = xr.DataArray(image, dims=("y", "x", "channel")).chunk(y=301, x=177)
    found = lazy.structures.intrinsic_dimensionality(integration_sigma=2.0)
    assert min(found.data.numblocks[:2]) > 1
    xr.testing.assert_identical(
        found.compute(), dst.intrinsic_dimensionality(image, integration_sigma=2.0)
    )


def test_a_map_is_not_shrunk_unasked(stack):
    raster = xr.DataArray(np.tile(stack.values[0, ..., 0], 2), {"spatial_ref": 0}, ("y", "x"))
    with pytest.raises(dst.StructuresError, match="georeferenced"):
        raster.structures.label("manmade")
    assert raster.structures.label("manmade", scale="native").label.shape == (16, 48)


def test_a_fourth_band_is_no_alpha_and_a_fill_value_is_no_data(stack, town_model):
    photo = np.maximum(stack.values[0], 1)
    photo[:, :64] = 0
    bands = np.dstack([photo, np.zeros_like(photo[..., 0])]).transpose(2, 0, 1)
    raster = xr.DataArray(bands, dims=("band", "y", "x"), attrs={"_FillValue": 0})
    with pytest.raises(dst.StructuresError, match="4 bands"):
        raster.structures.label(town_model)
    found = raster.structures.label(town_model, bands=(1, 2, 3)).compute()
    xr.testing.assert_identical(found, town_model.predict(np.ma.masked_equal(photo, 0)))
    assert (found.label == dst.UNLABELLED).sum() == 16 * 4
