"""Belief propagation against enumeration of every labelling of every node."""

import itertools

import numpy as np
import pytest

from dask_structures.kernels.quadtree import expected_counts, leaf_marginals, voted_counts

SHIFTS = (0, 1, 2, 3, 5)


def random_prior(rng, n_classes):
    return rng.dirichlet(np.ones(n_classes), (4, n_classes)), rng.dirichlet(np.ones(n_classes))


def enumerate_forest(likelihoods, shift, transitions, root):
    """Leaf marginals, expected counts over the links with evidence below them, and likelihood."""
    n_classes, height, width = likelihoods.shape
    leaves = list(np.ndindex(height, width))
    paths = [
        [(level, (y + shift[0]) >> s, (x + shift[1]) >> s) for level, s in enumerate(SHIFTS)]
        for y, x in leaves
    ]
    nodes = sorted({node for path in paths for node in path})
    links = {link for path in paths for link in itertools.pairwise(path)}
    states = dict(
        zip(
            nodes,
            np.indices([n_classes] * len(nodes), np.uint8).reshape(len(nodes), -1),
            strict=True,
        )
    )
    joint = np.ones(n_classes ** len(nodes))
    for top in {path[-1] for path in paths}:
        joint *= root[states[top]]
    for child, parent in links:
        joint *= transitions[child[0], states[parent], states[child]]
    for (y, x), path in zip(leaves, paths, strict=True):
        joint *= likelihoods[states[path[0]], y, x]
    posterior = joint / joint.sum()

    marginals = np.array([np.bincount(states[path[0]], posterior) for path in paths])
    seen = [
        path for (y, x), path in zip(leaves, paths, strict=True) if likelihoods[:, y, x].min() < 1
    ]
    counts, root_counts = np.zeros(transitions.shape), np.zeros(n_classes)
    for child, parent in {link for path in seen for link in itertools.pairwise(path)}:
        np.add.at(counts[child[0]], (states[parent], states[child]), posterior)
    for top in {path[-1] for path in seen}:
        root_counts += np.bincount(states[top], posterior)
    return marginals.T.reshape(likelihoods.shape), counts, root_counts, np.log(joint.sum())


@pytest.mark.parametrize(
    ("n_classes", "shape", "shift"),
    [
        (2, (1, 1), (0, 0)),
        (2, (3, 3), (0, 0)),
        (2, (2, 3), (1, 6)),
        (2, (1, 4), (0, 30)),
        (3, (2, 3), (0, 0)),
        (3, (1, 3), (5, 7)),
        (3, (2, 1), (31, 0)),
    ],
)
@pytest.mark.parametrize("missing", [False, True])
def test_marginals_equal_enumeration(n_classes, shape, shift, missing):
    rng = np.random.default_rng([n_classes, *shape])
    transitions, root = random_prior(rng, n_classes)
    likelihoods = rng.uniform(0.01, 0.99, (n_classes, *shape)).astype(np.float32)
    if missing:
        likelihoods[:, -1, 0] = 1
    expected = enumerate_forest(likelihoods, shift, transitions, root)[0]
    found = leaf_marginals(likelihoods, np.array([shift]), transitions, root)
    np.testing.assert_allclose(found, expected, atol=1e-6)


@pytest.mark.parametrize(
    "labels",
    [
        [[0, 1, 1], [0, 0, 1], [1, 0, 1]],
        [[0, 255, 1], [255, 255, 0], [255, 255, 255]],
        [[0, 1, 255, 255, 1, 1, 0]],
        [[0, 2, 1], [2, 2, 1]],
        [[2, 255, 255], [0, 1, 255]],
    ],
)
def test_expected_counts_equal_enumeration(labels):
    labels = np.array(labels, np.uint8)
    n_classes = 3 if (labels == 2).any() else 2
    transitions, root = random_prior(np.random.default_rng(labels.size), n_classes)
    likelihoods = np.array([(labels == c) | (labels == 255) for c in range(n_classes)], float)
    expected = enumerate_forest(likelihoods, (0, 0), transitions, root)[1:]
    for found, wanted in zip(expected_counts(labels, transitions, root), expected, strict=True):
        np.testing.assert_allclose(found, wanted, atol=1e-6)


def test_the_papers_image_has_the_papers_tree():
    labels = np.zeros((16, 24), np.uint8)
    labels[:8, :8] = 1
    counts, root_counts = voted_counts(labels, 2)
    assert counts.sum(axis=(1, 2)).tolist() == [16 * 24, 8 * 12, 4 * 6, 2 * 3]
    assert counts[0].tolist() == [[320, 0], [0, 64]]
    assert counts[3].tolist() == [[5, 1], [0, 0]]
    assert root_counts.tolist() == [1, 0]
