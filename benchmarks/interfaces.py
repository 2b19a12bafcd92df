"""Every door, on inputs that nothing was tuned to, beside the floor of decoding the same files.

python -m benchmarks.interfaces ../shared/data [--only start-up label others]
"""

import argparse
import os
import shutil
import subprocess
import tempfile
from itertools import count
from pathlib import Path

import numpy as np
from PIL import Image

import dask_structures as dst
import dask_structures.accessor
from benchmarks.measure import COMMAND, CORES, decode_seconds, link_files, run, seconds, verdict

_serial = count()


def fresh(scratch: Path) -> Path:
    return scratch / f"out-{next(_serial)}"


def start_up(data: Path, scratch: Path) -> None:
    photo = next((data / "stanford/test/images").iterdir())
    verdict("--help", seconds(lambda: run("--help"), 5), most=0.3, unit="s")
    for model in "manmade", "manmade-paper", "local":
        environment = os.environ | {"NUMBA_CACHE_DIR": str(fresh(scratch))}

        def label(model: str = model, environment: dict = environment) -> None:
            command = [*COMMAND, "label", photo, fresh(scratch), "--model", model]
            subprocess.run(command, env=environment, check=True, capture_output=True)

        verdict(f"one photo with {model}, compiling first", seconds(label), most=30, unit="s")
        verdict(f"one photo with {model}", seconds(label, 3), most=3, unit="s")


def variants(data: Path, scratch: Path) -> dict[str, list[Path]]:
    """Links to copies of the Stanford test photos at other sizes and in other formats."""
    photos = [Image.open(file) for file in sorted((data / "stanford/test/images").iterdir())]
    rng = np.random.default_rng(0)

    def large(index: int) -> Image.Image:
        """Tiled from many photos, so that it has a photo's detail and file size."""
        tiles = [
            np.asarray(photos[(index + at) % len(photos)].resize((400, 300))) for at in range(100)
        ]
        return Image.fromarray(
            np.vstack([np.hstack(tiles[at : at + 10]) for at in range(0, 100, 10)])
        )

    kinds = {
        "thumbnails, 96x64 JPEG": ([photo.resize((96, 64)) for photo in photos], ".jpg", 40_000),
        "12-megapixel JPEG": ([large(index) for index in range(4)], ".jpg", 160),
        "320x240 PNG": (photos, ".png", 4000),
        "mixed sizes, 100 to 1,200 pixels": (
            [photo.resize(tuple(rng.integers(100, 1200, 2))) for photo in photos],
            ".jpg",
            4000,
        ),
    }
    links = {}
    for name, (images, suffix, total) in kinds.items():
        (folder := fresh(scratch)).mkdir()
        for index, image in enumerate(images):
            image.save(folder / f"{index}{suffix}", quality=90)
        links[name] = link_files(sorted(folder.iterdir()), fresh(scratch), total)
    return links


def label(data: Path, scratch: Path) -> None:
    model = dst.load_model("manmade")
    for name, links in variants(data, scratch).items():
        folder, floor = links[0].parents[1], decode_seconds(links)
        print(f"{len(links):,} x {name}: Pillow decodes them in {floor:.1f} s")
        dst.label(links[0], fresh(scratch), model)
        for how in "--threads", "--processes":
            verdict(
                f"  the command, {how}", run("label", folder, fresh(scratch), how).seconds / floor
            )
        verdict(
            "  dst.label", seconds(lambda f=folder: dst.label(f, fresh(scratch), model)) / floor
        )
        some = links[: max(len(links) // 100, 4)]
        decode = seconds(lambda some=some: [np.asarray(Image.open(file)) for file in some], 2)
        arrays = [np.asarray(Image.open(file)) for file in some]
        verdict(
            "  predict, on decoded pixels",
            seconds(lambda a=arrays: list(map(model.predict, a)), 2) / decode,
        )


def others(data: Path, scratch: Path) -> None:
    train, folder = data / "stanford/train", fresh(scratch)
    links = link_files(sorted((train / "images").iterdir()), folder / "images", 10_000)
    link_files(sorted((train / "masks").iterdir()), folder / "masks", len(links))
    images, masks, floor = folder / "images", ("--masks", folder / "masks"), decode_seconds(links)
    print(f"{len(links):,} Stanford photos, 8 classes: Pillow decodes them in {floor:.1f} s")

    def timed(what: str, *arguments: object, codes: tuple[int, ...] = (0,)) -> None:
        took = run(*arguments, codes=codes).seconds
        verdict(f"  {what}: {took:.1f} s", took / floor)

    for preset in "manmade-paper", "manmade":
        run(
            "train",
            data / "corel/train/images",
            fresh(scratch),
            "--masks",
            data / "corel/train/masks",
            "--preset",
            preset,
        )
        timed(
            f"train {preset}", "train", images, model := fresh(scratch), *masks, "--preset", preset
        )
    timed("label", "label", images, labels := fresh(scratch), "--model", model)
    timed("evaluate", "evaluate", labels, *masks)
    timed("report, with masks", "report", labels, f"{fresh(scratch)}.html", *masks)
    for format in "parquet", "png", "overlay", "coco":
        timed(f"export {format}", "export", labels, fresh(scratch), "--format", format)
    timed("ingest", "ingest", images, corpus := fresh(scratch))
    copy = seconds(lambda: shutil.copytree(corpus, scratch / "copy"))
    verdict(f"  copying the ingested corpus: {copy:.1f} s", copy / floor)
    timed("label the ingested corpus", "label", corpus, fresh(scratch), "--model", model)
    tree = dst.open_images(corpus).to_datatree()
    dst.load_model(model).predict(np.asarray(Image.open(links[0])))
    lazy = seconds(lambda: tree.structures.label(model).compute())
    verdict(f"  the accessor on it: {lazy:.1f} s", lazy / floor)
    opened = dst.open_labels(labels)
    loop = seconds(lambda: sum(1 for _ in opened.values()))
    verdict(f"  a loop over open_labels, on one core: {loop:.1f} s", loop / floor)

    job = scratch / "job.toml"
    job.write_text(
        f"registry = 'registry'\n[data]\nimages = '{train}/images'\nmasks = '{train}/masks'\n"
    )
    plain = run("train", train / "images", fresh(scratch), "--masks", train / "masks").seconds
    print(f"Stanford's own 572 photos: train takes {plain:.1f} s")
    verdict("  a first retrain, against that", run("retrain", job).seconds / plain)
    verdict("  a retrain with nothing new", run("retrain", job, codes=(4,)).seconds / plain)


def main() -> None:
    sections = {"start-up": start_up, "label": label, "others": others}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", nargs="+", choices=sections, default=list(sections))
    given = parser.parse_args()
    print(f"{CORES} cores")
    for name in given.only:
        with tempfile.TemporaryDirectory() as scratch:
            sections[name](given.data.resolve(), Path(scratch))


if __name__ == "__main__":
    main()
