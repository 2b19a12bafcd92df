"""One core's speed at `evaluate` and `export`, beside merely reading or writing the same files.

python -m benchmarks.results_speed ../shared/data/corel
"""

import argparse
import tempfile
from collections.abc import Callable
from itertools import cycle, islice
from pathlib import Path

import numpy as np
from PIL import Image

import dask_structures as dst
from benchmarks.measure import link_files, seconds, verdict
from dask_structures.jobs.runner import using_threads

FLOORS = {
    "evaluate": "Pillow decoding the masks",
    "png": "Pillow saving masks that are in memory",
    "overlay": "Pillow decoding and saving the photos",
}


def prepare(data: Path, scratch: Path, count: int) -> None:
    for kind in ("images", "masks"):
        link_files(sorted((data / "test" / kind).iterdir()), scratch / kind, count)
    dst.label(scratch / "images", scratch / "labels.zarr", model="manmade-paper")


def contenders(task: str, scratch: Path, out: Path) -> list[Callable]:
    store, images = scratch / "labels.zarr", sorted(scratch.glob("images/*/*"))
    if task == "evaluate":
        masks = sorted(scratch.glob("masks/*/*"))
        return [
            lambda: dst.evaluate(store, scratch / "masks"),
            lambda: [np.asarray(Image.open(mask)).shape for mask in masks],
        ]
    labels = dst.open_labels(store)
    masks = [one.label.values.repeat(16, 0).repeat(16, 1) for one in islice(labels.values(), 20)]

    def floor() -> None:
        for image, mask in zip(images, cycle(masks)):
            if task == "png":
                Image.fromarray(mask).save(out / f"{image.stem}.png", compress_level=1)
            else:
                Image.open(image).save(out / image.name, quality=92, subsampling=0)

    return [lambda: dst.export(store, out / "ours", task), floor]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corel", type=Path)
    parser.add_argument("--images", type=int, default=5000)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, using_threads(1):
        small, large = Path(scratch, "small"), Path(scratch, "large")
        prepare(given.corel, small, 20)
        prepare(given.corel, large, given.images)
        for task, floor_name in FLOORS.items():
            for folder in small, large:  # the first round loads libraries and kernels
                with tempfile.TemporaryDirectory(dir=scratch) as out:
                    ours, floor = map(seconds, contenders(task, folder, Path(out)))
            verdict(f"{task}: {ours:.1f} s, against {floor_name}", ours / floor)


if __name__ == "__main__":
    main()
