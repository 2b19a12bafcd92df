"""Gaussian mixtures with full covariances: parameters and mergeable statistics."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dask_structures.errors import StructuresError
from dask_structures.kernels.mixture import expected_moments
from dask_structures.kernels.mixture_density import log_densities
from dask_structures.model.stages import register_stage

_TINY = 10 * np.finfo(float).eps
# A component with less than this share of the weight has lost its rows.
_COLLAPSED = 1e-12


@register_stage("mixture-statistics")
@dataclass(frozen=True)
class MixtureStatistics:
    """What one EM step needs to know of some rows. `a + b` describes the rows of both."""

    counts: np.ndarray
    """`(component,)`: summed responsibilities, times sample weights."""
    means: np.ndarray
    """`(component, feature)`."""
    scatter: np.ndarray
    """`(component, feature, feature)`: summed outer products about `means`."""
    log_likelihood: float

    def __add__(self, other: "MixtureStatistics") -> "MixtureStatistics":
        counts = self.counts + other.counts
        share = np.divide(other.counts, counts, out=np.zeros_like(counts), where=counts > 0)
        gap = other.means - self.means
        between = (self.counts * share)[:, None, None] * gap[:, :, None] * gap[:, None, :]
        return MixtureStatistics(
            counts,
            self.means + share[:, None] * gap,
            self.scatter + other.scatter + between,
            self.log_likelihood + other.log_likelihood,
        )

    @property
    def mean_log_likelihood(self) -> float:
        return self.log_likelihood / float(self.counts.sum())

    def maximise(self, reg_covar: float = 0) -> "Mixture":
        """The M step. A collapsed component starts again as half of the heaviest one."""
        counts, means = self.counts.copy(), self.means.copy()
        covariances = self.scatter / np.maximum(counts, np.finfo(float).tiny)[:, None, None]
        for lost in np.flatnonzero(counts < _COLLAPSED * counts.sum()):
            heaviest = counts.argmax()
            variances, axes = np.linalg.eigh(covariances[heaviest])
            step = axes[:, -1] * np.sqrt(max(variances[-1], 0)) / 2
            means[[lost, heaviest]] = means[heaviest] + step, means[heaviest] - step
            covariances[[lost, heaviest]] = covariances[heaviest] - np.outer(step, step)
            counts[[lost, heaviest]] = counts[heaviest] / 2
        covariances += reg_covar * np.eye(means.shape[1])
        return Mixture(counts / counts.sum(), means, np.stack([_definite(c) for c in covariances]))


def _definite(covariance: np.ndarray) -> np.ndarray:
    """Widen a covariance that has gone flat, by as little as lets it be factorised."""
    floor = _TINY * np.diag(np.maximum(np.abs(covariance.diagonal()), _TINY))
    while True:
        try:
            np.linalg.cholesky(covariance)
        except np.linalg.LinAlgError:
            covariance, floor = covariance + floor, floor * 10
        else:
            return covariance


@register_stage("mixture")
@dataclass(frozen=True)
class Mixture:
    weights: np.ndarray
    means: np.ndarray
    covariances: np.ndarray

    @cached_property
    def precisions_cholesky(self) -> np.ndarray:
        """Upper triangular `U` with `U @ U.T` the precision, as scikit-learn keeps it."""
        return np.triu(np.linalg.inv(np.linalg.cholesky(self.covariances)).transpose(0, 2, 1))

    def floored(self, variances: np.ndarray) -> "Mixture":
        """Widen each component only where it is narrower than these variances allow.

        That is the best fit under the constraint, so EM still never lowers the likelihood.
        Adding a constant to the variances, as `reg_covar` does, can.
        """
        units = np.sqrt(np.outer(variances, variances))
        spreads, axes = np.linalg.eigh(self.covariances / units)
        widened = (axes * np.maximum(spreads, 1)[:, None]) @ axes.transpose(0, 2, 1)
        return Mixture(self.weights, self.means, widened * units)

    def whitened(self, dtype: np.dtype | type) -> tuple[np.ndarray, np.ndarray]:
        """The components as `kernels.mixture_density` takes them."""
        n_components, n_features = self.means.shape
        lower = self.precisions_cholesky.transpose(0, 2, 1)
        whiteners = np.zeros((n_components, n_features + n_features % 2, n_features + 1))
        whiteners[:, :n_features, 0] = -(lower * self.means[:, None, :]).sum(axis=2)
        whiteners[:, :n_features, 1:] = lower
        offsets = (
            np.log(np.maximum(self.weights, np.finfo(float).tiny))
            + np.log(lower.diagonal(axis1=1, axis2=2)).sum(axis=1)
            - n_features / 2 * np.log(2 * np.pi)
        )
        return (whiteners / np.sqrt(2)).astype(dtype), offsets.astype(dtype)

    def log_density(self, features: np.ndarray) -> np.ndarray:
        """The log density of each row of `(feature, row)`."""
        bounds = np.array([0, len(self.weights)])
        return log_densities(features, *self.whitened(features.dtype), bounds)[0]

    def component_log_densities(self, features: np.ndarray) -> np.ndarray:
        """`(component, row)`, with the components' weights."""
        bounds = np.arange(len(self.weights) + 1)
        return log_densities(features, *self.whitened(features.dtype), bounds)

    def summarise(
        self, features: np.ndarray, weights: np.ndarray | None = None
    ) -> MixtureStatistics:
        """The E step over `(feature, row)`, in the precision of its float type."""
        centres = self.means.astype(features.dtype)
        weights = np.empty(0) if weights is None else np.array(weights, float)
        moments, log_likelihood = expected_moments(
            features, weights, centres, *self.whitened(features.dtype)
        )
        if not (np.isfinite(log_likelihood) and np.isfinite(moments).all()):
            raise StructuresError(f"the data hold NaN, infinity or too much for {features.dtype}")
        moments += np.tril(moments, -1).transpose(0, 2, 1)
        counts, first = moments[:, 0, 0], moments[:, 1:, 0]
        shift = first / np.maximum(counts, np.finfo(float).tiny)[:, None]
        between = counts[:, None, None] * (shift[:, :, None] * shift[:, None, :])
        # A component narrower than the data's own rounding would miss even its own rows.
        rounding = counts[:, None] * (np.finfo(features.dtype).eps * self.means) ** 2
        scatter = moments[:, 1:, 1:] - between + rounding[:, None] * np.eye(len(features))
        return MixtureStatistics(counts, centres + shift, scatter, log_likelihood)


