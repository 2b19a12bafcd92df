"""Scores from mergeable counts."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dask_structures.kernels.tally import SCORE_BINS, bin_logits, tally_labels, tally_scores

PAPER_DETECTION = 0.7213
"""The detection rate at which Kumar and Hebert count false positives."""
_CALIBRATION_BINS = 15


def ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    """`top / bottom`, and NaN for none out of none."""
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.true_divide(top, bottom)


class Curve(NamedTuple):
    """One class against the rest, from the highest threshold down."""

    threshold: np.ndarray
    true_positives: np.ndarray
    false_positives: np.ndarray
    unforgiven: np.ndarray
    """False positives that touch no true site, corners included."""

    @property
    def recall(self) -> np.ndarray:
        return ratio(self.true_positives, self.true_positives[-1])

    @property
    def precision(self) -> np.ndarray:
        return ratio(self.true_positives, self.true_positives + self.false_positives)

    @property
    def false_positive_rate(self) -> np.ndarray:
        return ratio(self.false_positives, self.false_positives[-1])

    @property
    def average_precision(self) -> float:
        return float((np.diff(self.recall, prepend=0) * self.precision).sum())

    @property
    def roc_auc(self) -> float:
        return float(
            np.trapezoid(np.append(0, self.recall), np.append(0, self.false_positive_rate))
        )

    def first_reaching(self, detection: float) -> int:
        """The index of the highest threshold that detects at least this share."""
        return int(np.searchsorted(self.true_positives, detection * self.true_positives[-1]))


@dataclass
class Tally:
    """Counts over some images. `a + b` describes the images of both."""

    counts: np.ndarray
    histograms: np.ndarray
    reliability: np.ndarray

    @classmethod
    def empty(cls, n_classes: int) -> "Tally":
        return cls(
            np.zeros((n_classes + 1, n_classes), np.int64),
            np.zeros((n_classes, 3, SCORE_BINS), np.int64),
            np.zeros((3, _CALIBRATION_BINS)),
        )

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(
            self.counts + other.counts,
            self.histograms + other.histograms,
            self.reliability + other.reliability,
        )

    def add(
        self, bordered_truth: np.ndarray, label: np.ndarray, probability: np.ndarray | None
    ) -> np.ndarray:
        """Count an image or tile, and return its own counts.

        The truth has one more site on every side, UNLABELLED beyond the image's edge.
        `probability` is `(class, y, x)`.
        """
        n_classes = len(self.histograms)
        if bordered_truth.shape != (label.shape[0] + 2, label.shape[1] + 2) or (
            probability is not None and probability.shape != (n_classes, *label.shape)
        ):
            raise ValueError("the truth, labels and probabilities do not cover the same sites")
        counts = tally_labels(bordered_truth, label, n_classes)
        self.counts += counts
        if probability is not None:
            tally_scores(bordered_truth, probability, self.histograms, self.reliability)
        return counts

    @property
    def confusion(self) -> np.ndarray:
        """Rows are the truth, columns the labels."""
        return self.counts[:-1]

    @property
    def unforgiven(self) -> np.ndarray:
        return self.counts[-1]

    @property
    def accuracy(self) -> float:
        return float(ratio(self.confusion.trace(), self.confusion.sum()))

    @property
    def recall(self) -> np.ndarray:
        return ratio(self.confusion.diagonal(), self.confusion.sum(axis=1))

    @property
    def precision(self) -> np.ndarray:
        return ratio(self.confusion.diagonal(), self.confusion.sum(axis=0))

    @property
    def iou(self) -> np.ndarray:
        hits = self.confusion.diagonal()
        return ratio(hits, self.confusion.sum(axis=0) + self.confusion.sum(axis=1) - hits)

    @property
    def calibration_error(self) -> float:
        """The expected gap between the best class's probability and how often it is right."""
        sites, confidence, right = self.reliability
        return float(ratio(np.abs(confidence - right).sum(), sites.sum()))

    def curve(self, class_id: int) -> Curve | None:
        """None without probabilities, or without a true site of the class."""
        histogram = self.histograms[class_id, :, ::-1]
        if not histogram[0].any():
            return None
        used = histogram.any(axis=0)
        threshold = (1 + np.tanh(bin_logits()[::-1] / 2)) / 2
        return Curve(threshold[used], *histogram[:, used].cumsum(axis=1))
