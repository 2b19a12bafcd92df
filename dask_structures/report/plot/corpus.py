"""Plots of a whole label store."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from dask_structures.api.labels import LabelStore, as_labels
from dask_structures.errors import StructuresError
from dask_structures.io.opening import Place
from dask_structures.jobs.gallery import Gallery
from dask_structures.jobs.ranking import ImageRows
from dask_structures.report.plot import style
from dask_structures.report.ranks import Ranking, by_structure, by_uncertainty, image_rows

_SIDE = 640


def gallery(
    labels: LabelStore | Place,
    names: Sequence[str] | None = None,
    *,
    by: str = "structure",
    top: int = 8,
    class_name: str | int | None = None,
    source: Any = None,
    source_options: dict[str, Any] | None = None,
    axes: Any = None,
) -> np.ndarray:
    """Overlays of the named images, or of the `top` by `structure` or `uncertainty`, one per axes.

    `source` is where the images are, if not where they were labelled.
    """
    labels = as_labels(labels)
    images = image_rows(labels)
    ranking, listed = _ranking(labels, images, by, class_name), images.column("name")
    if names is None:
        chosen = ranking.top(top)
    elif absent := [name for name in names if name not in labels]:
        raise StructuresError(f"{labels.snapshot.store.place} has no labels for {absent[0]}")
    else:
        chosen = np.searchsorted(listed, np.array(list(names), object)).tolist()
    if not chosen:
        raise StructuresError("there is no labelled image to show")
    read = labels.snapshot.reader(labels.threshold, probability=False)
    drawn = Gallery(labels.snapshot, read, images, source, source_options).thumbnails(chosen, _SIDE)

    shapes = [drawn[position].labels.shape for position in chosen]
    width, height = style.picture_size(np.median(shapes, axis=0).tolist(), 3)
    axes = style.grid_or_new(axes, len(chosen), 4, width, height + 0.5)
    for ax, position in zip(axes, chosen, strict=True):
        ax.imshow(drawn[position].labels)
        name, caption = listed[position], ranking.caption(position)
        ax.set_title(f"{style.literal(name, 32)}\n{style.literal(caption, 40)}", fontsize="small")
        ax.set_axis_off()
    return axes


def distribution(
    labels: LabelStore | Place,
    *,
    by: str = "structure",
    class_name: str | int | None = None,
    ax: Axes | None = None,
) -> Axes:
    """A histogram of the images, by the `structure` or `uncertainty` that galleries rank."""
    labels = as_labels(labels)
    return histogram(_ranking(labels, image_rows(labels), by, class_name), ax=ax)


def histogram(ranking: Ranking, *, ax: Axes | None = None) -> Axes:
    values = ranking.values[~np.isnan(ranking.values)].clip(0, 1)
    lowest = min(np.floor(values.min(initial=1) * 10) / 10, 0.9) if ranking.lowest_first else 0
    counts, edges = np.histogram(values, 20, (lowest, 1))
    ax = style.chart(
        style.axes_or_new(ax, 5, 3),
        "",
        f"{style.literal(ranking.measure, 40)}, per image",
        "images",
    )
    ax.bar((edges[1:] + edges[:-1]) / 2, counts, np.diff(edges) * 0.88, color=style.INK)
    ax.grid(False, axis="x")
    ax.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    ax.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    ax.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10], integer=True))
    ax.yaxis.set_major_formatter("{x:,.0f}")
    return ax


def _ranking(
    labels: LabelStore, images: ImageRows, by: str, class_name: str | int | None
) -> Ranking:
    if by == "structure":
        return by_structure(images, labels.classes, class_name)
    if by == "uncertainty":
        return by_uncertainty(images)
    raise StructuresError(f"images are ranked by structure or uncertainty, not {by!r}")
