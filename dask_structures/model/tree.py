"""The quad-tree prior over labels, and its EM statistics."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from dask_structures.errors import StructuresError
from dask_structures.kernels.quadtree import (
    N_LINKS,
    ROOT_SIDE,
    summed_expected_counts,
    tree_scores,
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

    @cached_property
    def _parameters(self) -> tuple[Any, ...]:
        weights = float(self.tempering), float(self.strength), float(self.directness)
        offsets = np.zeros(len(self.root), np.float32) if self.offsets is None else self.offsets
        # The kernel does not check bounds.
        if (
            self.transitions.shape != (N_LINKS, *offsets.shape * 2)
            or self.root.shape != offsets.shape
        ):
            raise StructuresError("the tree's arrays do not describe the same classes")
        return np.array(self.shifts).reshape(-1, 2), self.transitions, self.root, weights, offsets

    def scores(self, log_likelihood: np.ndarray, origin: tuple[int, int]) -> np.ndarray:
        """Log posteriors, up to a constant per site, from float32 `(class, y, x)` evidence.

        Untuned, they are the logarithm of the forests' mean marginals. `origin` is the first
        site's place in its image, which anchors a tile's forest.
        """
        evidence = np.ascontiguousarray(log_likelihood, np.float32)
        return tree_scores(evidence, (int(origin[0]), int(origin[1])), *self._parameters)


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
    label_maps: Sequence[np.ndarray], n_classes: int, prior: TreePrior | None
) -> TreeStatistics:
    """The E step under `prior` or, without one, the counts of majority-vote trees."""
    if prior is not None:
        flat = np.concatenate(label_maps, axis=None)
        shapes = np.array([labels.shape for labels in label_maps])
        return TreeStatistics(*summed_expected_counts(flat, shapes, prior.transitions, prior.root))
    total = TreeStatistics(np.zeros((N_LINKS, n_classes, n_classes)), np.zeros(n_classes), 0.0)
    for labels in label_maps:
        total += TreeStatistics(*voted_counts(labels, n_classes), 0.0)
    return total
