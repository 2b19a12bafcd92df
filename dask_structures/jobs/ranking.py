"""A store's rows taken image by image: their summaries, their order, and parts of work."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from dask_structures.errors import StructuresError
from dask_structures.io.table import OK, Table

_PART_PIXELS = 1 << 28
_FILE_PIXELS = 1 << 17  # what an image costs, however small
_FEWEST_PARTS = 64
_SMALLEST_PART = 1 << 25


class ImageRows:
    """The rows of a table, with the tiles of each image folded together."""

    def __init__(self, table: Table) -> None:
        self.table, self.bounds = table, table.image_bounds()

    def column(self, name: str) -> np.ndarray:
        """A column on which an image's tiles agree."""
        return self.table[name][self.bounds[:-1]]

    def mean(self, name: str) -> np.ndarray:
        """A column's mean over each image's labelled sites. NaN for an image with none."""
        weights = np.where(self.table["status"] == OK, self.table["labelled"], 0)
        values = np.where(weights > 0, self.table[name].T, 0) * weights
        with np.errstate(invalid="ignore"):
            starts = self.bounds[:-1]
            return (np.add.reduceat(values, starts, axis=-1) / np.add.reduceat(weights, starts)).T

    def confidence(self) -> np.ndarray:
        confidence = self.mean("confidence")
        if np.isnan(confidence).all() and self.table["labelled"].any():
            raise StructuresError(
                "the store has no probabilities: label again with --probabilities"
            )
        return confidence

    def summary(self, classes: tuple[str, ...]) -> dict[str, np.ndarray]:
        """The columns of the per-image table."""
        columns = {
            name: self.column(name) for name in ("name", "status", "reason", "height", "width")
        }
        columns |= {
            f"share_{name}": share
            for name, share in zip(classes, self.mean("share").T, strict=True)
        }
        return columns | {"confidence": self.mean("confidence"), "model": self.column("model")}

    def rows_of(self, images: np.ndarray) -> Table:
        starts = self.bounds[images]
        counts = self.bounds[images + 1] - starts
        return self.table.take(
            np.arange(counts.sum()) + (starts - counts.cumsum() + counts).repeat(counts)
        )

    def runs(self, images: np.ndarray) -> Iterator[slice]:
        """Cut these images into runs of about a task's work."""
        weights = self.column("height")[images].astype(np.int64) * self.column("width")[images]
        weights += _FILE_PIXELS
        limit = np.clip(weights.sum() // _FEWEST_PARTS, _SMALLEST_PART, _PART_PIXELS)
        starts = np.flatnonzero(np.diff((weights.cumsum() - weights) // limit, prepend=-1))
        return (slice(start, stop) for start, stop in pairwise([*starts.tolist(), len(images)]))


def best(scores: np.ndarray, top: int | None, min_score: float | None = None) -> np.ndarray:
    """The positions of the highest scores, best first. Ties go by position, and NaN is left out."""
    if top is not None and top < 1:
        raise StructuresError(f"--top must be 1 or more, not {top}")
    order = np.argsort(-scores, kind="stable")
    return order[scores[order] >= (-np.inf if min_score is None else min_score)][:top]
