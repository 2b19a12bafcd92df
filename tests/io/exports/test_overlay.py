import numpy as np

from dask_structures.io.exports.overlay import class_colours, draw_overlay
from dask_structures.model.grid import Grid


def test_every_class_has_a_colour_of_its_own():
    colours = class_colours(255)
    assert len(np.unique(colours, axis=0)) == 255
    np.testing.assert_array_equal(class_colours(3), colours[:3])


def test_a_part_filled_block_is_outlined_where_it_lies_and_the_rest_is_untouched():
    pixels = np.full((16, 40), 100, np.uint8)
    label = np.array([[255, 0, 1]], np.uint8)
    drawn = draw_overlay(pixels, label, 2, Grid((32, 80), (16, 40), 16))
    assert (drawn[:, :32] == 100).all() and (pixels == 100).all()
    assert (drawn[:, 32] == class_colours(2)[1]).all()
    assert (drawn[:, 33:] == drawn[0, 39]).all() and drawn[0, 39, 0] > 100
