"""The paper's naive classifier: the highest of the three confidences wins."""

from dataclasses import dataclass

import numpy as np

from dask_structures.errors import StructuresError
from dask_structures.model.stages import register_stage

_LEAST_CONFIDENCE = 1e-12
_NEVER = -1e4


@register_stage("confidences")
@dataclass(frozen=True)
class ConfidenceEvidence:
    """Takes the confidences for the likelihoods of the first three classes, and has no others."""

    n_classes: int

    def log_likelihood(self, features: np.ndarray, /) -> np.ndarray:
        scores = np.full((self.n_classes, features.shape[1]), _NEVER, np.float32)
        np.log(np.maximum(features, _LEAST_CONFIDENCE), out=scores[:3])
        return scores


@dataclass(frozen=True)
class NaiveLearner:
    """Learns nothing but the number of classes."""

    sample_size: int = 1000

    def fit(
        self, features: np.ndarray, labels: np.ndarray, n_classes: int, seed: int
    ) -> ConfidenceEvidence:
        if n_classes not in (3, 4):
            raise StructuresError(
                "local-naive knows only 0 homogeneous, 1 edge, 2 junction and 3 texture, but the "
                f"masks have {n_classes} classes: use the preset local"
            )
        return ConfidenceEvidence(n_classes)
