"""Kumar and Hebert's comparison on their test photos, with our presets and the usual rivals.

    python -m benchmarks.compare_manmade DATA/corel --figure comparison.png

Times are of one core, from a decoded photo. manmade-deep takes part where its extra is installed.
"""

import argparse
import tempfile
import time
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure
from threadpoolctl import threadpool_limits

import dask_structures as dst
from benchmarks.manmade_rivals import RIVALS, Rivals, Scorer, read_split
from dask_structures.model.metrics import PAPER_DETECTION, Curve, Tally

RESAMPLES = 500
LEVELS = "2x2 to block", "4x4 to 2x2", "8x8 to 4x4", "root to 8x8"


class Result(NamedTuple):
    histograms: np.ndarray
    """Each photo's `Tally.histograms`."""
    milliseconds: float

    def curve(self, photos: np.ndarray | None = None) -> Curve:
        """Of the photos, each counted as often as `photos` says."""
        counts = np.ones(len(self.histograms), int) if photos is None else photos
        tally = Tally.empty(2)
        tally.histograms += np.tensordot(counts, self.histograms, 1).astype(int)
        return tally.curve(1)

    def figures(self, photos: np.ndarray | None = None) -> np.ndarray:
        """Forgiving and strict false positives per photo at the paper's detection, and AP."""
        curve, count = self.curve(photos), len(self.histograms)
        at = curve.first_reaching(PAPER_DETECTION)
        false = curve.unforgiven[at] / count, curve.false_positives[at] / count
        return np.array([*false, curve.average_precision])


def measure(score: Scorer, photos: list[np.ndarray], masks: list[np.ndarray]) -> Result:
    histograms, seconds = [], []
    for photo, mask in zip(photos, masks, strict=True):
        start = time.perf_counter()
        made = score(photo)
        seconds.append(time.perf_counter() - start)
        tally, truth = Tally.empty(2), np.pad(mask, 1, constant_values=dst.UNLABELLED)
        tally.add(truth, (made > 0.5).astype(np.uint8), np.array([1 - made, made], np.float32))
        histograms.append(tally.histograms)
    return Result(np.array(histograms, np.float32), 1000 * float(np.median(seconds)))


def describe(name: str, result: Result) -> str:
    count = len(result.histograms)
    resamples = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), RESAMPLES)
    again = [result.figures(photos) for photos in resamples.astype(np.float32)]
    low, high = np.quantile(again, [0.025, 0.975], axis=0)
    cells = [
        f"{value:.{digits}f} ({least:.{digits}f} to {most:.{digits}f})"
        for value, least, most, digits in zip(result.figures(), low, high, (2, 1, 3), strict=True)
    ]
    curve = result.curve()
    at = curve.first_reaching(PAPER_DETECTION)
    false, hits = curve.false_positives, curve.true_positives
    confusion = np.array([[false[-1] - false[at], false[at]], [hits[-1] - hits[at], hits[at]]])
    return f"| {name} | {' | '.join(cells)} | {result.milliseconds:.2f} | {confusion.tolist()} |"


def draw(results: dict[str, Result], transitions: np.ndarray, file: Path) -> None:
    figure = Figure((9, 7), layout="constrained")
    axes = figure.subplot_mosaic([["roc"] * len(LEVELS), list(LEVELS)], height_ratios=[3, 1])
    for name, result in results.items():
        curve = result.curve()
        axes["roc"].plot(curve.false_positive_rate, curve.recall, label=name)
    axes["roc"].axhline(PAPER_DETECTION, color="grey", linestyle=":")
    axes["roc"].set(xlim=(0, 0.2), ylim=(0, 1), xlabel="false positive rate", ylabel="detection")
    axes["roc"].legend()
    for level, matrix in zip(LEVELS, transitions, strict=True):
        axes[level].imshow(matrix, cmap="Blues", vmin=0, vmax=2)
        axes[level].set(title=level, xticks=[0, 1], yticks=[0, 1], xlabel="child", ylabel="parent")
        for (parent, child), chance in np.ndenumerate(matrix):
            axes[level].text(child, parent, f"{chance:.3f}", ha="center", va="center")
    figure.savefig(file)


def main() -> None:
    usable = [name for name in RIVALS if name != "manmade-deep" or find_spec("transformers")]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corel", type=Path)
    parser.add_argument("--only", nargs="+", choices=RIVALS, default=usable)
    parser.add_argument("--figure", type=Path, default=Path("comparison.png"))
    parser.add_argument("--work", type=Path, help="keep the fitted manmade-deep here, and resume")
    arguments = parser.parse_args()

    photos, masks = read_split(arguments.corel / "test")
    print(f"At {PAPER_DETECTION:.2%} detection, with 95% intervals from resampling the photos.")
    print("A confusion matrix has the truth in rows, natural first.\n")
    print("| method | false positives per photo | strict | AP | ms per photo | confusion |")
    print("|---" * 6 + "|")
    results = {}
    with tempfile.TemporaryDirectory() as scratch:
        rivals = Rivals(arguments.corel / "train", arguments.work or Path(scratch))
        for name in arguments.only:
            score = RIVALS[name](rivals)
            score(photos[0])  # loads whatever has thread pools
            with threadpool_limits(1):
                results[name] = measure(score, photos, masks)
            print(describe(name, results[name]), flush=True)

    tree = dst.load_model("manmade-paper").model_.tree
    print(f"\nThe learned tree: root {tree.root.round(3).tolist()}, and parents in rows")
    for level, matrix in zip(LEVELS, tree.transitions, strict=True):
        print(f"{level:>14}  {matrix.round(3).tolist()}")
    draw(results, tree.transitions, arguments.figure)
    print(f"\nROC curves and transitions: {arguments.figure}")


if __name__ == "__main__":
    main()
