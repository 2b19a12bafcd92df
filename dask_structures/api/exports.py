"""`export` and `review`: results out, and what to label next."""

from dataclasses import fields
from typing import Any

from dask_structures.api.labels import LabelStore, as_labels
from dask_structures.io.location import Location
from dask_structures.io.opening import Place
from dask_structures.jobs import export as exporting
from dask_structures.jobs import review as reviewing
from dask_structures.jobs.progress import log
from dask_structures.model.encoding import EncodingOptions


def export(
    labels: LabelStore | Place,
    folder: Place,
    format: str = "png",
    *,
    storage_options: dict[str, Any] | None = None,
    **options: Any,
) -> exporting.Exported:
    """Write labels as png, overlay, geotiff, geojson, coco, labelme, parquet or csv.

    The options are the command's: `threshold`, `class_name`, `by`, `min_score`, `top`,
    `min_region_score`, `min_area`, `longest_side`, `source`, `source_options`, `unfinished` and
    `overwrite`. `storage_options` are those of the store and the folder.
    """
    labels = as_labels(labels, storage_options)
    if labels.threshold and options.get("threshold") is None:
        options = {"class_name": labels.threshold.class_id} | options
        options["threshold"] = labels.threshold.level
    done = exporting.export(
        labels.snapshot, Location.of(folder, storage_options), format, **options
    )
    _log_failures(done.failures)
    return done


def review(
    labels: LabelStore | Place,
    folder: Place,
    top: int = 50,
    *,
    storage_options: dict[str, Any] | None = None,
    **options: Any,
) -> reviewing.Queue:
    """Write the least certain images, or with `masks` the likeliest label errors, for LabelMe.

    The options are the command's: `by`, `masks` and what they mean (`classes`, `ignore`, ...),
    `min_area`, `source`, `source_options`, `unfinished` and `overwrite`.
    """
    meaning = {field.name for field in fields(EncodingOptions)} & options.keys()
    encoding = EncodingOptions.parse(**{name: options.pop(name) for name in meaning})
    snapshot, place = (
        as_labels(labels, storage_options).snapshot,
        Location.of(folder, storage_options),
    )
    queue = reviewing.review(snapshot, place, top, encoding=encoding, **options)
    _log_failures(queue.failures)
    return queue


def _log_failures(failures: list[tuple[str, str]]) -> None:
    if failures:
        log.warning("%d images were not exported, such as %s: %s", len(failures), *failures[0])
