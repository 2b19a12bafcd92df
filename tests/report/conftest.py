import matplotlib.pyplot as plt
import numpy as np
import pytest

from dask_structures.api.labels import LabelStore
from tests.jobs.graded import grey, labelled, save

plt.switch_backend("agg")


@pytest.fixture(autouse=True)
def closed_figures():
    yield
    plt.close("all")


@pytest.fixture(scope="module")
def stripes(tmp_path_factory):
    """A store of 16 images. `NN.png` is built in NN of its 16 columns of blocks, from the left.

    The right half of `03.png` is close to neither class, and the mask of `05.png` is inverted.
    """
    folder = tmp_path_factory.mktemp("stripes")
    for built in range(16):
        ids = np.tile(np.arange(256) < 16 * built, (128, 1)).astype(np.uint8)
        levels = grey(ids)
        if built == 3:
            levels[:, 128:] = 65
        save(folder / "images", f"{built:02d}.png", levels)
        save(folder / "masks", f"{built:02d}.png", 1 - ids if built == 5 else ids)
    for name in "empty-1.png", "empty-2.png":
        (folder / "images" / name).touch()
    (folder / "images/text.png").write_text("no picture")
    return LabelStore(labelled(folder / "images")), folder
