"""Class evidence from a small network, fitted by scikit-learn and run from plain arrays."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dask_structures.kernels.network import network_scores
from dask_structures.model.stages import register_stage


@register_stage("network")
@dataclass(frozen=True)
class NetworkEvidence:
    hidden: np.ndarray
    """float32 rows of `[bias, weights...]`, one per rectified unit."""
    output: np.ndarray
    """The same per class. The biases divide out the class priors: scaled likelihoods."""

    def log_likelihood(self, features: np.ndarray, /) -> np.ndarray:
        # The kernel does not check bounds.
        if len(features) != self.hidden.shape[1] - 1:
            raise ValueError(f"expected {self.hidden.shape[1] - 1} features, got {len(features)}")
        return network_scores(features, self.hidden, self.output)


@dataclass(frozen=True)
class NetworkLearner:
    hidden: int = 32
    penalty: float = 1e-3
    steps: int = 6000
    """About how many batches to train on, whatever the sample's size."""
    sample_size: int = 200_000

    def fit(
        self, features: np.ndarray, labels: np.ndarray, n_classes: int, seed: int
    ) -> NetworkEvidence:
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.neural_network import MLPClassifier

        rows, mean, spread = standardise(features)
        batch = min(256, len(labels))
        network = MLPClassifier(
            (self.hidden,),
            alpha=self.penalty,
            batch_size=batch,
            learning_rate_init=3e-3,
            max_iter=-(-self.steps * batch // len(labels)),
            random_state=seed,
        )
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            network.fit(rows, labels)
        return evidence_from(network.coefs_, network.intercepts_, mean, spread, labels)


def standardise(features: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """`(feature, site)` as float32 rows of mean 0 and spread 1, then the mean and spread taken."""
    mean = features.mean(axis=1, dtype=float)
    spread = np.array([feature.std(dtype=float) for feature in features])
    spread[spread < 1e-6] = 1
    rows = np.empty(features.shape[::-1], np.float32)
    for column, feature in enumerate(features):
        rows[:, column] = (feature - mean[column]) / spread[column]
    return rows, mean, spread


def evidence_from(
    weights: Sequence[np.ndarray],
    biases: Sequence[np.ndarray],
    mean: np.ndarray,
    spread: np.ndarray,
    labels: np.ndarray,
) -> NetworkEvidence:
    """Fold the standardisation and the labels' shares into two of scikit-learn's layers."""
    scaled = weights[0].T / spread
    hidden = np.column_stack([biases[0] - (scaled * mean).sum(axis=1), scaled])
    output = np.column_stack([biases[1], weights[1].T])
    if len(output) == 1:
        output = np.vstack([np.zeros_like(output), output])
    output[:, 0] -= np.log(np.bincount(labels) / len(labels))
    return NetworkEvidence(hidden.astype(np.float32, "C"), output.astype(np.float32, "C"))
