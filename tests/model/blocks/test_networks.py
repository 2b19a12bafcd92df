import numpy as np
import pytest

from dask_structures.model.blocks.networks import BaggedNetworks


@pytest.mark.parametrize("shares", [(0.9, 0.1), (0.6, 0.3, 0.1)])
def test_scores_are_likelihoods_whatever_the_classes_shares(shares):
    rng, n_classes = np.random.default_rng(0), len(shares)
    labels = rng.choice(n_classes, 20_000, p=shares).astype(np.uint8)
    truth = np.eye(n_classes)[:, labels] + rng.normal(size=(n_classes, len(labels)))
    features = np.vstack([50 * truth + 300, np.ones(len(labels))]).astype(np.float32)
    evidence = BaggedNetworks(2, 8, penalty=0.01, steps=400).fit(features, labels, n_classes, 0)
    errors = np.diff(evidence.log_likelihood(features) - truth, axis=0)
    assert np.median(abs(errors)) < 0.15


def test_grey_rows_in_training_keep_grey_images_working():
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=5000).astype(np.uint8)
    features = rng.normal([1 + labels, 3 * labels], [[0.05], [1]]).astype(np.float32)
    grey = features * np.float32([[0], [1]])

    def accuracy_in_grey(colour):
        learner = BaggedNetworks(1, 16, penalty=0.05, steps=600, colour=colour)
        scores = learner.fit(features, labels, 2, 0).log_likelihood(grey)
        return (scores.argmax(axis=0) == labels).mean()

    assert accuracy_in_grey(()) < 0.6 and accuracy_in_grey((0,)) > 0.9


def test_one_site_of_each_class_is_enough():
    features, labels = np.eye(3, dtype=np.float32), np.arange(3, dtype=np.uint8)
    evidence = BaggedNetworks().fit(features, labels, 3, 0)
    assert evidence.log_likelihood(features).argmax(axis=0).tolist() == [0, 1, 2]
