import os
import sys
import threading
from dataclasses import dataclass, replace

import numpy as np
import xarray as xr
from PIL import Image

import dask_structures as dst

COMMAND = [sys.executable, "-m", "dask_structures"]
CRASH, HANG = 1, 2
release_hung = threading.Event()


def assert_same_labels(found, expected):
    assert list(found) == list(expected)
    for name in expected:
        xr.testing.assert_identical(found[name].load(), expected[name].load())


def read(file):
    with Image.open(file) as image:
        return np.asarray(image)


def write_trap(file, trap):
    Image.fromarray(np.full((32, 32), trap, np.uint8)).save(file)


@dst.register_stage("trapped")
@dataclass(frozen=True)
class Trapped:
    """An extractor that dies or hangs on the images of `write_trap`, as a decoder might."""

    inner: object
    site: int = 16
    reach: int = 64

    def __call__(self, image):
        if (image == CRASH).all():
            os._exit(1)
        if (image == HANG).all():
            release_hung.wait(60)
        return self.inner(image)


def trapped(classifier):
    return replace(classifier.model_, features=Trapped(classifier.model_.features))
