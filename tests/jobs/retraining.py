"""A folder with a job file, and the things that people do to it between runs."""

import shutil
from pathlib import Path

import numpy as np
from PIL import Image

import dask_structures as dst

JOB = """\
registry = "registry"

[data]
images = "images"
masks = "masks"
classes = ["natural", "man-made"]

[train]
preset = "manmade-paper"
"""


class Project:
    """Starts with the first `count` of the rendered towns in `pool`."""

    def __init__(self, folder, pool, count):
        self.folder, self.pool, self.job = Path(folder), pool, Path(folder) / "job.toml"
        self.add(*range(count))
        self.configure("")

    def add(self, *numbers, to="."):
        for kind, suffix in ("images", "jpg"), ("masks", "png"):
            (self.folder / to / kind).mkdir(parents=True, exist_ok=True)
            for number in numbers:
                shutil.copy2(
                    self.pool / kind / f"town-{number:03d}.{suffix}", self.folder / to / kind
                )

    def configure(self, more):
        """Append to the job, whose last table is [train]."""
        self.job.write_text(JOB + more)

    def mask(self, name):
        return (self.folder / "masks" / name).with_suffix(".png")

    def invert_masks(self, names):
        for name in names:
            with Image.open(self.mask(name)) as mask:
                inverted = 1 - np.asarray(mask)
            Image.fromarray(inverted).save(self.mask(name))

    def shuffle_masks(self, names):
        contents = [self.mask(name).read_bytes() for name in names]
        for name, content in zip(names, contents[1:] + contents[:1], strict=True):
            self.mask(name).write_bytes(content)

    def retrain(self):
        return dst.retrain(self.job)

    @property
    def registry(self):
        return dst.open_registry(self.folder / "registry")

    @property
    def history(self):
        return self.registry.history()

    def side(self, side):
        return list(self.registry.read_data(self.history.data)[side])
