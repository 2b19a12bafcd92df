import os
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from scipy import ndimage

from dask_structures import StructuresError
from dask_structures.model.blocks.paper import PaperFeatures
from dask_structures.model.blocks.rich import COLOUR, NAMES, RichFeatures
from tests.model.blocks import oracle

SHAPES = [(1, 1), (2, 37), (40, 3), (16, 16), (77, 139), (170, 33), (9, 275)]
either = pytest.mark.parametrize("extractor", [PaperFeatures(), RichFeatures()], ids=type)


def scene(shape, seed=0):
    """Coloured clouds, with a grid of bars across a part."""
    rng = np.random.default_rng([seed, *shape])
    pixels = 128 + 300 * ndimage.gaussian_filter(rng.normal(size=(*shape, 3)), (1.5, 1.5, 0.5))
    pixels[shape[0] // 2 :: 11] += 70
    pixels[:, shape[1] // 3 :: 7] -= 60
    return pixels.clip(0, 255).astype(np.uint8)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("extractor", [PaperFeatures(), PaperFeatures(0.9, 18, 0.7)], ids=repr)
def test_the_papers_features_match_the_oracle(shape, extractor):
    image = scene(shape)
    errors = abs(extractor(image) - oracle.paper_features(image, extractor))
    # A gradient on the border of two bins may round either way, and now and then moves a peak.
    assert np.median(errors, axis=(1, 2)).max() < 1e-4
    assert (errors > 0.01).mean(axis=(1, 2)).max() < 0.05


@pytest.mark.parametrize("shape", SHAPES)
def test_rich_features_match_the_oracle(shape):
    image = scene(shape)
    expected = oracle.rich_features(image)
    for name, found in zip(NAMES, RichFeatures()(image), strict=True):
        errors = abs(found - expected[name])
        assert np.median(errors) < 1e-3 and errors.max() < 0.03, name


def test_right_angles_and_alignment_of_a_grid():
    image = np.zeros((128, 128), np.uint8)
    image[:, ::8], image[::16] = 255, 128
    features = PaperFeatures()(image)[:, 4, 4]
    np.testing.assert_allclose(features[[6, 10]], 1, atol=1e-4)
    np.testing.assert_allclose(features[[3, 7, 11]], 0, atol=1e-4)
    np.testing.assert_allclose(features[12:], 1, atol=1e-4)


@either
@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
def test_grey_equals_three_equal_channels(extractor, dtype):
    grey = (scene((50, 70))[..., 0] * 0.937).astype(dtype)
    np.testing.assert_array_equal(extractor(grey), extractor(np.dstack([grey] * 3)))


@either
def test_floats_equal_bytes(extractor):
    image = scene((50, 70))
    np.testing.assert_array_equal(extractor(image), extractor(image.astype(np.float32)))


def test_colour_reaches_only_the_colour_features():
    image = scene((64, 80))
    expected = RichFeatures()(image)
    assert expected[list(COLOUR)].all()
    expected[list(COLOUR)] = 0
    np.testing.assert_array_equal(RichFeatures()(oracle.grey_of(image).astype("f4")), expected)


def test_rich_features_ignore_mirroring():
    image = scene((80, 112))
    mirrored = RichFeatures()(image[:, ::-1])[:, :, ::-1]
    np.testing.assert_allclose(mirrored, RichFeatures()(image), atol=2e-3)


@either
@pytest.mark.parametrize("seed", range(6))
def test_a_tile_with_its_halo_has_the_same_bits(extractor, seed):
    rng, image = np.random.default_rng(seed), scene((333, 555))
    halo = -(-extractor.reach // 16)
    core, cut, within = [], [], []
    for blocks in 21, 35:
        first, stop = np.sort(rng.choice(blocks + 1, 2, replace=False))
        start = max(first - halo, 0)
        core.append(slice(first, stop))
        cut.append(slice(16 * start, 16 * (stop + halo)))
        within.append(slice(first - start, stop - start))
    np.testing.assert_array_equal(extractor(image[*cut])[:, *within], extractor(image)[:, *core])


@either
def test_extreme_floats_give_finite_features(extractor):
    image = np.random.default_rng(0).choice([-3e38, -10, 0, 1e-40, 3e38], (40, 50, 3))
    assert np.isfinite(extractor(image.astype(np.float32))).all()


@either
def test_working_memory_follows_the_width(extractor):
    def beyond_the_result(height):
        image = np.zeros((height, 256, 3), np.uint8)
        extractor(image)
        tracemalloc.start()
        result = extractor(image)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak - result.nbytes

    assert 50_000 < beyond_the_result(4096) < 1.1 * beyond_the_result(64)


def test_no_size_reaches_outside_an_array(tmp_path):
    script = """
import numpy as np
from dask_structures.model.blocks.presets import PaperFeatures, RichFeatures
for width in *range(1, 35), 127, 128, 129, 255, 256, 257, 383, 384, 385, 641:
    for height in 1, 9, 16, 150:
        image = np.random.default_rng(0).integers(256, size=(height, width, 3), dtype=np.uint8)
        for extractor in PaperFeatures(), PaperFeatures(bins=4), RichFeatures():
            extractor(image), extractor(image[..., 0])
"""
    checked = {"NUMBA_BOUNDSCHECK": "1", "NUMBA_OPT": "0", "NUMBA_CACHE_DIR": str(tmp_path)}
    subprocess.run([sys.executable, "-c", script], env=os.environ | checked, check=True)


@pytest.mark.parametrize("settings", [{"bins": 2}, {"sigma": 0}, {"bin_sigma": float("nan")}])
def test_impossible_settings_are_refused(settings):
    with pytest.raises(StructuresError, match="4 to 360 bins"):
        PaperFeatures(**settings)
