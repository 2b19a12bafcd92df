"""What the report and the notebook displays both say, ready for their templates."""

from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from dask_structures.api.evaluation import Evaluation
from dask_structures.io.results import Snapshot
from dask_structures.io.table import OK, Table
from dask_structures.model.encoding import Encoding
from dask_structures.model.intake import Intake
from dask_structures.model.metrics import ratio
from dask_structures.model.serial import decode
from dask_structures.report.plot.style import colours
from dask_structures.report.text import counted, decimal, duration, percent, shown

Facts = dict[str, str]
"""Templates leave out the empty ones."""


class ClassShare(NamedTuple):
    name: str
    colour: str
    share: float


@cache
def templates() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(shown=shown, percent=percent, counted=counted, decimal=decimal)
    return environment


def class_shares(classes: Sequence[str], sites: Any = None) -> list[ClassShare]:
    """From each class's count of sites, if that is known."""
    shares = np.full(len(classes), np.nan) if sites is None else ratio(sites, np.sum(sites))
    return list(map(ClassShare, classes, colours(len(classes)), shares.tolist()))


def labelled_sites(table: Table) -> np.ndarray:
    """How many sites have each class."""
    return np.where(table["status"] == OK, table["labelled"], 0) @ np.nan_to_num(table["share"])


def model_facts(
    preset: str, identifier: str, intake: Intake, encoding: Encoding, provenance: dict[str, Any]
) -> Facts:
    settings, training = provenance.get("settings", {}), ""
    if "images" in provenance:
        sites = counted(sum(provenance["sites"]), "site")
        training = f"{sites} of {counted(provenance['images'])}"
    intensity = intake.intensity_range
    return {
        "Preset": preset + ", for overhead images" * bool(settings.get("overhead")),
        "Model id": identifier,
        "Scale": _scale(intake),
        "Intensity range": "{:g} to {:g}".format(*intensity) if intensity else "",
        "Trained on": training,
        "Mask values": encoding.describe(),
        "Seed": str(settings.get("seed", "")),
        "Trained by": _release(provenance),
        "Note": settings.get("note", ""),
    }


def stored_model_facts(snapshot: Snapshot) -> Facts:
    recipe = snapshot.recipe
    intake, provenance = decode(recipe["intake"], {}), recipe["provenance"]
    return model_facts(recipe["preset"], recipe["model"], intake, snapshot.encoding, provenance)


def run_facts(snapshot: Snapshot) -> Facts:
    """From the store's root alone."""
    attributes, source = snapshot.attributes, snapshot.attributes["source"]
    facts = {"Images": "arrays in memory" if source == "memory" else source}
    facts["Store"] = str(snapshot.store.place)
    if last := attributes.get("summary"):
        work = f"{counted(last['made'])} in {duration(last['seconds'])}"
        if last["unchanged"]:
            work += f"; {last['unchanged']:,} had been done before"
        facts["Last run"] = work
        facts["Finished"] = attributes["finished"].replace("T", " ").replace("+00:00", " UTC")
        facts["Shrunk"] = f"{counted(last['shrunk'])}, to the model's scale" * bool(last["shrunk"])
        facts["Labelled by"] = _release(attributes)
    return facts


def headline_scores(scores: Evaluation) -> Facts:
    figures = {
        "accuracy": scores.accuracy,
        "mean recall": scores.mean_recall,
        "mean IoU": scores.mean_iou,
        "calibration error": scores.calibration_error,
    }
    return {name: decimal(value) for name, value in figures.items() if not np.isnan(value)}


def class_scores(scores: Evaluation) -> dict[str, dict[str, list[str]]]:
    """Groups of columns, with a row for each class."""
    figures = [scores.of_class(name) for name in scores.classes]

    def columns(digits: int, **keys: str) -> dict[str, list[str]]:
        return {
            title.replace("_", " "): [decimal(row[key], digits) for row in figures]
            for title, key in keys.items()
        }

    def false_positives(when: str) -> dict[str, list[str]]:
        kinds = {kind: f"{kind}_false_positives{when}" for kind in ("strict", "forgiving")}
        return columns(2, **kinds)

    main = columns(0, sites="sites") | columns(3, recall="recall", precision="precision", IoU="iou")
    groups = {"": main, "false positives per image": false_positives("")}
    if scores.scores.tally.histograms.any():
        main |= columns(3, AP="average_precision", ROC_area="roc_auc")
        groups[f"and at {scores.detection:.2%} recall"] = false_positives("_at_detection")
    return groups


def _scale(intake: Intake) -> str:
    if not intake.native and intake.longest_side:
        return f"a longest side of {intake.longest_side:,} pixels at most"
    if not intake.native and intake.pixel_size:
        return f"{intake.pixel_size:g} m per pixel"
    return "native"


def _release(record: dict[str, Any]) -> str:
    return f"dask-structures {record['release']}" if "release" in record else ""
