"""The orders in which galleries show a store's images."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dask_structures.api.labels import LabelStore
from dask_structures.io.exports.labelled import background
from dask_structures.jobs.evaluate import Scores
from dask_structures.jobs.export import recounted
from dask_structures.jobs.ranking import ImageRows, best
from dask_structures.model.metrics import ratio
from dask_structures.model.threshold import class_of_interest
from dask_structures.report.text import percent

_FLAT = "homogeneous"


class Ranking(NamedTuple):
    title: str
    measure: str
    """What the values are shares of."""
    values: np.ndarray
    """For each of a store's images, or NaN."""
    lowest_first: bool = False

    def top(self, count: int) -> list[int]:
        return best(-self.values if self.lowest_first else self.values, count).tolist()

    def caption(self, position: int) -> str:
        return f"{percent(self.values[position])} {self.measure}"


def image_rows(labels: LabelStore) -> ImageRows:
    """With the class shares under the store's threshold, if it was opened with one."""
    images = ImageRows(labels.snapshot.table)
    return (
        recounted(images, labels.snapshot.reader(labels.threshold)) if labels.threshold else images
    )


def by_structure(
    images: ImageRows, classes: Sequence[str], class_name: str | int | None = None
) -> Ranking:
    """By the class of interest or else by all that is not plain, be it background or flat."""
    shares = images.mean("share")
    plain = classes.index(_FLAT) if _FLAT in classes else background(classes)
    if class_name is None and len(classes) == 2:
        class_name = classes[1 - (plain or 0)]
    if class_name is not None:
        chosen = class_of_interest(classes, class_name)
        return Ranking(f"Most {classes[chosen]}", classes[chosen], shares[:, chosen])
    if plain is not None:
        return Ranking("Most structured", f"not {classes[plain]}", 1 - shares[:, plain])
    return Ranking("Most varied", "outside the commonest class", 1 - shares.max(axis=1))


def by_uncertainty(images: ImageRows) -> Ranking:
    return Ranking("Least certain", "confidence", images.confidence(), lowest_first=True)


def by_accuracy(images: ImageRows, scores: Scores) -> Ranking:
    true, _, hits, _ = scores.per_image.sum(axis=2).T
    names = images.column("name")
    values = np.full(len(names), np.nan)
    values[np.searchsorted(names, np.array(scores.names, object))] = ratio(hits, true)
    return Ranking("Worst", "accuracy", values, lowest_first=True)
