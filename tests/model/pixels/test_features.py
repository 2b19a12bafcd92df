import tracemalloc

import numpy as np
import pytest
from scipy import ndimage
from skimage.feature import structure_tensor, structure_tensor_eigenvalues

from dask_structures.errors import StructuresError
from dask_structures.model.bands import chosen_features, feature_bands
from dask_structures.model.pixels import streams
from dask_structures.model.pixels.dimensionality import IntrinsicDimensionality, RingFeatures
from dask_structures.model.pixels.multiscale import MultiscaleRings
from tests.model.pixels import oracle

SHAPES = [(1, 1), (1, 40), (40, 1), (2, 3), (7, 15), (16, 16), (19, 17), (33, 64), (150, 97)]
ORACLES = {
    IntrinsicDimensionality(): oracle.confidences,
    IntrinsicDimensionality(0.6, 7, 20): lambda grey: oracle.confidences(
        grey, derivative_sigma=0.6, integration_sigma=7, threshold=20
    ),
    RingFeatures(): oracle.ring_features,
    RingFeatures(mean=False): lambda grey: oracle.ring_features(grey, mean=False),
    RingFeatures(variance=False): lambda grey: oracle.ring_features(grey, variance=False),
    RingFeatures(mean=False, variance=False): lambda grey: np.stack(oracle.triangle(grey)),
    MultiscaleRings(): oracle.multiscale_rings,
}
every_extractor = pytest.mark.parametrize("extractor", ORACLES, ids=repr)


def blotches(*shape, seed=0):
    rng = np.random.default_rng(seed)
    smooth = ndimage.gaussian_filter(rng.normal(size=shape), 3, axes=(0, 1))
    return (60 + 120 * (smooth > 0) + rng.normal(0, 8, shape)).astype(np.uint8)


@every_extractor
@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_features_match_the_oracle(extractor, shape):
    image = blotches(*shape, 3)
    features = extractor(image)
    assert features.dtype == np.float32
    # A root near zero magnifies rounding.
    tolerance = 1e-3 if isinstance(extractor, MultiscaleRings) else 2e-5
    np.testing.assert_allclose(features, ORACLES[extractor](oracle.grey(image)), atol=tolerance)


def test_a_high_threshold_gives_the_structure_tensor():
    image = blotches(60, 70).astype(np.float32)
    # Both then take the gradient by central differences; Sobel's also averages across them.
    ramp = np.add.outer(image[:, 0], image[0])
    _, edge, corner = IntrinsicDimensionality(0.1, 2, 1e5)(ramp) * 1e10 * 8**2
    larger, smaller = structure_tensor_eigenvalues(structure_tensor(ramp, 2, mode="nearest"))
    np.testing.assert_allclose(edge, larger - smaller, atol=0.01 * larger.max())
    np.testing.assert_allclose(corner, 2 * smaller, atol=0.01 * larger.max())


@pytest.mark.parametrize("scale", [1e-30, 1, 1e3, 1e35])
def test_confidences_are_never_negative_and_sum_to_one(scale):
    stripes = np.tile(np.arange(50) // 5 % 2, (40, 1))
    for image in blotches(40, 50), stripes, np.ones((5, 5)):
        confidences = IntrinsicDimensionality()(image.astype(np.float32) * scale)
        assert confidences.min() >= 0
        np.testing.assert_allclose(confidences.sum(axis=0), 1, atol=1e-6)


@every_extractor
def test_grey_equals_its_colour_and_float_copies(extractor):
    image = blotches(40, 53)
    for copy in np.dstack([image] * 3), image.astype(np.float32):
        np.testing.assert_array_equal(extractor(copy), extractor(image))


@every_extractor
@pytest.mark.parametrize("band", [1, 2, 3, 7, 16, 41])
@pytest.mark.parametrize("width", [9, 75])
def test_any_banding_gives_the_same_bits(extractor, band, width, monkeypatch):
    image = blotches(333, width)
    monkeypatch.setattr(streams, "BAND_PIXELS", image.size)
    whole = extractor(image)
    monkeypatch.setattr(streams, "BAND_PIXELS", band * width)
    np.testing.assert_array_equal(extractor(image), whole)
    bands = [features.copy() for _, features in feature_bands(extractor, image)]
    np.testing.assert_array_equal(np.hstack(bands).reshape(whole.shape), whole)


@every_extractor
def test_a_tile_with_its_halo_gives_the_same_bits(extractor):
    image, reach = blotches(230, 251), extractor.reach
    whole = extractor(image)
    rng = np.random.default_rng(0)
    for _ in range(30):
        top, left = rng.integers(1, 4, 2) * 16
        bottom, right = rng.integers(180, 230, 2)
        np.testing.assert_array_equal(
            extractor(image[top:bottom, left:right])[:, reach:-reach, reach:-reach],
            whole[:, top + reach : bottom - reach, left + reach : right - reach],
        )


@every_extractor
def test_features_turn_with_the_image(extractor):
    image = blotches(48, 64)
    for turn in np.rot90, np.fliplr:
        turned = np.stack([turn(plane) for plane in extractor(image)])
        np.testing.assert_allclose(extractor(turn(image)), turned, atol=1e-3)


class BoxMean:
    """An extractor that cannot stream."""

    site, reach = 1, 20

    def __call__(self, image):
        return ndimage.correlate(image.astype(np.float32), np.ones((41, 1)))[None]


@pytest.mark.parametrize("extractor", [MultiscaleRings(), BoxMean()])
def test_only_chosen_pixels_are_gathered(extractor):
    image = blotches(600, 90)
    chosen = np.random.default_rng(0).random(image.shape) < 0.01
    chosen[100:400] = False
    gathered = chosen_features(extractor, image, chosen)
    np.testing.assert_array_equal(gathered, extractor(image)[:, chosen])


@pytest.mark.parametrize("extractor", [RingFeatures(), MultiscaleRings()], ids=repr)
def test_working_memory_does_not_grow_with_height(extractor):
    def peak(height):
        image = np.zeros((height, 500), np.uint8)
        streams._idle_buffers.clear()
        tracemalloc.start()
        assert sum(band.shape[1] for _, band in feature_bands(extractor, image)) == image.size
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    peak(1)
    assert peak(4000) < 1.05 * peak(400)


@pytest.mark.parametrize("value", [0, -1, np.nan, np.inf])
@pytest.mark.parametrize("name", ["derivative_sigma", "integration_sigma", "threshold"])
def test_impossible_settings_are_refused(name, value):
    with pytest.raises(StructuresError, match=name):
        IntrinsicDimensionality(**{name: value})


@pytest.mark.parametrize("shape", [(5, 5, 2), (5, 5, 4), (0, 5)])
def test_other_shapes_never_reach_a_kernel(shape):
    with pytest.raises(ValueError, match="grey or RGB"):
        IntrinsicDimensionality()(np.zeros(shape, np.uint8))
