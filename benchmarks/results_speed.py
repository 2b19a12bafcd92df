"""One core's speed at `evaluate` and `export`, beside merely reading or writing the same files.

    python -m benchmarks.results_speed ../shared/data/corel /tmp/results --images 20000

The set's test images and masks are linked many times over and labelled once, in the scratch folder.
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from itertools import cycle, islice
from pathlib import Path

import numpy as np
from PIL import Image

import dask_structures as dst
from dask_structures.jobs.runner import using_threads

FLOORS = {
    "evaluate": "Pillow decoding the masks",
    "png": "Pillow saving masks that are in memory",
    "overlay": "Pillow decoding and saving the photos",
}


def prepare(data: Path, scratch: Path, count: int) -> None:
    for kind in ("images", "masks"):
        (scratch / kind).mkdir(parents=True)
        files = sorted((data / "test" / kind).resolve().iterdir())
        for number, file in enumerate(islice(cycle(files), count)):
            (scratch / kind / f"{number:07}{file.suffix}").symlink_to(file)
    dst.label(scratch / "images", scratch / "labels.zarr", model="manmade-paper")


def contenders(task: str, scratch: Path, out: Path, classes: str | None) -> list[Callable]:
    store, images = scratch / "labels.zarr", sorted((scratch / "images").iterdir())
    if task == "evaluate":
        masks = sorted((scratch / "masks").iterdir())
        return [
            lambda: dst.evaluate(store, scratch / "masks", classes=classes),
            lambda: [np.asarray(Image.open(mask)).shape for mask in masks],
        ]
    labels = dst.open_labels(store)
    masks = [labels[image.name].label.values.repeat(16, 0).repeat(16, 1) for image in images[:20]]

    def floor() -> None:
        for image, mask in zip(images, cycle(masks)):
            if task == "png":
                Image.fromarray(mask).save(out / f"{image.stem}.png", compress_level=1)
            else:
                Image.open(image).save(out / image.name, quality=92, subsampling=0)

    return [lambda: dst.export(store, out / "ours", task), floor]


def seconds(function: Callable) -> float:
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("--images", type=int, default=20_000)
    parser.add_argument("--classes", help="as for evaluate, such as natural=0-4+6+7,man-made=5")
    parser.add_argument("--only", nargs="*", choices=list(FLOORS), default=list(FLOORS))
    args = parser.parse_args()
    scratch, small = (args.scratch / f"{args.data.name}-{count}" for count in (args.images, 20))
    with using_threads(1):
        for folder, count in {scratch: args.images, small: 20}.items():
            if not folder.exists():
                prepare(args.data, folder, count)
        for task in args.only:
            for folder in (small, scratch):  # the first round loads libraries and kernels
                with tempfile.TemporaryDirectory(dir=scratch) as out:
                    ours, floor = map(seconds, contenders(task, folder, Path(out), args.classes))
            print(
                f"{task}: {ours / args.images * 1e6:.0f} µs an image, "
                f"{ours / floor:.2f} times {FLOORS[task]}"
            )


if __name__ == "__main__":
    main()
