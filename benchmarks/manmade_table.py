"""Print the block presets' accuracy on the public test splits, through train, label and evaluate.

    python -m benchmarks.manmade_table DATA [--rows corel dubai] [--work FOLDER]

With every row, it needs the deep extra.
"""

import argparse
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import dask_structures as dst

STANFORD_BUILDING = {"classes": "other=0-4+6,building=5", "ignore": "7"}
STANFORD_ALL = {"classes": "sky,tree,road,grass,water,building,mountain,object"}
DUBAI_BUILDING = {
    "classes": "other=#8429f6+#6ec1e4+#fedd3a+#e2a929,building=#3c1098",
    "ignore": "#9b9b9b+#000000",
}


class Row(NamedTuple):
    data: str
    preset: str
    meaning: dict[str, str] | None = None
    """What the masks mean. Without it, the shipped model is scored."""
    overhead: bool = False


ROWS = {
    "corel": Row("corel", "manmade"),
    "corel-paper": Row("corel", "manmade-paper"),
    "stanford": Row("stanford", "manmade", STANFORD_BUILDING),
    "stanford-paper": Row("stanford", "manmade-paper", STANFORD_BUILDING),
    "stanford-8": Row("stanford", "manmade", STANFORD_ALL),
    "dubai": Row("dubai", "manmade", DUBAI_BUILDING),
    "dubai-overhead": Row("dubai", "manmade", DUBAI_BUILDING, overhead=True),
    "stanford-deep": Row("stanford", "manmade-deep", STANFORD_BUILDING),
}


def model_for(row: Row, data: Path, work: Path) -> Any:
    """A model that an earlier run left in `work` is reused."""
    if row.meaning is None:
        return dst.load_model(row.preset)
    if not (work / "model").exists():
        corpus = dst.open_images(data / "train/images", data / "train/masks", **row.meaning)
        classifier = dst.StructureClassifier(row.preset, overhead=row.overhead)
        classifier.fit(corpus, cache=work / "features").save(work / "model")
    return dst.load_model(work / "model")


def figures(result: Any) -> str:
    line = f"accuracy {result.accuracy:.4f}  mean IoU {result.mean_iou:.4f}"
    line += f"  calibration error {result.calibration_error:.3f}"
    if len(result.classes) == 2:
        scores = result.of_class()
        line += f"  AP {scores['average_precision']:.3f}"
        line += f"  false positives {scores['forgiving_false_positives_at_detection']:.2f}"
        line += f" ({scores['strict_false_positives_at_detection']:.2f} strict)"
    return line


def report(name: str, root: Path, work: Path) -> None:
    row = ROWS[name]
    data = root / row.data
    model, images = model_for(row, data, work), data / "test/images"
    runs: dict[str, tuple[Any, bool]] = {"": (images, True), "no prior": (images, False)}
    if row.data == "corel":
        shared = {Path(file).stem for file in (data / "in-both-splits.txt").read_text().split()}
        work.mkdir(parents=True, exist_ok=True)
        unshared = [str(file) for file in sorted(images.iterdir()) if file.stem not in shared]
        (work / "unshared.txt").write_text("\n".join(unshared))
        runs[f"{len(unshared)} unshared"] = work / "unshared.txt", True
    for run, (source, prior) in runs.items():
        labels = dst.label(source, work / f"labels {run}.zarr", model, prior=prior, relabel=True)
        print(f"{name:15}{run:14}{figures(dst.evaluate(labels, data / 'test/masks'))}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds corel, stanford and dubai")
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=list(ROWS))
    parser.add_argument("--work", type=Path, help="keep models and labels here, and resume")
    arguments = parser.parse_args()
    print("False positives are per image, at 72.13% detection.")
    with tempfile.TemporaryDirectory() as scratch:
        for name in arguments.rows:
            report(name, arguments.data.resolve(), (arguments.work or Path(scratch)) / name)


if __name__ == "__main__":
    main()
