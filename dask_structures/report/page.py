"""`write_report`: one self-contained page about a label store."""

import hashlib
from base64 import b64encode
from functools import partial
from importlib.resources import files
from typing import Any, NamedTuple

import numpy as np

from dask_structures.api.evaluation import Evaluation, evaluate
from dask_structures.api.labels import LabelStore, as_labels
from dask_structures.errors import StructuresError
from dask_structures.io.exports.labelled import background
from dask_structures.io.files import write_whole
from dask_structures.io.location import Location
from dask_structures.io.opening import Place, as_place, pair_masks
from dask_structures.io.table import FAILED, OK, VANISHED
from dask_structures.jobs.gallery import Gallery, Thumbnail
from dask_structures.jobs.ranking import ImageRows
from dask_structures.model.encoding import EncodingOptions
from dask_structures.report import facts, listings, plot, ranks
from dask_structures.report.embedding import embedded_picture, embedded_plot
from dask_structures.report.plot.corpus import histogram
from dask_structures.report.ranks import Ranking
from dask_structures.report.text import decimal

_MARK = b'<!doctype html>\n<!-- dask-structures report: "dask-structures report" may replace it -->'
_SIDE = 480
_SHOWN = 12
_WORST = 6


class _Card(NamedTuple):
    name: str
    caption: str
    picture: str
    truth: str | None
    missing: str


def write_report(
    labels: LabelStore | Place,
    file: Place,
    masks: Any = None,
    *,
    class_name: str | int | None = None,
    threshold: float | None = None,
    source: Any = None,
    unfinished: bool = False,
    overwrite: bool = False,
    storage_options: dict[str, Any] | None = None,
    source_options: dict[str, Any] | None = None,
    encoding: EncodingOptions | None = None,
    **meaning: Any,
) -> str:
    """Write a store's counts, failures, shares, galleries and table, and with `masks` its scores.

    `source` is where the images are, if not where they were labelled. `storage_options` are those
    of the store and the file, and `source_options` those of images and masks. The rest are as for
    `evaluate`. Returns the file's path.
    """
    labels, place = as_labels(labels, storage_options), Location.of(file, storage_options)
    snapshot = labels.snapshot
    notes = snapshot.notes(unfinished)
    _check_destination(place, overwrite)
    labels = LabelStore(snapshot, snapshot.threshold(threshold, class_name) or labels.threshold)
    if labels.threshold:
        class_id, level = labels.threshold
        notes.append(f"{labels.classes[class_id]} is wherever its probability is {level:g} or more")
    images = ranks.image_rows(labels)
    read = snapshot.reader(labels.threshold, probability=False)
    gallery = Gallery(snapshot, read, images, source, source_options)
    rankings = [ranks.by_structure(images, labels.classes, class_name)]
    if snapshot.recipe["has_probability"]:
        rankings.append(ranks.by_uncertainty(images))
    values = _overview(labels, images, rankings) | {"notes": notes, "scores": None}

    drawn = gallery.thumbnails([at for ranking in rankings for at in ranking.top(_SHOWN)], _SIDE)
    values["galleries"] = {r.title: _cards(images, r, r.top(_SHOWN), drawn) for r in rankings}
    if masks is not None:
        masks, options = (
            as_place(masks, source_options),
            encoding or EncodingOptions.parse(**meaning),
        )
        scores = evaluate(labels, masks, unfinished=True, encoding=options)
        rankings.append(ranks.by_accuracy(images, scores.scores))
        values["scores"] = _scores(scores, class_name)
        values["worst"] = _worst(gallery, rankings[-1], masks, options)
    values["table"] = listings.image_table(images, labels.classes, rankings)
    write_whole(place, _render(values))
    return str(place)


