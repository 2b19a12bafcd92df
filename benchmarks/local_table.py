"""Table 1 of Goswami, Kalkan and Krüger for the pixel presets, beside Harris's detector.

python -m benchmarks.local_table ../shared/data/bsds-local
"""

import argparse
import itertools
import tempfile
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image

import dask_structures as dst
from dask_structures.model.pixels.presets import CLASSES

SPLITS = "test", "train"
PRESETS = [f"local-{name}" for name in ("combined", "naive", "central", "mean", "variance")]
PRESETS.append("local")


class Result(NamedTuple):
    confusion: np.ndarray
    junction_share: float
    """Of all pixels, labelled or not."""

    @property
    def recall(self) -> np.ndarray:
        return 100 * self.confusion.diagonal() / self.confusion.sum(axis=1)

    @property
    def precision(self) -> np.ndarray:
        with np.errstate(invalid="ignore"):
            return 100 * self.confusion.diagonal() / self.confusion.sum(axis=0)


def score(model: dst.StructureClassifier, split: Path) -> Result:
    with tempfile.TemporaryDirectory() as folder:
        labels = dst.label(split / "images", Path(folder, "labels.zarr"), model=model)
        table = labels.table
        share = np.average(table["share_junction"], weights=table["height"] * table["width"])
        return Result(dst.evaluate(labels, masks=split / "masks").confusion, 100 * share)


def harris_responses(split: Path, window: int) -> tuple[np.ndarray, np.ndarray]:
    """Every pixel's response and true class."""
    responses, truth = [], []
    for path in sorted((split / "images").iterdir()):
        grey = np.asarray(Image.open(path).convert("L"))
        responses.append(cv2.cornerHarris(grey, window, 3, 0.04).ravel())
        truth.append(np.asarray(Image.open(split / "masks" / f"{path.stem}.png")).ravel())
    return np.concatenate(responses), np.concatenate(truth)


def harris_result(responses: np.ndarray, truth: np.ndarray, edge: float, corner: float) -> Result:
    labels = (responses < -edge).astype(np.uint8) + np.uint8(2) * (responses > corner)
    known = truth != dst.UNLABELLED
    confusion = np.bincount(truth[known] * 4 + labels[known], minlength=16).reshape(4, 4)
    return Result(confusion, 100 * float(np.mean(labels == 2)))


def harris(data: Path) -> list[Result]:
    """With the window and the two thresholds that give the best mean recall in training."""
    trials = []
    for window in 5, 7, 9:
        responses, truth = harris_responses(data / "train", window)
        known = responses[truth != dst.UNLABELLED], truth[truth != dst.UNLABELLED]
        for thresholds in itertools.product(np.logspace(-11, -4, 22), repeat=2):
            trials.append((harris_result(*known, *thresholds).recall.mean(), window, thresholds))
    _, window, thresholds = max(trials)
    return [harris_result(*harris_responses(data / split, window), *thresholds) for split in SPLITS]


def print_table(title: str, columns: dict[str, list[list[float]]], rows: list[str]) -> None:
    def cell(test: float, train: float) -> str:
        return "-" if np.isnan(test) else f"{test:.1f} ({train:.1f})"

    print(f"| {title}, test (training) | {' | '.join(rows)} |")
    print("|---" * (len(rows) + 1) + "|")
    for name, splits in columns.items():
        print(f"| {name} | {' | '.join(map(cell, *splits))} |")
    print()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="holds train/ and test/, with images/ and masks/")
    parser.add_argument(
        "--priors", choices=["learned", "equal"], help="instead of the presets' own"
    )
    arguments = parser.parse_args()
    data = arguments.data

    corpus = dst.open_images(data / "train/images", masks=data / "train/masks")
    models = {
        f"`{name}`": dst.StructureClassifier(name, priors=arguments.priors).fit(corpus)
        for name in PRESETS
    }
    models["shipped `local`"] = dst.load_model("local")
    results = {name: [score(model, data / s) for s in SPLITS] for name, model in models.items()}
    results["Harris"] = harris(data)

    recall = {name: [[*r.recall, r.recall.mean()] for r in pair] for name, pair in results.items()}
    print_table("recall, %", recall, [*CLASSES, "mean"])
    precision = {
        name: [[*r.precision, r.junction_share] for r in pair] for name, pair in results.items()
    }
    print_table("precision, %", precision, [*CLASSES, "all pixels called junction"])


if __name__ == "__main__":
    main()
