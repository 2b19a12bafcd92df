"""The quad-tree prior over labels, and its EM statistics."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from dask_structures.kernels.posterior import softmax
from dask_structures.kernels.quadtree import (
    N_LINKS,
    ROOT_SIDE,
    expected_counts,
    leaf_marginals,
    voted_counts,
)
from dask_structures.model.stages import register_stage


@register_stage("quad-tree")
@dataclass(frozen=True)
class TreePrior:
    transitions: np.ndarray
    """`(level, parent's class, child's class)`, from the leaves' links up."""
    root: np.ndarray
    shifts: tuple[tuple[int, int], ...] = ((0, 0),)

    @property
    def reach(self) -> int:
        """How many sites away evidence can come from."""
        return ROOT_SIDE - 1

    def scores(self, log_likelihood: np.ndarray, origin: tuple[int, int]) -> np.ndarray:
        """Log posteriors, up to a constant per site, from float32 `(class, y, x)` evidence.

        `origin` is the first site's place in its image, which anchors a tile's forest.
        """
        n_classes = len(log_likelihood)
        flat = softmax(log_likelihood.reshape(n_classes, -1), np.zeros(n_classes, np.float32))
        shifts = np.add(self.shifts, origin)
        marginals = leaf_marginals(
            flat.reshape(log_likelihood.shape), shifts, self.transitions, self.root
        )
        return np.log(marginals).astype(np.float32)


@dataclass(frozen=True)
class TreeStatistics:
    """Transition counts per level. `a + b` describes the label maps of both."""

    counts: np.ndarray
    root_counts: np.ndarray
    log_likelihood: float

    def __add__(self, other: "TreeStatistics") -> "TreeStatistics":
        return TreeStatistics(
            self.counts + other.counts,
            self.root_counts + other.root_counts,
            self.log_likelihood + other.log_likelihood,
        )

    @property
    def mean_log_likelihood(self) -> float:
        """Per labelled leaf."""
        return self.log_likelihood / float(self.counts[0].sum())

    def maximise(self, pseudo_count: float = 0.5) -> TreePrior:
        """The M step. EM never leaves a zero, so every transition gets a pseudo-count."""
        counts, root = self.counts + pseudo_count, self.root_counts + pseudo_count
        return TreePrior(counts / counts.sum(axis=2, keepdims=True), root / root.sum())


def summarise_trees(
    label_maps: Iterable[np.ndarray], n_classes: int, prior: TreePrior | None
) -> TreeStatistics:
    """The E step under `prior` or, without one, the counts of majority-vote trees."""
    total = TreeStatistics(np.zeros((N_LINKS, n_classes, n_classes)), np.zeros(n_classes), 0.0)
    for labels in label_maps:
        if prior is None:
            total += TreeStatistics(*voted_counts(labels, n_classes), 0.0)
        else:
            total += TreeStatistics(*expected_counts(labels, prior.transitions, prior.root))
    return total
