"""A trained model: features, evidence and prior, from pixels to posterior."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from dask_structures.kernels.posterior import best_class, softmax
from dask_structures.model.bands import feature_bands
from dask_structures.model.encoding import Encoding
from dask_structures.model.intake import Intake
from dask_structures.model.stages import UNLABELLED, Evidence, FeatureExtractor, register_stage
from dask_structures.model.tree import TreePrior


class Sites(NamedTuple):
    label: np.ndarray
    """uint8 `(y, x)`."""
    probability: np.ndarray | None
    """float32 `(class, y, x)`, NaN where the label is UNLABELLED."""


@register_stage("model")
@dataclass(frozen=True)
class Model:
    preset: str
    features: FeatureExtractor
    evidence: Evidence
    log_priors: np.ndarray
    """float32, per class. A tree takes their place."""
    tree: TreePrior | None
    intake: Intake
    encoding: Encoding
    provenance: dict[str, Any] = field(default_factory=dict)
    """What it was fitted on and how EM went. No result depends on it."""

    @property
    def classes(self) -> tuple[str, ...]:
        return self.encoding.classes

    @cached_property
    def reach(self) -> int:
        """How many working pixels beyond a tile can change its results."""
        sites = self.tree.reach if self.tree else 0
        return self.intake.reach + self.features.reach + sites * self.features.site

    def infer(
        self,
        pixels: np.ndarray,
        valid: np.ndarray | None = None,
        origin: tuple[int, int] = (0, 0),
        with_probability: bool = True,
    ) -> Sites:
        """Label pixels from the intake. `valid` and a tile's `origin` are in sites."""
        n_classes, site = len(self.log_priors), self.features.site
        shape = -(-pixels.shape[0] // site), -(-pixels.shape[1] // site)
        label = np.empty(shape, np.uint8)
        probability = np.empty((n_classes, *shape), np.float32) if with_probability else None
        log_priors = np.zeros_like(self.log_priors) if self.tree else self.log_priors
        # Only block models have a tree, and theirs is a single band.
        for rows, features in feature_bands(self.features, pixels):
            scores = self.evidence.log_likelihood(features)
            if self.tree:
                if valid is not None:
                    scores[:, ~valid.ravel()] = 0
                scores = self.tree.scores(scores.reshape(n_classes, *shape), origin)
                scores = scores.reshape(n_classes, -1)
            label[rows] = best_class(scores, log_priors).reshape(-1, shape[1])
            if probability is not None:
                probability[:, rows] = softmax(scores, log_priors).reshape(n_classes, -1, shape[1])
        if valid is not None:
            label[~valid] = UNLABELLED
            if probability is not None:
                probability[:, ~valid] = np.nan
        return Sites(label, probability)
