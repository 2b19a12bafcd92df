"""Class evidence from one Gaussian mixture per class."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dask_structures.kernels.mixture_density import log_densities
from dask_structures.model.mixture import Mixture
from dask_structures.model.stages import register_stage


@register_stage("mixtures")
@dataclass(frozen=True)
class MixtureEvidence:
    """All classes' components end to end, in the features' own units."""

    weights: np.ndarray
    means: np.ndarray
    covariances: np.ndarray
    bounds: np.ndarray
    """Class `c` has components `bounds[c]:bounds[c + 1]`."""

    @classmethod
    def of(cls, mixtures: Sequence[Mixture]) -> "MixtureEvidence":
        return cls(
            np.concatenate([mixture.weights for mixture in mixtures]),
            np.concatenate([mixture.means for mixture in mixtures]),
            np.concatenate([mixture.covariances for mixture in mixtures]),
            np.cumsum([0, *(len(mixture.weights) for mixture in mixtures)]),
        )

    @cached_property
    def _whitened(self) -> tuple[np.ndarray, np.ndarray]:
        return Mixture(self.weights, self.means, self.covariances).whitened(np.float32)

    def log_likelihood(self, features: np.ndarray, /) -> np.ndarray:
        # The kernel does not check bounds.
        if len(features) != self.means.shape[1]:
            raise ValueError(f"expected {self.means.shape[1]} features, got {len(features)}")
        return log_densities(features, *self._whitened, self.bounds)
