"""The tuned prior, on evidence whose true worth is known."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage, special

from dask_structures.kernels.quadtree import leaf_marginals
from dask_structures.model.blocks.presets import SHIFTED_TREES
from dask_structures.model.tree import summarise_trees
from dask_structures.model.tuning import HeldOut, tune


def examples(seed, n_classes, smoothness, overconfidence=1.0, count=40):
    """Each site shows its class as a unit vector plus unit noise, so that is its log likelihood."""
    rng = np.random.default_rng(seed)
    fields = ndimage.gaussian_filter(
        rng.normal(size=(count, n_classes, 20, 28)), (0, 0, smoothness, smoothness)
    )
    fields[:, 0] += fields.std()
    made = []
    for labels in fields.argmax(axis=1).astype(np.uint8):
        seen = np.eye(n_classes)[:, labels] + rng.normal(size=fields.shape[1:])
        labels[:2] = 255
        made.append(HeldOut((seen * overconfidence).astype(np.float32), labels, (0, 0)))
    return made


def tuned(held_out, n_classes, hide=False):
    maps, tree = [example.labels for example in held_out], None
    for _ in range(10):
        tree = summarise_trees(maps, n_classes, tree).maximise()
    counts = np.bincount(np.ravel(maps))[:n_classes]
    return tune(replace(tree, shifts=SHIFTED_TREES.shifts), counts, [] if hide else held_out)


def accuracy_and_confidence(tree, held_out):
    scores = np.array([tree.scores(evidence, (0, 0)) for evidence, *_ in held_out])[:, :, 2:]
    labels = np.array([example.labels for example in held_out])[:, 2:]
    return (scores.argmax(axis=1) == labels).mean(), special.softmax(scores, 1).max(axis=1).mean()


@pytest.mark.parametrize("n_classes", [2, 4])
def test_the_prior_helps_on_regions_and_stays_calibrated(n_classes):
    tree, fresh = tuned(examples(0, n_classes, 4), n_classes), examples(1, n_classes, 4)
    accuracy, confidence = accuracy_and_confidence(tree, fresh)
    assert (
        accuracy
        > accuracy_and_confidence(tuned(examples(0, n_classes, 0), n_classes), fresh)[0] + 0.08
    )
    assert confidence == pytest.approx(accuracy, abs=0.02)


def test_scattered_labels_get_no_prior_and_overconfidence_is_undone():
    tree = tuned(examples(0, 3, 0, overconfidence=2.5), 3)
    assert tree.strength == 0 and tree.reach == 0
    assert tree.directness == pytest.approx(1 / 2.5, rel=0.1)
    accuracy, confidence = accuracy_and_confidence(tree, examples(1, 3, 0, overconfidence=2.5))
    assert confidence == pytest.approx(accuracy, abs=0.015)


def test_one_misleading_image_does_not_turn_the_evidence_round():
    assert tuned(examples(0, 2, 1, overconfidence=-1, count=1), 2).directness > 0


def test_without_held_out_images_the_evidence_still_decides():
    tree = tuned(examples(0, 2, 4), 2, hide=True)
    assert accuracy_and_confidence(tree, examples(1, 2, 4))[0] > 0.8


def test_scores_mix_the_marginals_and_the_evidence_as_declared():
    held_out = examples(0, 3, 3, count=5)
    offsets = np.array([0.5, -1, 2], np.float32)
    tree = replace(tuned(held_out, 3), tempering=0.4, strength=0.7, directness=0.2, offsets=offsets)
    evidence = held_out[0].log_likelihood
    leaves, shifts = special.softmax(0.4 * evidence, 0), np.add(tree.shifts, (3, 41))
    marginals = leaf_marginals(leaves, shifts, tree.transitions, tree.root)
    expected = 0.7 * np.log(marginals) + 0.2 * evidence + offsets[:, None, None]
    np.testing.assert_allclose(tree.scores(evidence, (3, 41)), expected, atol=1e-5)


def test_shifted_trees_leave_no_seams():
    held_out = examples(0, 2, 4, count=100)
    shifted = replace(tuned(held_out, 2), strength=1, directness=0, tempering=1)

    def seams(tree):
        """The largest mean step between two columns, over the smallest."""
        odds = np.array([np.subtract(*tree.scores(one, (0, 0))) for one, *_ in held_out])
        steps = abs(np.diff(odds, axis=2)).mean(axis=(0, 1))
        return steps.max() / steps.min()

    assert seams(shifted) < 1.3 < 2 < seams(replace(shifted, shifts=((0, 0),)))
