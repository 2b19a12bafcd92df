import numpy as np
import pytest
from scipy.ndimage import binary_dilation
from scipy.special import softmax
from sklearn import metrics

from dask_structures.model.metrics import Tally
from dask_structures.model.threshold import Threshold


@pytest.mark.parametrize(("n_classes", "sharpness"), [(2, 1), (2, 3), (5, 2)])
def test_figures_equal_scikit_learns(n_classes, sharpness):
    rng = np.random.default_rng(n_classes)
    truth = rng.integers(n_classes, size=(6, 8, 10)).repeat(4, 1).repeat(4, 2).astype(np.uint8)
    logits = sharpness * (rng.normal(size=(*truth.shape, n_classes)) + np.eye(n_classes)[truth])
    probability = softmax(logits, axis=-1).astype(np.float32)
    label = probability.argmax(axis=-1).astype(np.uint8)
    truth[rng.random(truth.shape) < 0.1] = 255
    label[:, 0], probability[:, 0] = 255, np.nan

    tally = Tally.empty(n_classes)
    for true, said, chances in zip(truth, label, probability, strict=True):
        one = Tally.empty(n_classes)
        one.add(np.pad(true, 1, constant_values=255), said, chances.transpose(2, 0, 1).copy())
        tally += one

    scored = (truth != 255) & (label != 255)
    true, said, chances = truth[scored], label[scored], probability[scored]
    np.testing.assert_array_equal(tally.confusion, metrics.confusion_matrix(true, said))
    assert tally.accuracy == pytest.approx(metrics.accuracy_score(true, said))
    assert tally.recall == pytest.approx(metrics.recall_score(true, said, average=None))
    assert tally.precision == pytest.approx(metrics.precision_score(true, said, average=None))
    assert tally.iou == pytest.approx(metrics.jaccard_score(true, said, average=None))
    bins = np.minimum(chances.max(axis=1) * 15, 14).astype(int)
    gaps = np.bincount(bins, chances.max(axis=1) - (true == said))
    assert tally.calibration_error == pytest.approx(abs(gaps).sum() / len(true), abs=1e-5)
    for c in range(n_classes):
        curve, far = tally.curve(c), ~binary_dilation(truth == c, np.ones((1, 3, 3)))[scored]
        assert curve.average_precision == pytest.approx(
            metrics.average_precision_score(true == c, chances[:, c]), abs=1e-3
        )
        assert curve.roc_auc == pytest.approx(
            metrics.roc_auc_score(true == c, chances[:, c]), abs=1e-3
        )
        assert tally.unforgiven[c] == (far & (said == c)).sum()
        at = curve.first_reaching(0.7213)
        assert curve.recall[at - 1] < 0.7213 <= curve.recall[at]
        called = chances[:, c] >= curve.threshold[at]
        assert curve.false_positives[at] == (called & (true != c)).sum()
        assert curve.unforgiven[at] == (called & far).sum()


def test_a_class_without_true_sites_has_no_curve():
    tally = Tally.empty(2)
    tally.add(np.zeros((3, 3), np.uint8), np.zeros((1, 1), np.uint8), np.full((2, 1, 1), 0.5, "f"))
    assert tally.curve(1) is None and np.isnan(tally.recall[1])


def test_a_threshold_favours_one_class_and_leaves_no_data_unlabelled():
    probability = np.array([[0.5, 0.3, 0.2], [0.1, 0.6, 0.3], [0.5, 0.1, 0.4], [np.nan] * 3]).T[
        :, None
    ]
    assert Threshold(1, 0.3).apply(probability).tolist() == [[1, 1, 0, 255]]
    assert Threshold(1, 0.7).apply(probability).tolist() == [[0, 2, 0, 255]]
