"""Score a label store against masks."""

from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from dask_structures.errors import StructuresError
from dask_structures.io.masks import Mask, read_ahead
from dask_structures.io.opening import pair_masks
from dask_structures.io.results import SiteReader, Snapshot
from dask_structures.io.table import FAILED, VANISHED, Table
from dask_structures.jobs.progress import log
from dask_structures.jobs.runner import map_tasks, merge
from dask_structures.model.encoding import Encoding, EncodingOptions, MaskSurvey
from dask_structures.model.grid import Window
from dask_structures.model.metrics import Tally
from dask_structures.model.stages import UNLABELLED
from dask_structures.model.threshold import Threshold

_GROUP_PIXELS = 1 << 26
_MOST_ROWS = 1024


@dataclass(frozen=True)
class Scores:
    """The counts that every figure of an evaluation follows from."""

    tally: Tally
    names: list[str]
    per_image: np.ndarray
    """`(image, 4, class)`: true sites, labelled sites, hits, and unforgiven false positives."""
    failed: int
    without_mask: int
    vanished: int


class _Summary(NamedTuple):
    tally: Tally
    survey: MaskSurvey

    def __add__(self, other: Any) -> Any:
        return _Summary(self.tally + other.tally, self.survey + other.survey)


def score_store(
    labels: Snapshot, masks: Any, options: EncodingOptions, threshold: Threshold | None = None
) -> Scores:
    encoding, table = labels.encoding.reused(options), labels.table
    names = table.take(table["status"] != VANISHED).image_names()
    return score_paired(
        labels,
        dict(zip(names, pair_masks(masks, names, encoding.attribute), strict=True)),
        encoding,
        threshold,
    )


def score_paired(
    labels: Snapshot,
    masks: dict[str, Mask | None],
    encoding: Encoding,
    threshold: Threshold | None = None,
) -> Scores:
    """`masks` goes by image name, and may lack some."""
    labelled = labels.labelled()
    rows = labelled.take(np.array([masks.get(name) is not None for name in labelled["name"]], bool))
    if not len(rows):
        raise StructuresError(f"no labelled image in {labels.store.place} has a mask")
    pixels = rows["height"].astype(np.int64) * rows["width"] // rows["tiles"]
    groups = [
        (rows.take(run), [masks[name] for name in rows["name"][run]])
        for run in rows.runs(np.maximum(pixels, _GROUP_PIXELS // _MOST_ROWS), _GROUP_PIXELS)
    ]
    per_row = []

    def set_rows_aside(result: tuple[_Summary, np.ndarray]) -> _Summary:
        per_row.append(result[1])
        return result[0]

    task = partial(_score, labels.reader(threshold), encoding)
    tally, survey = merge(map(set_rows_aside, map_tasks("evaluate", task, groups)))
    encoding.check(survey)
    for note in survey.notes():
        log.warning(note)
    if not tally.confusion.any():
        raise StructuresError("the masks label none of the sites that the store does")
    names, status = rows.image_names(), labels.table["status"]
    return Scores(
        tally,
        names,
        np.add.reduceat(np.concatenate(per_row), rows.image_bounds()[:-1]),
        failed=int((status == FAILED).sum()),
        without_mask=len(labelled.image_bounds()) - 1 - len(names),
        vanished=int((status == VANISHED).sum()),
    )


def _score(
    read: SiteReader, encoding: Encoding, group: tuple[Table, list[Any]]
) -> tuple[_Summary, np.ndarray]:
    rows, masks = group
    n_classes = len(encoding.classes)
    tally, survey = Tally.empty(n_classes), MaskSurvey()
    counts = np.empty((len(rows), n_classes + 1, n_classes), np.int64)
    for row, (mask, sites) in enumerate(zip(read_ahead(masks), read(rows), strict=True)):
        truth, seen = _bordered_truth(mask, encoding, rows, row)
        counts[row] = tally.add(truth, *sites)
        survey += seen
    confusion = counts[:, :-1]
    per_row = (
        confusion.sum(axis=2),
        confusion.sum(axis=1),
        confusion.diagonal(0, 1, 2),
        counts[:, -1],
    )
    return _Summary(tally, survey), np.stack(per_row, axis=1)


def _bordered_truth(
    mask: Mask, encoding: Encoding, rows: Table, row: int
) -> tuple[np.ndarray, MaskSurvey]:
    """One more site on every side, since a neighbour in the next tile forgives a false positive."""
    grid, (top, left, height, width) = rows.grid(row), rows.window(row)
    up, back = min(top, 1), min(left, 1)
    tall = min(top + height + 1, grid.shape[0]) - top + up
    wide = min(left + width + 1, grid.shape[1]) - left + back
    window = Window(top - up, left - back, tall, wide)
    sites, survey = mask.surveyed_sites(encoding, rows.header(row), grid, window)
    truth = np.full((height + 2, width + 2), UNLABELLED, np.uint8)
    truth[Window(1 - up, 1 - back, tall, wide).slices] = sites
    return truth, survey
