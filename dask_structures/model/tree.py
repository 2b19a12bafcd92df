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
    tempering: float = 1.0
    """The power of the evidence that enters the trees. Overlapping windows count it many times."""
    strength: float = 1.0
    """The weight of the trees' log posterior in a site's score."""
    directness: float = 0.0
    """The weight of the site's own log likelihood, beside that."""
    offsets: np.ndarray | None = None
    """float32 per class, added last."""

    @property
    def reach(self) -> int:
        """How many sites the trees reach beyond a tile whose edges are those of unshifted roots."""
        beyond = (sign * step % ROOT_SIDE for step in np.ravel(self.shifts) for sign in (1, -1))
        return int(max(beyond)) if self.strength else 0

    def log_marginals(self, log_likelihood: np.ndarray, origin: tuple[int, int]) -> np.ndarray:
        """The logarithm of the forests' mean posterior, given float32 `(class, y, x)` evidence.

        `origin` is the first site's place in its image, which anchors a tile's forest.
        """
        n_classes = len(log_likelihood)
        tempered = log_likelihood.reshape(n_classes, -1) * np.float32(self.tempering)
        leaves = softmax(tempered, np.zeros(n_classes, np.float32)).reshape(log_likelihood.shape)
        marginals = leaf_marginals(leaves, np.add(self.shifts, origin), self.transitions, self.root)
        return np.log(marginals).astype(np.float32)

    def scores(self, log_likelihood: np.ndarray, origin: tuple[int, int]) -> np.ndarray:
        """Log posteriors, up to a constant per site. Untuned, they are `log_marginals`."""
        scores = log_likelihood * np.float32(self.directness)
        if self.strength:
            scores += self.log_marginals(log_likelihood, origin) * np.float32(self.strength)
        if self.offsets is not None:
            scores += self.offsets[:, None, None]
        return scores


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
