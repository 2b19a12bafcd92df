from hashlib import sha256

import numpy as np
import tifffile
from PIL import Image

from dask_structures.io.images import Selection
from dask_structures.io.job_file import Labelled
from dask_structures.io.location import Location
from dask_structures.io.results import Snapshot
from dask_structures.jobs.contents import Examples, contents_of, plan_digests
from dask_structures.jobs.fill import RunOptions


def test_a_digest_covers_every_pixel_in_any_format(tmp_path):
    pixels = np.random.default_rng(0).integers(0, 255, (48, 2100), np.uint8)
    edited, mask = pixels.copy(), np.zeros_like(pixels)
    edited[-1, -1] += 1
    for folder in "images", "masks":
        (tmp_path / folder).mkdir()
    Image.fromarray(pixels).save(tmp_path / "images/photo.png")
    tifffile.imwrite(tmp_path / "images/raster.tif", pixels, tile=(16, 256))
    tifffile.imwrite(tmp_path / "images/edited.tif", edited, tile=(16, 256))
    for name in "photo", "raster", "edited":
        mask[-1, -1] = name == "edited"
        Image.fromarray(mask).save(tmp_path / f"masks/{name}.png")

    root = Location.of(tmp_path)
    examples = Examples.of(Labelled(root / "images", root / "masks"), Selection(), None)
    plan = plan_digests(examples, root / "digests.zarr", RunOptions())
    plan.run("digest")
    other, photo, raster = contents_of(Snapshot.open(plan.store.place, plan.store.kind)).values()
    assert photo == raster
    assert other.pixels != photo.pixels and other.labels != photo.labels
    # Registries of format 1 pin their holdouts by this very definition.
    stream = b"(48, 2100)" + pixels[:, :2048].tobytes() + pixels[:, 2048:].tobytes()
    assert photo.pixels == sha256(stream).hexdigest()[:24]
    assert not len(plan_digests(examples, plan.store.place, RunOptions()).todo)
