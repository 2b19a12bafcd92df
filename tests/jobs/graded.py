"""Label stores whose labels are known: the model tells classes apart by grey level alone."""

from dataclasses import dataclass

import numpy as np
import rasterio
from PIL import Image

from dask_structures.io.images import Selection
from dask_structures.io.location import Location
from dask_structures.io.opening import open_source
from dask_structures.io.results import Snapshot
from dask_structures.jobs.fill import RunOptions
from dask_structures.jobs.label import plan_labelling
from dask_structures.model.encoding import Encoding
from dask_structures.model.intake import Intake
from dask_structures.model.model import Model
from dask_structures.model.stages import register_stage

STEP = 100
"""Class `n` has the grey level `20 + n * STEP`."""


@register_stage("test-corner-level")
@dataclass(frozen=True)
class CornerLevel:
    site: int
    reach: int = 0

    def __call__(self, image):
        return np.atleast_3d(image)[None, :: self.site, :: self.site, 0].astype(np.float32)


@register_stage("test-nearest-level")
@dataclass(frozen=True)
class NearestLevel:
    count: int

    def log_likelihood(self, features):
        levels = 20 + STEP * np.arange(self.count, dtype=np.float32)[:, None]
        return np.ascontiguousarray(-abs(features - levels) / 25)


def labelled(images, classes=("wild", "built"), site=16, intake=None, name="labels", **options):
    model = Model(
        "graded",
        CornerLevel(site),
        NearestLevel(len(classes)),
        np.zeros(len(classes), np.float32),
        None,
        intake or Intake(),
        Encoding.of_ids(classes),
    )
    place = Location.of(images.parent / f"{name}.zarr")
    source = open_source(Location.of(images), Selection())
    plan_labelling(source, place, model, RunOptions(), **options).run("label")
    return Snapshot.open(place)


def random_ids(seed, size, n_classes=2, site=16):
    blocks = np.random.default_rng(seed).integers(0, n_classes, np.add(size, site - 1) // site)
    return blocks.repeat(site, 0).repeat(site, 1)[: size[0], : size[1]].astype(np.uint8)


def grey(ids):
    return (20 + STEP * ids).astype(np.uint8)


def save(folder, name, levels, **options):
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(levels).save(folder / name, **options)
    return folder


def save_raster(folder, name, levels, crs, transform):
    folder.mkdir(exist_ok=True)
    profile = {"crs": crs, "transform": transform, "dtype": levels.dtype, "nodata": 0}
    with rasterio.open(folder / name, "w", "GTiff", *levels.shape[::-1], 1, **profile) as raster:
        raster.write(levels, 1)
    return folder
