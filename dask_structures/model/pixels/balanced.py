"""Give every class the same weight in a fit."""

from dataclasses import dataclass

import numpy as np

from dask_structures.model.stages import Evidence, Learner


@dataclass(frozen=True)
class Balanced:
    """Repeats the sites of rarer classes: a penalty would otherwise flatten junctions away."""

    learner: Learner

    @property
    def sample_size(self) -> int:
        return self.learner.sample_size

    def fit(self, features: np.ndarray, labels: np.ndarray, n_classes: int, seed: int) -> Evidence:
        rng, share = np.random.default_rng(seed), self.sample_size // n_classes
        classes = [rng.permutation(np.flatnonzero(labels == c)) for c in range(n_classes)]
        sites = np.concatenate([np.resize(members, share) for members in classes])
        return self.learner.fit(features[:, sites], labels[sites], n_classes, seed)
