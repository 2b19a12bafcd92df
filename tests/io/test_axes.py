import pytest

from dask_structures.errors import StructuresError
from dask_structures.io.axes import image_axes


def axes_of(dims, shape):
    return image_axes(dims.split() or [None] * len(shape), shape)


@pytest.mark.parametrize(
    ("dims", "shape", "leading", "image"),
    [
        ("", (50, 60), [], [0, 1]),
        ("", (50, 60, 3), [], [0, 1, 2]),
        ("", (9, 50, 60), [0], [1, 2]),
        ("", (9, 28, 28), [0], [1, 2]),
        ("", (3, 50, 60, 4), [0], [1, 2, 3]),
        ("", (9, 3, 50, 60), [0], [2, 3, 1]),
        ("", (9, 50, 60, 8), [0], [1, 2, 3]),
        ("band y x", (8, 50, 60), [], [1, 2, 0]),
        ("time Y X", (3, 50, 2), [0], [1, 2]),
        ("longitude latitude time", (50, 60, 3), [2], [1, 0]),
        ("file y x", (9, 50, 60), [0], [1, 2]),
        ("image a b", (3, 50, 60), [0], [1, 2]),
        ("image a b d", (3, 50, 60, 3), [0], [1, 2, 3]),
    ],
)
def test_names_decide_and_then_sizes(dims, shape, leading, image):
    assert axes_of(dims, shape) == (leading, image)


@pytest.mark.parametrize(
    ("dims", "shape"),
    [
        ("", (3, 50, 60)),
        ("", (50, 60, 8)),
        ("", (9, 8, 50, 60)),
        ("", (9, 2, 50, 60)),
        ("wavelength y x", (3, 50, 60)),
        ("y x wavelength", (50, 60, 8)),
        ("", (50,)),
    ],
)
def test_doubt_is_an_error(dims, shape):
    with pytest.raises(StructuresError, match=r"cannot tell|needs a y"):
        axes_of(dims, shape)
