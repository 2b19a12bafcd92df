"""Plots of an evaluation."""

import numpy as np
from matplotlib.axes import Axes

from dask_structures.api.evaluation import Evaluation
from dask_structures.errors import StructuresError
from dask_structures.model.metrics import Curve, ratio
from dask_structures.model.threshold import class_of_interest
from dask_structures.report.plot import style

_UNIT = (-0.015, 1.015)


def roc(scores: Evaluation, class_name: str | int | None = None, *, ax: Axes | None = None) -> Axes:
    """Each class against the rest or, of two, the second. A dot marks the labels as they are."""
    curves = _curves(scores, class_name)
    ax = _unit_chart(ax, "ROC", "false positive rate", "recall", len(curves))
    ax.plot([0, 1], [0, 1], color=style.GUIDE, linestyle="--", linewidth=1)
    sites = scores.confusion
    wrong = ratio(sites.sum(axis=0) - sites.diagonal(), sites.sum() - sites.sum(axis=1))
    palette, entries = style.colours(len(scores.classes)), []
    for c, curve in curves.items():
        points = np.append(0, curve.false_positive_rate), np.append(0, curve.recall)
        (line,) = ax.plot(*points, color=palette[c], linewidth=2)
        _dot(ax, wrong[c], scores.scores.tally.recall[c], palette[c])
        entries.append((line, f"{style.literal(scores.classes[c])}, area {curve.roc_auc:.3f}"))
    style.legend(ax, entries, **style.beside(len(entries), "lower right"))
    return ax


def precision_recall(
    scores: Evaluation, class_name: str | int | None = None, *, ax: Axes | None = None
) -> Axes:
    """Each class against the rest or, of two, the second. A dot marks the labels as they are."""
    curves = _curves(scores, class_name)
    ax = _unit_chart(ax, "Precision and recall", "recall", "precision", len(curves))
    palette, tally, entries = style.colours(len(scores.classes)), scores.scores.tally, []
    for c, curve in curves.items():
        # In steps, whose area is the average precision.
        points = np.append(0, curve.recall), np.append(curve.precision[0], curve.precision)
        (line,) = ax.plot(*points, color=palette[c], linewidth=2, drawstyle="steps-pre")
        _dot(ax, tally.recall[c], tally.precision[c], palette[c])
        name = style.literal(scores.classes[c])
        entries.append((line, f"{name}, AP {curve.average_precision:.3f}"))
    style.legend(ax, entries, **style.beside(len(entries), "lower left"))
    return ax


def confusion(scores: Evaluation, *, ax: Axes | None = None) -> Axes:
    """How each true class's sites were labelled. A row sums to 100%."""
    ax = style.axes_or_new(ax)
    sites = scores.confusion
    style.share_matrix(ax, ratio(sites, sites.sum(axis=1, keepdims=True)), scores.classes)
    ax.set(title="Confusion", xlabel="label", ylabel="truth")
    return ax


def calibration(scores: Evaluation, *, ax: Axes | None = None) -> Axes:
    """How often the best class is right, by its probability. Bars show where the sites lie."""
    _need_probabilities(scores)
    sites, confidence, right = scores.scores.tally.reliability
    ax = _unit_chart(ax, "Calibration", "probability of the best class", "share that is right")
    width, used = 1 / len(sites), sites > 0
    starts = np.arange(len(sites)) * width
    bars = ax.bar(
        starts + width / 2, sites / sites.sum(), width * 0.9, color=style.GUIDE, alpha=0.4
    )
    (ideal,) = ax.plot([0, 1], [0, 1], color=style.GUIDE, linestyle="--", linewidth=1)
    points = confidence[used] / sites[used], right[used] / sites[used]
    (line,) = ax.plot(*points, "o-", color=style.INK, linewidth=2, markersize=4)
    ax.set_xlim(starts[used][0] - 0.015, _UNIT[1])
    model = f"model, error {scores.calibration_error:.3f}"
    style.legend(
        ax, [(line, model), (ideal, "ideal"), (bars[0], "share of sites")], loc="upper left"
    )
    return ax


def _curves(scores: Evaluation, class_name: str | int | None) -> dict[int, Curve]:
    _need_probabilities(scores)
    chosen = style.commonest(scores.confusion.sum(axis=1))
    if class_name is not None or len(scores.classes) == 2:
        chosen = [class_of_interest(scores.classes, class_name)]
    curves = {c: curve for c in chosen if (curve := scores.scores.tally.curve(c))}
    if not curves:
        raise StructuresError(f"the masks hold no site of {scores.classes[chosen[0]]!r}")
    return curves


def _need_probabilities(scores: Evaluation) -> None:
    if not scores.scores.tally.histograms.any():
        raise StructuresError("this plot needs probabilities: label again with --probabilities")


def _unit_chart(ax: Axes | None, title: str, across: str, up: str, lines: int = 1) -> Axes:
    ax = style.axes_or_new(ax, 4.6 if lines <= style.MOST_INSIDE else 6.2)
    style.chart(ax, title, across, up)
    ax.set(xlim=_UNIT, ylim=_UNIT)
    return ax


def _dot(ax: Axes, x: float, y: float, colour: str) -> None:
    ax.plot(x, y, "o", color=colour, markeredgecolor="white", markersize=8, zorder=3, clip_on=False)
