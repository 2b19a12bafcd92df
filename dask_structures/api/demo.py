"""The whole job in small, with no download."""

from collections.abc import Callable
from importlib.resources import files
from io import BytesIO

import numpy as np
from PIL import Image

from dask_structures.api.corpus import open_images
from dask_structures.api.evaluation import evaluate
from dask_structures.api.labels import label
from dask_structures.classifier import StructureClassifier
from dask_structures.errors import StructuresError
from dask_structures.io.files import is_vacant, read_if_there, write_whole
from dask_structures.io.location import Location
from dask_structures.io.opening import Place
from dask_structures.jobs.export import export
from dask_structures.model.scenes.town import render_town

_MARK = b"Made by `dask-structures demo`, which may overwrite anything in this folder.\n"


def render_corpus(folder: Place, count: int, first_seed: int = 0) -> None:
    """Write `images/` of rendered towns, and `masks/` of 0 natural and 1 man-made."""

    def save(pixels: np.ndarray, name: str, format: str) -> None:
        Image.fromarray(pixels).save(content := BytesIO(), format, quality=90)
        write_whole(Location.of(folder) / name, content.getvalue())

    for seed in range(first_seed, first_seed + count):
        image, mask = render_town(seed)
        save(image, f"images/town-{seed:03d}.jpg", "JPEG")
        save(mask, f"masks/town-{seed:03d}.png", "PNG")


def run_demo(folder: Place, say: Callable[[str], None] = print) -> None:
    root = Location.of(folder)
    if not is_vacant(root) and read_if_there(root / "README.txt") != _MARK:
        raise StructuresError(f"{root} exists and is not a demo's folder: choose another")
    write_whole(root / "README.txt", _MARK)

    say("Rendering 40 towns to train on, and 12 to test on")
    render_corpus(root / "train", 40)
    render_corpus(root / "test", 12, first_seed=40)
    say("Training")
    corpus = open_images(root / "train/images", root / "train/masks", classes="natural,man-made")
    model = StructureClassifier().fit(corpus)
    model.save(root / "model", overwrite=True)
    say("Labelling and scoring the test towns\n")
    towns = label(root / "test/images", root / "towns.zarr", model, relabel=True, moved=True)
    say(f"{evaluate(towns, root / 'test/masks')}\n")
    export(towns.snapshot, root / "overlays/towns", "overlay", overwrite=True)

    say("Labelling scikit-learn's two photos with the shipped models")
    photos = str(files("sklearn.datasets") / "images")
    for name in "manmade", "local":
        labels = label(photos, root / f"photos-{name}.zarr", name, relabel=True, moved=True)
        export(labels.snapshot, root / f"overlays/photos-{name}", "overlay", overwrite=True)
    say(f"Look at the overlays in {root / 'overlays'}")