def _check_destination(place: Location, overwrite: bool) -> None:
    if place.fs.isdir(place.path):
        raise StructuresError(f"{place} is a folder: name a file, such as {place / 'report.html'}")
    if overwrite or not place.fs.exists(place.path):
        return
    if place.fs.cat_file(place.path, start=0, end=len(_MARK)) != _MARK:
        raise StructuresError(
            f"{place} exists and is not a dask-structures report: pass --overwrite, or choose "
            "another file"
        )


def _overview(labels: LabelStore, images: ImageRows, rankings: list[Ranking]) -> dict[str, Any]:
    snapshot, status = labels.snapshot, images.column("status")
    labelled, last = status == OK, snapshot.attributes.get("summary")
    pixels = images.column("height")[labelled].astype(float) @ images.column("width")[labelled]
    figures = {"labelled": f"{labelled.sum():,}", "failed": f"{(status == FAILED).sum():,}"}
    if vanished := (status == VANISHED).sum():
        figures["gone from the source"] = f"{vanished:,}"
    figures["megapixels"] = _rounded(pixels / 1e6)
    if last and last["made"] and last["seconds"]:
        figures["images a second in the last run"] = _rounded(last["made"] / last["seconds"])
    return {
        "title": snapshot.store.place.name,
        "labelled": int(labelled.sum()),
        "figures": figures,
        "run": facts.run_facts(snapshot),
        "model": facts.stored_model_facts(snapshot),
        "classes": facts.class_shares(labels.classes, facts.labelled_sites(images.table)),
        "clear": background(labels.classes),
        "histograms": {
            f"Images by {ranking.measure}": embedded_plot(partial(histogram, ranking), 5.2, 2.4)
            for ranking in rankings
            if not np.isnan(ranking.values).all()
        },
        "failures": listings.failures(images),
    }


def _rounded(value: float) -> str:
    return decimal(value, 0 if value >= 100 else 1 if value >= 1 else 3)


def _scores(scores: Evaluation, class_name: str | int | None) -> dict[str, Any]:
    plots = {"Confusion": partial(plot.confusion, scores)}
    if scores.scores.tally.histograms.any():
        plots["Calibration"] = partial(plot.calibration, scores)
        named = class_name is not None or len(scores.classes) == 2
        if not named or scores.curve(class_name):
            plots["ROC"] = partial(plot.roc, scores, class_name)
            plots["Precision and recall"] = partial(plot.precision_recall, scores, class_name)
    return {
        "counts": scores.scores,
        "figures": facts.headline_scores(scores),
        "groups": facts.class_scores(scores),
        "plots": {title: embedded_plot(draw, 5.2, 4) for title, draw in plots.items()},
    }


def _worst(
    gallery: Gallery, accuracy: Ranking, masks: Any, options: EncodingOptions
) -> list[_Card]:
    images, encoding = gallery.images, gallery.labels.encoding.reused(options)
    chosen = [at for at in accuracy.top(_WORST) if accuracy.values[at] < 1]
    # Paired among all the names, as they were for the scores.
    present = np.flatnonzero(images.column("status") != VANISHED)
    paired = pair_masks(masks, images.column("name")[present].tolist(), encoding.attribute)
    own = {at: paired[np.searchsorted(present, at)] for at in chosen}
    return _cards(images, accuracy, chosen, gallery.thumbnails(chosen, _SIDE, own, encoding))


def _cards(
    images: ImageRows, ranking: Ranking, chosen: list[int], drawn: dict[int, Thumbnail]
) -> list[_Card]:
    names, cards = images.column("name"), []
    for at in chosen:
        picture, truth, missing = drawn[at]
        true = None if truth is None else embedded_picture(truth)
        cards.append(
            _Card(names[at], ranking.caption(at), embedded_picture(picture), true, missing)
        )
    return cards


def _render(values: dict[str, Any]) -> bytes:
    script = (files(__package__) / "templates/table.js").read_text("utf-8")
    digest = b64encode(hashlib.sha256(script.encode()).digest()).decode()
    template = facts.templates().get_template("page.html")
    return _MARK + b"\n" + template.render(values, script=script, script_digest=digest).encode()
