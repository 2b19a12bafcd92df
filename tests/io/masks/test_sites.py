import json

import numpy as np
import pytest
import zarr

from dask_structures.errors import StructuresError
from dask_structures.io.masks import ArrayMask, base
from dask_structures.model.encoding import Encoding, EncodingOptions, settle_encoding
from dask_structures.model.grid import Grid, Window
from dask_structures.model.picture import Header

ENCODING = Encoding.of_ids(("a", "b", "c"))


def slow_majority(mask, grid):
    sites = np.empty(grid.shape, np.uint8)
    for row, column in np.ndindex(grid.shape):
        pixels = mask[grid.site_of_pixel(0) == row][:, grid.site_of_pixel(1) == column]
        labelled = pixels[pixels != 255]
        enough = 2 * labelled.size >= pixels.size
        sites[row, column] = np.bincount(labelled).argmax() if enough else 255
    return sites


@pytest.mark.parametrize("seed", range(30))
def test_sites_follow_the_majority_at_any_scale_and_in_any_window(seed, monkeypatch):
    monkeypatch.setattr(base, "_PIXELS_AT_ONCE", 700)
    rng = np.random.default_rng(seed)
    size = tuple(rng.integers(1, 90, 2).tolist())
    working = size if seed % 2 else tuple(max(1, side * 2 // 5) for side in size)
    grid = Grid(size, working, 16 if seed % 3 else 1)
    side = 16 if seed % 5 == 0 and seed % 10 else int(rng.integers(1, 24))
    coarse = rng.choice([0, 1, 2, 255], Grid(size, size, side).shape).astype(np.uint8)
    pixels = coarse.repeat(side, 0).repeat(side, 1)[: size[0], : size[1]]
    expected = slow_majority(pixels, grid)
    top, left = rng.integers(grid.shape).tolist()
    window = Window(top, left, *rng.integers(1, np.subtract(grid.shape, (top, left)) + 1).tolist())
    for mask in [ArrayMask(pixels), *[ArrayMask(coarse)] * (side == 16)]:
        np.testing.assert_array_equal(mask.sites(ENCODING, None, grid), expected)
        sites = mask.sites(ENCODING, None, grid, window)
        np.testing.assert_array_equal(sites, expected[window.slices])


def test_a_block_needs_half_its_pixels():
    pixels = np.full((16, 32), 255, np.uint8)
    pixels[:8] = 1
    pixels[0, 16] = 255
    sites = ArrayMask(pixels).sites(ENCODING, None, Grid((16, 32), (16, 32), 16))
    assert sites.tolist() == [[1, 255]]


def test_block_masks_serve_a_model_that_shrinks_the_image():
    grid = Grid((64, 64), (32, 32), 16)
    own = np.array([[0, 1], [2, 255]], np.uint8)
    for blocks in (own, own.repeat(2, 0).repeat(2, 1)):
        np.testing.assert_array_equal(ArrayMask(blocks).sites(ENCODING, None, grid), own)


def test_sites_smaller_than_pixels_take_the_nearest():
    pixels = np.array([[0, 1], [2, 0]], np.uint8)
    sites = ArrayMask(pixels).sites(ENCODING, None, Grid((2, 2), (6, 6), 1))
    np.testing.assert_array_equal(sites, pixels.repeat(3, 0).repeat(3, 1))


def test_a_wrong_size_names_the_mask_and_both_right_ones():
    mask = ArrayMask(np.zeros((48, 32), np.uint8), title="m.png")
    with pytest.raises(StructuresError, match=r"m\.png.* 32x48.* 48x32 .* 3x2 .*upright"):
        mask.sites(ENCODING, None, Grid((32, 48), (32, 48), 16))
    with pytest.raises(StructuresError, match="wrong size"):
        mask.raw(Header((32, 48)))


def test_raw_marks_keep_every_encoding_open():
    ids = np.random.default_rng(0).integers(0, 2, (20, 30))
    mask = ArrayMask(np.array([(255, 0, 0), (0, 0, 255)], np.uint8)[ids])
    values, legend = mask.raw(Header((20, 30)))
    stored = ArrayMask(zarr.create_array({}, data=values), json.loads(json.dumps(legend)))
    assert stored.survey() == mask.survey()
    encoding = settle_encoding(stored.survey(), EncodingOptions.parse("b=#0000ff,r=#ff0000"))
    sites = stored.sites(encoding, None, Grid((20, 30), (20, 30), 1))
    np.testing.assert_array_equal(sites, 1 - ids)


def test_a_raw_window_of_a_block_mask_is_in_pixels():
    mask = ArrayMask(np.array([[0, 1], [2, 3]], np.uint8))
    values, legend = mask.raw(Header((20, 30)), Window(15, 15, 2, 3))
    assert values.tolist() == [[0, 1, 1], [2, 3, 3]] and legend is None


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.full((2, 2), 0.5), "whole numbers"),
        (np.arange(400).reshape(20, 20), "over 256"),
        (np.zeros((2, 2, 5), np.uint8), "5 bands"),
        (np.zeros(4), "shape"),
    ],
)
def test_arrays_that_are_no_masks(array, message):
    with pytest.raises(StructuresError, match=message):
        ArrayMask(array).survey()
