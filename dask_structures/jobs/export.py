"""Write a label store's results in formats that other tools open."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from dask_structures.errors import StructuresError
from dask_structures.io.exports.coco import annotations, write_coco
from dask_structures.io.exports.folder import claim, file_stems
from dask_structures.io.exports.labelled import background, read_labelled
from dask_structures.io.exports.labelme import confirmed_stems
from dask_structures.io.exports.per_image import NEED_IMAGES, SUFFIXES, ImageWriter
from dask_structures.io.exports.pictures import source_images
from dask_structures.io.exports.regions import RegionFilter
from dask_structures.io.exports.table import write_csv, write_parquet
from dask_structures.io.location import Location
from dask_structures.io.results import SiteReader, Snapshot
from dask_structures.io.sources import Images
from dask_structures.io.table import COLUMNS, OK, Table
from dask_structures.jobs.batch import shares
from dask_structures.jobs.progress import log
from dask_structures.jobs.ranking import ImageRows, best
from dask_structures.jobs.runner import map_tasks
from dask_structures.model.threshold import class_of_interest

SINGLE_FILES = {"coco": "annotations.json", "parquet": "labels.parquet", "csv": "labels.csv"}
FORMATS = (*SUFFIXES, *SINGLE_FILES)
OVERLAY_SIDE = 4096
_CHANGED = (
    "it may have changed since it was labelled: label it again, or vouch for it with --source"
)


@dataclass(frozen=True)
class Exported:
    path: str
    """The one file, or the folder of many."""
    images: int
    failures: list[tuple[str, str]]
    """The labelled images that could not be exported, with the reasons."""


def export(
    labels: Snapshot,
    folder: str | os.PathLike[str] | Location,
    format: str = "png",
    *,
    threshold: float | None = None,
    class_name: str | int | None = None,
    by: str = "share",
    min_score: float | None = None,
    top: int | None = None,
    min_region_score: float = 0,
    min_area: int = 0,
    longest_side: int = OVERLAY_SIDE,
    source: Any = None,
    source_options: dict[str, Any] | None = None,
    unfinished: bool = False,
    overwrite: bool = False,
) -> Exported:
    """Export every labelled image, or those that `min_score` and `top` leave.

    An image's score is its `share` of the class of interest, or its `confidence`. A `threshold`
    on that class's probability makes the labels anew. Overlays and LabelMe files need the
    images: give the `source` if they have moved.
    """
    if format not in FORMATS:
        raise StructuresError(f"there is no format {format!r}: choose from {', '.join(FORMATS)}")
    if longest_side < 1:
        raise StructuresError(f"the longest side must be 1 or more, not {longest_side}")
    if (min_region_score and format not in ("coco", "geojson")) or (
        min_area and format not in ("coco", "geojson", "labelme")
    ):
        raise StructuresError(f"that limit on regions does not apply to {format}")
    for note in labels.notes(unfinished):
        log.warning(note)
    if min_region_score:
        labels.threshold(min_region_score, 0)  # which checks that there are probabilities
    folder, classes = Location.of(folder), labels.classes
    cut = labels.threshold(threshold, class_name)
    read = labels.reader(cut, probability=format in ("coco", "geojson"))

    images = ImageRows(labels.table)
    limited = min_score is not None or top is not None
    if cut and (limited or format in ("parquet", "csv")):
        images = recounted(images, read)
    chosen = np.flatnonzero(images.column("status") == OK)
    if limited:
        chosen = best(_scores(images, classes, by, class_name), top, min_score)
    maker = f"{format} {labels.recipe['model']}"

    if format in ("parquet", "csv"):
        columns = images.summary(classes)
        if limited:
            columns = {name: values[chosen] for name, values in columns.items()}
        file = folder / SINGLE_FILES[format]
        with claim(folder, [file.name], maker, overwrite):
            (write_csv if format == "csv" else write_parquet)(columns, file)
        return Exported(str(file), len(columns["name"]), [])

    wanted = [index for index in range(len(classes)) if index != background(classes)]
    if class_name is not None:
        wanted = [class_of_interest(classes, class_name)]
    regions = RegionFilter(wanted, min_region_score, min_area)
    if format == "coco":
        with claim(folder, [SINGLE_FILES[format]], maker, overwrite):
            return _export_coco(labels, read, images, np.sort(chosen), regions, folder)
    writer = ImageWriter(format, folder, labels.recipe["model"], regions, longest_side)
    return write_images(labels, read, images, chosen, writer, overwrite, source, source_options)


def _scores(
    images: ImageRows, classes: tuple[str, ...], by: str, class_name: str | int | None
) -> np.ndarray:
    if by == "share":
        return images.mean("share")[:, class_of_interest(classes, class_name)]
    if by == "confidence":
        return images.confidence()
    raise StructuresError(f"an image's score is its share or its confidence, not {by!r}")


def recounted(images: ImageRows, read: SiteReader) -> ImageRows:
    """With the class shares of the labels that `read` gives, under its threshold."""
    table, labelled = images.table, np.flatnonzero(images.column("status") == OK)
    parts = [images.rows_of(labelled[run]) for run in images.runs(labelled)]
    counted = map_tasks("count-labels", partial(_shares, read), parts)
    share = table["share"].copy()
    share[table["status"] == OK] = np.concatenate([share[:0], *counted])
    return ImageRows(Table({name: table[name] for name in COLUMNS} | {"share": share}))


def _shares(read: SiteReader, rows: Table) -> np.ndarray:
    found = np.full_like(rows["share"], np.nan)
    for row, sites in enumerate(read(rows)):
        found[row] = shares(sites.label.ravel(), found.shape[1])["share"] or np.nan
    return found


class _Part(NamedTuple):
    rows: Table
    stems: list[str]
    images: Images | None


def write_images(
    labels: Snapshot,
    read: SiteReader,
    images: ImageRows,
    chosen: np.ndarray,
    writer: ImageWriter,
    overwrite: bool,
    source: Any,
    source_options: dict[str, Any] | None,
) -> Exported:
    """Write the files of the images at these positions."""
    folder, chosen = writer.folder, np.sort(chosen)
    # Named among all the images, so that a file's name does not depend on the limits.
    stems = np.array(file_stems(images.column("name").tolist()), object)
    if writer.format == "labelme" and (done := confirmed_stems(folder)):
        chosen = chosen[np.array([stem not in done for stem in stems[chosen]], bool)]
        log.warning("%d confirmed files in %s stay as they are", len(done), folder)
    names, stems = images.column("name")[chosen].tolist(), stems[chosen]
    files = [stem + suffix for suffix in SUFFIXES[writer.format] for stem in stems]
    _spare_the_source(labels.attributes["source"], images, folder, files)

    pictures, changed = None, np.zeros(len(chosen), bool)
    if writer.format in NEED_IMAGES:
        pictures = source_images(labels, names, source, source_options)
        if source is None:
            stamps = pictures.stamps
            changed = (stamps != 0) & (stamps != images.column("fingerprint")[chosen])
    failures = [(names[index], _CHANGED) for index in np.flatnonzero(changed)]
    todo = np.flatnonzero(~changed)
    parts = [
        _Part(images.rows_of(chosen[some]), stems[some].tolist(), pictures and pictures.take(some))
        for some in (todo[run] for run in images.runs(chosen[todo]))
    ]
    task = partial(_write_part, read, labels.classes, writer)
    with claim(folder, files, f"{writer.format} {writer.model}", overwrite):
        for failed in map_tasks(f"export-{writer.format}", task, parts):
            failures += failed
    return Exported(str(folder), len(names) - len(failures), failures)


def _spare_the_source(source: str, images: ImageRows, folder: Location, files: list[str]) -> None:
    """Not even `--overwrite` replaces the images themselves."""
    root, target = (
        os.path.realpath(place) + "/" if "://" not in place else place.rstrip("/") + "/"
        for place in (source, str(folder))
    )
    if not (root.startswith(target) or target.startswith(root)):
        return
    originals = {(root + name).casefold() for name in images.column("name")}
    for file in files:
        if (target + file).casefold() in originals:
            raise StructuresError(f"{folder / file} is one of the images: choose another folder")


def _write_part(
    read: SiteReader, classes: tuple[str, ...], writer: ImageWriter, part: _Part
) -> list[tuple[str, str]]:
    readers = None
    if part.images is not None:
        part.images.check_visible()
        readers = part.images.readers()
    return writer.write_all(read_labelled(read, part.rows, classes), part.stems, readers)


def _export_coco(
    labels: Snapshot,
    read: SiteReader,
    images: ImageRows,
    chosen: np.ndarray,
    regions: RegionFilter,
    folder: Location,
) -> Exported:
    parts = [(images.rows_of(chosen[run]), run.start + 1) for run in images.runs(chosen)]
    results = map_tasks("export-coco", partial(_annotate, read, labels.classes, regions), parts)
    found: Iterator[str] = (text for result in results for text in result)
    listed = zip(
        *(images.column(key)[chosen].tolist() for key in ("name", "height", "width")), strict=True
    )
    categories = {index: labels.classes[index] for index in regions.classes}
    file = folder / SINGLE_FILES["coco"]
    write_coco(file, labels.recipe["model"], categories, listed, found)
    return Exported(str(file), len(chosen), [])


def _annotate(
    read: SiteReader, classes: tuple[str, ...], regions: RegionFilter, part: tuple[Table, int]
) -> list[str]:
    rows, first_id = part
    numbered = enumerate(read_labelled(read, rows, classes), first_id)
    return [text for number, image in numbered for text in annotations(image, number, regions)]
