"""How a notebook shows our objects. Nothing here decodes an image or starts a task."""

from collections import Counter
from pathlib import PurePosixPath
from typing import TYPE_CHECKING, Any

from dask_structures.api.corpus import Corpus
from dask_structures.api.evaluation import Evaluation
from dask_structures.api.labels import LabelStore
from dask_structures.io.location import Location
from dask_structures.io.sources import Files, Images
from dask_structures.model.model import Model
from dask_structures.report import facts
from dask_structures.report.text import byte_size, counted

if TYPE_CHECKING:
    from dask_structures.classifier import StructureClassifier

_LISTED = 3
_MOST_COUNTED = 100_000
"""Beyond so many images, a display counts neither file types nor class shares."""


def corpus_html(corpus: Corpus, images: Images) -> str:
    names = images.names
    told = {"Images": _place(corpus.source), "Masks": _place(corpus.masks)}
    if isinstance(images, Files):
        told["Size"] = byte_size(images.sizes.sum())
    if isinstance(images, Files) and len(names) <= _MOST_COUNTED:
        kinds = Counter(PurePosixPath(name).suffix.lower() for name in names)
        told["Types"] = ", ".join(f"{count:,} {kind}" for kind, count in kinds.most_common(6))
    shortened = [*names[:_LISTED], "…", names[-1]] if len(names) > _LISTED + 2 else names
    told["Names"] = ", ".join(shortened)
    return _card("Corpus", counted(len(names)), told)


def model_html(classifier: "StructureClassifier") -> str:
    if not hasattr(classifier, "model_"):
        settings = classifier.get_params(deep=False).items()
        told = {name: str(value) for name, value in settings if value is not None}
        return _card("StructureClassifier", "not fitted", told)
    model = classifier.model_
    known = facts.model_facts(
        model.preset, classifier.model_id_, model.intake, model.encoding, model.provenance
    )
    classes = facts.class_shares(model.classes, model.provenance.get("sites"))
    told, preset = _stages(model) | known, known["Preset"]
    return _card("StructureClassifier", preset, told | {"Preset": ""}, classes, "In training")


def labels_html(labels: LabelStore) -> str:
    snapshot, last = labels.snapshot, labels.snapshot.attributes.get("summary")
    told, sites, headline = facts.run_facts(snapshot), None, "unfinished"
    told["Model"] = "{preset} {model}".format_map(snapshot.recipe)
    if labels.threshold:
        class_id, level = labels.threshold
        told["Threshold"] = f"{labels.classes[class_id]} at a probability of {level:g} or more"
    if last:
        headline = counted(last["made"] + last["unchanged"])
        headline += f", {last['failed']:,} failed" * bool(last["failed"])
        told["First failures"] = "; ".join(map(": ".join, last["first_failures"][:_LISTED]))
        if (
            snapshot.attributes["table"]
            and last["images"] <= _MOST_COUNTED
            and not labels.threshold
        ):
            sites = facts.labelled_sites(snapshot.table)
    notes = snapshot.notes(allow_unfinished=True)
    classes = facts.class_shares(labels.classes, sites)
    return _card("LabelStore", headline, told, classes, "Classes", notes=notes)


def evaluation_html(scores: Evaluation) -> str:
    counts = scores.scores
    others = {"failed": counts.failed, "without a mask": counts.without_mask}
    others["vanished"] = counts.vanished
    parts = [f"{counted(len(counts.names))} scored"]
    parts += [f"{count:,} {state}" for state, count in others.items() if count]
    return _card(
        "Evaluation",
        ", ".join(parts),
        {},
        facts.class_shares(scores.classes),
        figures=facts.headline_scores(scores),
        groups=facts.class_scores(scores),
    )


def _stages(model: Model) -> facts.Facts:
    site, tree = model.features.site, model.tree
    prior = counted(len(tree.shifts), "quad-tree") if tree else "class priors"
    return {
        "Sites": "pixels"
        if site == 1
        else f"blocks of {site} \N{MULTIPLICATION SIGN} {site} pixels",
        "Stages": f"{type(model.features).__name__} → {type(model.evidence).__name__} → {prior}",
    }


def _place(place: Any) -> str:
    return "" if place is None else str(place) if isinstance(place, Location) else "an array"


def _card(
    kind: str,
    headline: str,
    told: facts.Facts,
    classes: list[facts.ClassShare] | None = None,
    classes_title: str = "",
    **more: Any,
) -> str:
    values: dict[str, Any] = {"notes": [], "figures": {}, "groups": {}} | more
    template = facts.templates().get_template("card.html")
    return template.render(
        values,
        kind=kind,
        headline=headline,
        told=told,
        classes=classes,
        classes_title=classes_title,
    )
