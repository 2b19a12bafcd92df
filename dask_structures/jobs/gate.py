"""What a candidate must score on the holdout to be promoted."""

import math
from typing import Any

import numpy as np

from dask_structures.errors import StructuresError
from dask_structures.io.job_file import CLASS_FIGURES, Gate
from dask_structures.jobs.evaluate import Scores
from dask_structures.model.metrics import ratio

_RESAMPLINGS = 400


def check_floors(gate: Gate, classes: tuple[str, ...]) -> None:
    for name in sorted(gate.floors.keys() - set(classes)):
        raise StructuresError(
            f"unknown key gate.floors.{name}: the classes are {', '.join(classes)}"
        )


def figures_of(scores: Scores, classes: tuple[str, ...]) -> dict[str, Any]:
    """The gate's metrics as `evaluate` defines them, in JSON. An undefined figure is None."""
    tally, sites = scores.tally, scores.tally.confusion.sum(axis=1)
    if np.count_nonzero(sites) < 2:
        raise StructuresError(
            f"the holdout has only {classes[sites.argmax()]!r} sites, and cannot judge a model: "
            "label more images, or give [holdout] a set of its own"
        )
    ranked = [1] if len(classes) == 2 else range(len(classes))
    precisions = [curve.average_precision for c in ranked if (curve := tally.curve(c))]
    return {
        "mean_iou": float(np.nanmean(tally.iou)),
        "mean_recall": float(np.nanmean(tally.recall)),
        "accuracy": tally.accuracy,
        "average_precision": float(np.mean(precisions)) if precisions else None,
        "skill": _sure_skill(scores.per_image),
        "per_class": {
            name: {"sites": int(sites[c])}
            | {figure: _defined(getattr(tally, figure)[c]) for figure in CLASS_FIGURES}
            for c, name in enumerate(classes)
        },
    }


def objections(
    gate: Gate, candidate: dict[str, Any], rivals: dict[int, dict[str, Any]]
) -> list[str]:
    """Why the candidate fails, if it does. `rivals` has earlier versions' figures by number."""
    found = []
    if candidate["skill"] <= gate.min_skill:
        found.append(
            f"it is not clearly better than chance: its skill is {candidate['skill']:.2f}, "
            f"and gate.min_skill is {gate.min_skill:g}"
        )
    # Against the best and not the last, or each run could lose another tolerance.
    if (best := best_of(gate, rivals)) is not None:
        own, other = candidate[gate.metric], rivals[best][gate.metric]
        if own < other - gate.tolerance:
            found.append(
                f"its {gate.metric} of {own:.4f} is over {gate.tolerance:g} below "
                f"the {other:.4f} of version {best}"
            )
    for name, floors in gate.floors.items():
        for figure, floor in floors.items():
            value = candidate["per_class"][name][figure]
            if value is None:
                found.append(f"its {figure} of {name} has a floor, but no sites to be measured on")
            elif value < floor:
                found.append(f"its {figure} of {name} is {value:.4f}, under the floor of {floor:g}")
    return found


def best_of(gate: Gate, rivals: dict[int, dict[str, Any]]) -> int | None:
    return max(rivals, key=lambda number: (rivals[number][gate.metric], number), default=None)


def _sure_skill(per_image: np.ndarray) -> float:
    """Mean recall, rescaled so that any guess gets 0: what 95% of reweighted holdouts reach.

    Whole images are weighted, since the sites of one are far from independent.
    """
    true, hits = per_image[:, 0], per_image[:, 2]
    present = true.any(axis=0)
    random, recalls = np.random.default_rng(0), []
    for _ in range(_RESAMPLINGS):
        weights = random.exponential(size=(len(true), 1))
        recall = ratio((weights * hits).sum(axis=0), (weights * true).sum(axis=0))
        recalls.append(recall[present].mean())
    chance = 1 / present.sum()
    return float((np.quantile(recalls, 0.05) - chance) / (1 - chance))


def _defined(value: float) -> float | None:
    return None if math.isnan(value) else float(value)
