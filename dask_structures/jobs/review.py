"""What to label next: the images a model is least sure of, or whose masks it doubts most."""

import os
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from dask_structures.errors import StructuresError
from dask_structures.io.exports.folder import claim, file_stems
from dask_structures.io.exports.labelme import confirmed_stems
from dask_structures.io.exports.per_image import ImageWriter
from dask_structures.io.exports.regions import RegionFilter
from dask_structures.io.exports.table import write_csv
from dask_structures.io.location import Location
from dask_structures.io.masks import Mask, read_ahead
from dask_structures.io.opening import as_place, pair_masks
from dask_structures.io.results import SiteReader, Snapshot
from dask_structures.io.table import OK, Table
from dask_structures.jobs.export import OVERLAY_SIDE, write_images
from dask_structures.jobs.progress import log
from dask_structures.jobs.ranking import ImageRows, best
from dask_structures.jobs.runner import map_tasks
from dask_structures.model.encoding import Encoding, EncodingOptions, MaskSurvey
from dask_structures.model.model import Sites
from dask_structures.model.stages import UNLABELLED

QUEUE_FILE = "queue.csv"


@dataclass(frozen=True)
class Queue:
    path: str
    by: str
    names: list[str]
    """The images to look at, most urgent first."""
    scores: list[float]
    failures: list[tuple[str, str]]


def review(
    labels: Snapshot,
    folder: str | os.PathLike[str] | Location,
    top: int = 50,
    *,
    by: str | None = None,
    masks: Any = None,
    encoding: EncodingOptions | None = None,
    min_area: int = 0,
    source: Any = None,
    source_options: dict[str, Any] | None = None,
    unfinished: bool = False,
    overwrite: bool = False,
) -> Queue:
    """Write the `top` images as LabelMe files that hold the predictions, unconfirmed.

    `by` is `errors`, the default with `masks`, or `uncertainty`, which passes over the images
    that have a mask. Images that are confirmed in `folder` never return to the queue.
    """
    for note in labels.notes(unfinished):
        log.warning(note)
    by = by or ("uncertainty" if masks is None else "errors")
    folder, images = Location.of(folder), ImageRows(labels.table)
    scores = _scores(
        labels, images, by, as_place(masks, source_options), encoding or EncodingOptions()
    )
    names = images.column("name")
    stems, done = file_stems(names.tolist()), confirmed_stems(folder)
    scores[np.array([stem in done for stem in stems], bool)] = np.nan
    chosen = best(scores, top)

    model = labels.recipe["model"]
    writer = ImageWriter("labelme", folder, model, RegionFilter((), 0, min_area), OVERLAY_SIDE)
    with claim(folder, [QUEUE_FILE], f"queue {model}", overwrite):
        read = labels.reader(probability=False)
        written = write_images(
            labels, read, images, chosen, writer, overwrite, source, source_options
        )
        failed = dict(written.failures)
        chosen = chosen[np.array([name not in failed for name in names[chosen]], bool)]
        columns = {
            "name": names[chosen],
            by: scores[chosen],
            "file": np.array([f"{stems[index]}.json" for index in chosen], object),
        }
        write_csv(columns, folder / QUEUE_FILE)
    return Queue(str(folder), by, names[chosen].tolist(), scores[chosen].tolist(), written.failures)


def _scores(
    labels: Snapshot, images: ImageRows, by: str, masks: Any, options: EncodingOptions
) -> np.ndarray:
    """How urgent each image is, or NaN if it has no place in the queue."""
    if by not in ("uncertainty", "errors"):
        raise StructuresError(f"a queue is ranked by uncertainty or errors, not {by!r}")
    if masks is None:
        if by == "errors":
            raise StructuresError("likely label errors are found in masks: give --masks")
        return 1 - images.confidence()
    encoding = labels.encoding.reused(options)
    paired = pair_masks(masks, images.column("name").tolist(), encoding.attribute)
    has_mask = np.array([mask is not None for mask in paired], bool)
    if by == "uncertainty":
        return np.where(has_mask, np.nan, 1 - images.confidence())

    chosen = np.flatnonzero(has_mask & (images.column("status") == OK))
    parts = [
        (images.rows_of(chosen[run]), [paired[index] for index in chosen[run]])
        for run in images.runs(chosen)
    ]
    found, survey = [np.empty(0)], MaskSurvey()
    for doubts, seen in map_tasks("rank-masks", partial(_doubts, labels.reader(), encoding), parts):
        found.append(doubts)
        survey += seen
    encoding.check(survey)
    scores = np.full(len(paired), np.nan)
    scores[chosen] = np.concatenate(found)
    return np.where(scores > 0, scores, np.nan)


def _doubts(
    read: SiteReader, encoding: Encoding, part: tuple[Table, list[Any]]
) -> tuple[np.ndarray, MaskSurvey]:
    rows, survey = part[0], MaskSurvey()
    bounds = rows.image_bounds()
    masks: list[Mask] = np.repeat(np.array(part[1], object), np.diff(bounds)).tolist()
    sums = np.empty((len(rows), 2))
    for row, (mask, sites) in enumerate(zip(read_ahead(masks), read(rows), strict=True)):
        truth, seen = mask.surveyed_sites(
            encoding, rows.header(row), rows.grid(row), rows.window(row)
        )
        sums[row] = _margins(truth, sites)
        survey += seen
    margins, counts = np.add.reduceat(sums, bounds[:-1]).T
    return margins / np.maximum(counts, 1), survey


def _margins(truth: np.ndarray, sites: Sites) -> tuple[float, int]:
    """By how much the model prefers its own class to the mask's, in sum, and over what count."""
    both = (truth != UNLABELLED) & (sites.label != UNLABELLED)
    y, x = np.nonzero(both & (truth != sites.label))
    if sites.probability is None:
        return len(y), int(both.sum())
    margins = sites.probability[sites.label[y, x], y, x] - sites.probability[truth[y, x], y, x]
    return float(margins.sum(dtype=np.float64)), int(both.sum())
