"""Render the collages on which the shipped `local` model is trained.

python -m benchmarks.local_scenes scenes
"""

import argparse
from pathlib import Path

import numpy as np
from PIL import Image

from dask_structures.model.scenes.collage import render_collage
from dask_structures.model.stages import UNLABELLED

# Neighbouring pixels say much the same, so a share of each class will do.
KEPT = np.zeros(256)
KEPT[:4] = 0.02, 0.1, 1, 0.02


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, help="a new folder, for images/ and masks/")
    parser.add_argument("--count", type=int, default=400)
    arguments = parser.parse_args()
    for kind in "images", "masks":
        (arguments.folder / kind).mkdir(parents=True)
    for seed in range(arguments.count):
        image, mask = render_collage(seed)
        mask[np.random.default_rng(seed).random(mask.shape) >= KEPT[mask]] = UNLABELLED
        Image.fromarray(image).save(arguments.folder / f"images/{seed:04}.png")
        Image.fromarray(mask).save(arguments.folder / f"masks/{seed:04}.png")


if __name__ == "__main__":
    main()
