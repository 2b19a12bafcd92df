"""The look that all plots share. It is set on their axes, and never in `rcParams`."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from dask_structures.errors import StructuresError
from dask_structures.io.exports.overlay import class_colours
from dask_structures.report.text import shown

INK = "#44546f"
"""For whatever is no class."""
GUIDE = "#9aa3ad"
MOST_CLASSES = 11
"""As many as the palette keeps apart for the colour-blind. Beyond, plots show the commonest."""
MOST_INSIDE = 4
"""A legend of more lines would hide them."""
_MOST_NUMBERED = 12
_MOST_NAMED = 40


def colours(n_classes: int) -> list[str]:
    return [f"#{bytes(colour).hex()}" for colour in class_colours(n_classes)]


def commonest(counts: np.ndarray) -> list[int]:
    """The classes to plot, in order of id, among those that occur."""
    order = np.argsort(-counts, kind="stable")[:MOST_CLASSES]
    return sorted(order[counts[order] > 0].tolist())


def literal(name: object, limit: int = 28) -> str:
    """Matplotlib would typeset whatever lies between dollar signs."""
    return shown(name, limit).replace("$", r"\$")


def axes_or_new(ax: Axes | None, width: float = 4.6, height: float = 3.8) -> Axes:
    return grid_or_new(ax, 1, 1, width, height)[0]


def grid_or_new(axes: Any, count: int, columns: int, width: float, height: float) -> Any:
    """A flat array of `count` axes. New ones each have this size in inches. Spare ones go blank."""
    if axes is None:
        import matplotlib.pyplot as plt

        columns = min(columns, count)
        rows = -(-count // columns)
        size = width * columns, height * rows
        axes = plt.subplots(rows, columns, figsize=size, layout="compressed")[1]
    axes = np.ravel(axes)
    if len(axes) < count:
        raise StructuresError(f"this plot needs {count} axes, not {len(axes)}")
    for spare in axes[count:]:
        spare.set_axis_off()
    return axes[:count]


def picture_size(shape: Sequence[float], side: float = 6.4) -> tuple[float, float]:
    """Inches across and down for a picture of this height and width."""
    aspect = float(np.clip(shape[0] / shape[1], 0.3, 1.6))
    return side / max(aspect, 1), side * min(aspect, 1)


def chart(ax: Axes, title: str, across: str, up: str) -> Axes:
    ax.set(title=title, xlabel=across, ylabel=up, axisbelow=True)
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(GUIDE)
    ax.tick_params(color=GUIDE)
    ax.grid(color=GUIDE, alpha=0.25, linewidth=0.7)
    return ax


def legend(ax: Axes, entries: Iterable[tuple[Artist, str]], **place: Any) -> None:
    if pairs := list(entries):
        handles, names = zip(*pairs, strict=True)
        # Older releases leave out a name that starts with an underscore.
        labels = [" " * name.startswith("_") + name for name in names]
        ax.legend(handles, labels, fontsize="small", edgecolor="none", handlelength=1.2, **place)


def beside(count: int, inside: str) -> dict[str, Any]:
    """The place for a legend of so many lines."""
    if count <= MOST_INSIDE:
        return {"loc": inside}
    return {"loc": "center left", "bbox_to_anchor": (1, 0.5)}


def class_key(ax: Axes, classes: Sequence[str], chosen: Iterable[int]) -> None:
    """Swatches in a row below the axes."""
    palette = colours(len(classes))
    entries = ((Patch(color=palette[c]), literal(classes[c], 20)) for c in chosen)
    legend(ax, entries, loc="upper center", bbox_to_anchor=(0.5, 0), ncols=4, columnspacing=1.2)


def share_matrix(ax: Axes, shares: np.ndarray, classes: Sequence[str]) -> None:
    """A class-by-class heat map of 0 to 1, with names and numbers where they fit."""
    count = len(classes)
    image = ax.imshow(shares, cmap="Blues", vmin=0, vmax=1, interpolation="nearest")
    ax.spines[:].set(color=GUIDE, linewidth=0.6)
    if count <= _MOST_NAMED:
        names, size = [literal(name, 16) for name in classes], min(10, 170 / count)
        ax.set_xticks(range(count), names, fontsize=size)
        if count * max(map(len, names)) > 24:
            for name in ax.get_xticklabels():
                name.set(rotation=40, ha="right", rotation_mode="anchor")
        ax.set_yticks(range(count), names, fontsize=size)
        ax.tick_params(length=0)
    if count > _MOST_NUMBERED:
        ax.figure.colorbar(image, ax=ax, shrink=0.7, format="{x:.0%}")
        return
    for (row, column), share in np.ndenumerate(shares):
        if share >= (0 if count <= 4 else 0.005):
            text = f"{share:.1%}" if count <= 4 else f"{share:.0%}"
            ink, size = "white" if share > 0.55 else "#1c2430", min(10, 36 / count + 3)
            ax.text(column, row, text, ha="center", va="center", color=ink, fontsize=size)
