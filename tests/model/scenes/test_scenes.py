import numpy as np
import pytest
from scipy import ndimage

from dask_structures.model.scenes.collage import render_collage
from dask_structures.model.scenes.paint import coverage
from dask_structures.model.scenes.town import render_town


@pytest.mark.parametrize("render", [render_town, render_collage])
def test_a_seed_settles_the_scene(render):
    for first, again, other in zip(render(1), render(1), render(2), strict=True):
        np.testing.assert_array_equal(first, again)
        assert (first != other).any()


@pytest.mark.parametrize("size", [(48, 48), (97, 301), (300, 150)])
def test_a_town_has_both_classes_at_any_size(size):
    for seed in range(4):
        rgb, mask = render_town(seed, size)
        assert (rgb.shape, mask.shape) == ((*size, 3), size)
        assert rgb.dtype == mask.dtype == np.uint8
        assert np.unique(mask).tolist() == [0, 1]


def test_a_collage_is_labelled_as_it_looks():
    images, masks = map(np.array, zip(*map(render_collage, range(8)), strict=True))
    assert np.unique(masks).tolist() == [0, 1, 2, 3, 255]
    spread = ndimage.morphological_gradient(images, (1, 3, 3))
    flat, edge, junction, texture = (np.median(spread[masks == c]) for c in range(4))
    assert 3 * flat < min(edge, junction, texture)


def test_coverage_adds_up_to_the_area_inside_the_picture():
    triangle = np.array([(10.0, 10), (90, 20), (30, 70)])
    assert coverage(triangle, (100, 100))[1].sum() == pytest.approx(2300, rel=0.02)
    assert not coverage(triangle + 200, (100, 100))[1].any()
