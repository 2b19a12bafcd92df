"""Count a labelled image against its truth. A value that is no class id is left out."""

import numpy as np

from dask_structures.kernels.elementary import log
from dask_structures.kernels.jit import inline, kernel

SCORE_BINS = 4096
_HALF_WAY_LOGIT = 4.0


def bin_logits() -> np.ndarray:
    """The lowest log odds in each score bin. Bins are finest near even odds."""
    warped = np.arange(1, SCORE_BINS) * 2 / SCORE_BINS - 1
    return np.append(-np.inf, _HALF_WAY_LOGIT * warped / (1 - np.abs(warped)))


@inline
def _touches(truth: np.ndarray, y: int, x: int, c: int) -> bool:
    found = False
    for down in range(3):
        for across in range(3):
            found |= truth[y + down, x + across] == c
    return found


@kernel
def tally_labels(truth: np.ndarray, label: np.ndarray, n_classes: int) -> np.ndarray:
    """Return the confusion matrix, and a last row of false positives that touch no true site.

    `truth` has a border of one site around `label`.
    """
    counts = np.zeros((n_classes + 1, n_classes), np.int64)
    for y in range(label.shape[0]):
        for x in range(label.shape[1]):
            true, said = truth[y + 1, x + 1], label[y, x]
            if true < n_classes and said < n_classes:
                counts[true, said] += 1
                if true != said and not _touches(truth, y, x, said):
                    counts[n_classes, said] += 1
    return counts


@kernel
def tally_scores(
    truth: np.ndarray, probability: np.ndarray, histograms: np.ndarray, reliability: np.ndarray
) -> None:
    """Add to `(class, kind, bin)` histograms and `(3, bin)` sums for calibration.

    The kinds are true sites, other sites, and other sites that touch no true one. The sums are
    of sites, their highest probability, and those where that class is right.
    """
    n_classes, n_levels = len(probability), reliability.shape[1]
    for y in range(probability.shape[1]):
        for x in range(probability.shape[2]):
            true = truth[y + 1, x + 1]
            if true >= n_classes or np.isnan(probability[0, y, x]):
                continue
            best = 0
            for c in range(n_classes):
                own, rest = np.float64(probability[c, y, x]), 1e-300
                # The others' sum keeps its digits where 1 - own has rounded to nothing.
                for other in range(n_classes):
                    rest += probability[other, y, x] if other != c else 0.0
                logit = log(max(own / rest, 1e-300))
                warped = logit / (abs(logit) + _HALF_WAY_LOGIT)
                at = int((warped + 1) * (SCORE_BINS // 2))
                histograms[c, 0 if c == true else 1, at] += 1
                if not _touches(truth, y, x, c):
                    histograms[c, 2, at] += 1
                best = c if own > probability[best, y, x] else best
            confidence = probability[best, y, x]
            level = max(min(int(confidence * n_levels), n_levels - 1), 0)
            reliability[0, level] += 1
            reliability[1, level] += confidence
            reliability[2, level] += best == true
