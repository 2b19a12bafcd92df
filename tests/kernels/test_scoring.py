"""The kernels that turn features into labels."""

import numpy as np
import pytest
from scipy import special, stats

from dask_structures.kernels.network import network_scores
from dask_structures.kernels.posterior import best_class, softmax
from dask_structures.model.mixture_evidence import MixtureEvidence

any_count = pytest.mark.parametrize("n_sites", [0, 1, 127, 128, 700])


def normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype(np.float32)


def mixtures(n_features):
    factors = normal(7, n_features, n_features).astype(float)
    covariances = factors @ factors.transpose(0, 2, 1) + 0.1 * np.eye(n_features)
    weights = np.array([1, 0.5, 0.5, 0.1, 0.2, 0.3, 0.4])
    means = normal(7, n_features, seed=1).astype(float)
    return MixtureEvidence(weights, means, covariances, np.array([0, 1, 3, 7]))


@any_count
@pytest.mark.parametrize("sizes", [(1, 1, 2), (21, 12, 4), (6, 5, 3)])
def test_the_network_matches_numpy(sizes, n_sites):
    n_features, n_units, n_classes = sizes
    features = normal(n_features, n_sites)
    hidden, output = normal(n_units, n_features + 1, seed=1), normal(n_classes, n_units + 1, seed=2)
    expected = output[:, :1] + output[:, 1:] @ (hidden[:, :1] + hidden[:, 1:] @ features).clip(0)
    np.testing.assert_allclose(network_scores(features, hidden, output), expected, atol=1e-4)


@any_count
@pytest.mark.parametrize("n_features", [1, 2, 5, 14])
def test_mixture_scores_match_scipy_near_and_far(n_features, n_sites):
    evidence = mixtures(n_features)
    features = normal(n_features, n_sites) * np.geomspace(0.1, 100, n_sites, dtype=np.float32)
    components = [
        np.log(weight) + stats.multivariate_normal(mean, covariance).logpdf(features.T).reshape(-1)
        for weight, mean, covariance in zip(
            evidence.weights, evidence.means, evidence.covariances, strict=True
        )
    ]
    expected = [special.logsumexp(part, axis=0) for part in np.split(components, [1, 3])]
    np.testing.assert_allclose(evidence.log_likelihood(features), expected, rtol=1e-4, atol=1e-4)


def test_a_site_scores_the_same_wherever_it_lies():
    features, hidden, output = normal(6, 500), normal(9, 7), normal(4, 10)
    for score in (
        mixtures(6).log_likelihood,
        lambda features: network_scores(features, hidden, output),
        lambda features: softmax(features.copy(), normal(6)),
    ):
        for part in slice(3, 400), slice(499, 500):
            np.testing.assert_array_equal(score(features[:, part]), score(features)[:, part])


@any_count
def test_labels_and_probabilities_match_scipy(n_sites):
    scores, log_priors = 30 * normal(5, n_sites), normal(5, seed=1)
    joint = scores + log_priors[:, None]
    np.testing.assert_array_equal(best_class(scores, log_priors), joint.argmax(axis=0))
    np.testing.assert_allclose(softmax(scores, log_priors), special.softmax(joint, 0), atol=1e-6)