def initial_mixture(
    rows: np.ndarray, weights: np.ndarray | None, n_components: int, reg_covar: float, seed: int
) -> Mixture:
    """Start from k-means on a sample of `(row, feature)`."""
    from sklearn.cluster import kmeans_plusplus

    # Distinct rows in sorted order: the start then depends on neither order nor repetition.
    rows, inverse = np.unique(rows, axis=0, return_inverse=True)
    weights = np.bincount(inverse, weights).astype(float)
    rows, weights = rows[weights > 0].astype(float), weights[weights > 0]
    middle = np.average(rows, axis=0, weights=weights)
    spread = np.average((rows - middle) ** 2, axis=0, weights=weights).sum() or 1.0
    _, chosen = kmeans_plusplus(
        rows - middle, min(n_components, len(rows)), sample_weight=weights, random_state=seed
    )
    means = rows[np.resize(chosen, n_components)]
    # Lloyd's steps are EM with equal, vanishing covariances. Unlike scikit-learn's threaded
    # sums, they give the same bits on any number of cores.
    points = np.tile(np.eye(rows.shape[1]) * spread * 1e-9, (n_components, 1, 1))
    for _ in range(30):
        statistics = Mixture(np.ones(n_components), means, points).summarise(rows.T, weights)
        moved, means = ((statistics.means - means) ** 2).sum(), statistics.means
        if moved < 1e-4 * spread:
            break
    return statistics.maximise(reg_covar)
