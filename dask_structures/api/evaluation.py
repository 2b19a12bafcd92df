"""`evaluate`, and its figures for people and for programs."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from dask_structures.api.labels import LabelStore, as_labels
from dask_structures.errors import StructuresError
from dask_structures.io.opening import Place, as_place
from dask_structures.jobs.evaluate import Scores, score_store
from dask_structures.jobs.progress import log
from dask_structures.model.encoding import EncodingOptions
from dask_structures.model.metrics import PAPER_DETECTION, Curve, ratio
from dask_structures.model.threshold import class_of_interest

if TYPE_CHECKING:
    import pandas as pd

_CURVE_POINTS = 256


@dataclass(frozen=True, repr=False)
class Evaluation:
    """`print` it, or take `to_dict()`. A figure that the data leave undefined is NaN."""

    scores: Scores
    classes: tuple[str, ...]
    model: str
    detection: float = PAPER_DETECTION

    @property
    def confusion(self) -> np.ndarray:
        """Sites by true class (rows) and label (columns)."""
        return self.scores.tally.confusion

    @property
    def accuracy(self) -> float:
        return self.scores.tally.accuracy

    @property
    def mean_recall(self) -> float:
        return float(np.nanmean(self.scores.tally.recall))

    @property
    def mean_iou(self) -> float:
        return float(np.nanmean(self.scores.tally.iou))

    @property
    def calibration_error(self) -> float:
        return self.scores.tally.calibration_error

    def curve(self, class_name: str | int | None = None) -> Curve | None:
        """The ROC and precision-recall points of a class: of two, the second."""
        return self.scores.tally.curve(class_of_interest(self.classes, class_name))

    def of_class(self, class_name: str | int | None = None) -> dict[str, float]:
        """A class's figures. False positives are per image; forgiving ones touch no true site."""
        c = class_of_interest(self.classes, class_name)
        tally, images = self.scores.tally, len(self.scores.names)
        figures = {
            "sites": int(self.confusion[c].sum()),
            "recall": tally.recall[c],
            "precision": tally.precision[c],
            "iou": tally.iou[c],
            "strict_false_positives": (self.confusion[:, c].sum() - self.confusion[c, c]) / images,
            "forgiving_false_positives": tally.unforgiven[c] / images,
        }
        names = ["average_precision", "roc_auc", "threshold_at_detection"]
        names += ["strict_false_positives_at_detection", "forgiving_false_positives_at_detection"]
        values = [math.nan] * len(names)
        if curve := tally.curve(c):
            at = curve.first_reaching(self.detection)
            values = [curve.average_precision, curve.roc_auc, curve.threshold[at]]
            values += [curve.false_positives[at] / images, curve.unforgiven[at] / images]
        return figures | dict(zip(names, values, strict=True))

    @property
    def per_class(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame([self.of_class(name) for name in self.classes], list(self.classes))

    @property
    def per_image(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(self._image_columns()).set_index("name")

    def to_dict(self) -> dict[str, Any]:
        """Everything as JSON values, with None for NaN."""
        scores, columns = self.scores, _plain(self._image_columns())
        figures = {
            "model": self.model,
            "classes": self.classes,
            "images": {
                "scored": len(scores.names),
                "failed": scores.failed,
                "without_mask": scores.without_mask,
                "vanished": scores.vanished,
            },
            "accuracy": self.accuracy,
            "mean_recall": self.mean_recall,
            "mean_iou": self.mean_iou,
            "calibration_error": self.calibration_error,
            "confusion": self.confusion,
            "detection": self.detection,
            "per_class": {name: self.of_class(name) for name in self.classes},
            "curves": {name: _points(self.curve(name)) for name in self.classes},
        }
        rows = zip(*columns.values(), strict=True)
        return _plain(figures) | {
            "per_image": [dict(zip(columns, row, strict=True)) for row in rows]
        }

    def __repr__(self) -> str:
        scores, figures = self.scores, {name: self.of_class(name) for name in self.classes}
        counts = f"{len(scores.names):,} images scored, {scores.failed:,} failed, "
        counts += f"{scores.without_mask:,} without a mask"
        overall = {
            "accuracy": self.accuracy,
            "mean recall": self.mean_recall,
            "mean IoU": self.mean_iou,
            "calibration error": self.calibration_error,
        }

        def per_class(title: str, columns: dict[str, str], digits: int) -> str:
            rows = [
                [name, *(_text(figures[name][key], digits) for key in columns.values())]
                for name in figures
            ]
            return _table([title, *columns], rows)

        ranks = {"sites": "sites", "recall": "recall", "precision": "precision", "IoU": "iou"}
        false = {"forgiving": "forgiving_false_positives", "strict": "strict_false_positives"}
        if scores.tally.histograms.any():
            ranks |= {"AP": "average_precision", "ROC AUC": "roc_auc"}
            at = f" at {self.detection:.2%} detection"
            false |= {kind + at: f"{key}_at_detection" for kind, key in false.items()}
        confusion = [
            [name, *map(_text, row)]
            for name, row in zip(self.classes, self.confusion.tolist(), strict=True)
        ]
        return "\n\n".join(
            [
                counts + f", {scores.vanished:,} vanished" * bool(scores.vanished),
                ", ".join(
                    f"{name} {value:.3f}"
                    for name, value in overall.items()
                    if not math.isnan(value)
                ),
                per_class("class", ranks, 3),
                per_class("false positives per image", false, 2),
                _table(["truth \\ label", *self.classes], confusion),
            ]
        )

    def _repr_html_(self) -> str:
        from dask_structures.report.displays import evaluation_html

        return evaluation_html(self)

    def _image_columns(self) -> dict[str, Any]:
        true, said, hits, unforgiven = self.scores.per_image.transpose(1, 2, 0)
        columns = {"name": self.scores.names, "sites": true.sum(axis=0)}
        columns["accuracy"] = ratio(hits.sum(axis=0), true.sum(axis=0))
        per_class = {
            "recall": ratio(hits, true),
            "precision": ratio(hits, said),
            "iou": ratio(hits, true + said - hits),
            "strict_false_positives": said - hits,
            "forgiving_false_positives": unforgiven,
        }
        for c, name in enumerate(self.classes):
            columns |= {f"{figure}_{name}": values[c] for figure, values in per_class.items()}
        return columns


def _points(curve: Curve | None) -> dict[str, np.ndarray] | None:
    if curve is None:
        return None
    # Evenly along the ROC curve, whichever way it runs.
    along = curve.recall + np.nan_to_num(curve.false_positive_rate)
    kept = np.unique(np.searchsorted(along, np.linspace(0, along[-1], _CURVE_POINTS)))
    names = "threshold", "recall", "precision", "false_positive_rate"
    return {name: getattr(curve, name)[kept] for name in names}


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        value = np.where(np.isnan(value), None, value).tolist()  # type: ignore[call-overload]
    elif isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    elif isinstance(value, tuple):
        return list(value)
    return None if isinstance(value, float) and math.isnan(value) else value


def _text(value: float, digits: int = 0) -> str:
    if isinstance(value, int):
        return f"{value:,}"
    return "-" if math.isnan(value) else f"{value:.{digits}f}"


def _table(header: list[str], rows: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    return "\n".join(
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])])
        for row in [header, *rows]
    )


def evaluate(
    labels: LabelStore | Place,
    masks: Any,
    *,
    threshold: float | None = None,
    class_name: str | int | None = None,
    detection: float = PAPER_DETECTION,
    unfinished: bool = False,
    storage_options: dict[str, Any] | None = None,
    encoding: EncodingOptions | None = None,
    **meaning: Any,
) -> Evaluation:
    """Score labels against mask files, an ingested corpus's masks, or a stack of masks.

    The masks mean what the model's training masks did, unless `classes`, `ignore` and the other
    options of `open_images` say otherwise. `storage_options` are the masks'; pass a store that
    needs its own through `open_labels`.
    """
    if not 0 < detection <= 1:
        raise StructuresError(f"a detection rate is a share from 0 to 1, not {detection}")
    labels = as_labels(labels, storage_options)
    snapshot = labels.snapshot
    for note in snapshot.notes(unfinished):
        log.warning(note)
    scores = score_store(
        snapshot,
        as_place(masks, storage_options),
        encoding or EncodingOptions.parse(**meaning),
        snapshot.threshold(threshold, class_name) or labels.threshold,
    )
    return Evaluation(scores, snapshot.classes, snapshot.recipe["model"], detection)
