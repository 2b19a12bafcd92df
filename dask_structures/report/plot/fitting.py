"""Plots of a model: what its prior learned, and how EM went."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from dask_structures.errors import StructuresError
from dask_structures.io.model_lookup import find_model
from dask_structures.kernels.quadtree import LEVEL_SHIFTS
from dask_structures.report.plot import style

_BY = "\N{MULTIPLICATION SIGN}"


def transitions(model: Any, *, axes: Any = None) -> np.ndarray:
    """The chance of a child's class given its parent's, on one axes per level from the root down.

    `model` is a fitted classifier, a shipped name or a path.
    """
    found = find_model(model)
    if found.tree is None:
        raise StructuresError(f"a {found.preset} model has no quad-tree")
    levels = range(len(found.tree.transitions))[::-1]
    side = 2.7 if len(found.classes) <= 4 else 3.4
    axes = style.grid_or_new(axes, len(levels), len(levels), side, side + 0.5)
    for ax, level in zip(axes, levels, strict=True):
        style.share_matrix(ax, found.tree.transitions[level], found.classes)
        parent, child = (1 << LEVEL_SHIFTS[above] for above in (level + 1, level))
        ax.set_title(f"{parent}{_BY}{parent} blocks to {child}{_BY}{child}", fontsize="medium")
        ax.set(xlabel="child", ylabel="parent")
        ax.label_outer()
    return axes


def convergence(model: Any, *, ax: Axes | None = None) -> Axes:
    """What each step of EM has gained, for a model's mixtures and tree or a `GaussianMixture`."""
    runs = _runs(model)
    ax = style.axes_or_new(ax, 5.4 if len(runs) <= style.MOST_INSIDE else 7)
    style.chart(ax, "EM convergence", "step", "mean log-likelihood gained")
    entries = []
    for name, colour, history in runs:
        (line,) = ax.plot(history - history[0], ".-", color=colour, linewidth=1.8)
        entries.append((line, name))
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    style.legend(ax, entries, **style.beside(len(entries), "best"))
    return ax


def _runs(model: Any) -> list[tuple[str, str, np.ndarray]]:
    if hasattr(model, "lower_bounds_"):
        runs = [("mixture", style.colours(1)[0], np.array(model.lower_bounds_))]
    else:
        found = find_model(model)
        history, palette = found.provenance.get("history", {}), style.colours(len(found.classes))
        runs = [
            (f"mixture of {style.literal(found.classes[c])}", palette[c], steps)
            for c, steps in enumerate(np.array(history.get("mixtures", ())).T[: style.MOST_CLASSES])
        ]
        runs.append(("quad-tree", style.INK, np.array(history.get("tree", ()))))
    if runs := [run for run in runs if len(run[2])]:
        return runs
    raise StructuresError("no part of this model was fitted by EM")
