"""The triangle of intrinsic dimensionality."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.patches import Patch, Polygon

from dask_structures.errors import StructuresError
from dask_structures.model.stages import UNLABELLED
from dask_structures.report.plot import style

if TYPE_CHECKING:
    import xarray as xr

_CORNERS = np.array([(0, 0), (0.5, math.sqrt(3) / 2), (1, 0)])
_MOST_PIXELS = 2_000_000
_EDGES = np.linspace(-0.05, 1.05, 133)
_CENTRES = (_EDGES[1:] + _EDGES[:-1]) / 2


def triangle(
    confidence: "xr.DataArray",
    labels: Any = None,
    classes: Sequence[str] | None = None,
    *,
    ax: Axes | None = None,
) -> Axes:
    """Where the pixels of `intrinsic_dimensionality` lie between flat, edge and junction.

    `labels` is a pixel model's Dataset, or an array of class ids with their names in `classes`.
    Each class gets the regions that hold half and nine tenths of it, and a dot at its mean.
    """
    if confidence.shape[-1] != 3 or confidence.ndim < 3:
        raise StructuresError("expected the result of intrinsic_dimensionality")
    if hasattr(labels, "data_vars"):
        labels, classes = labels["label"], classes or labels["category"].values.tolist()
    if labels is not None and labels.shape != confidence.shape[:-1]:
        raise StructuresError(
            f"the triangle needs a label for each of {confidence.shape[:-1]} pixels, "
            f"not {labels.shape}: use a pixel model's, or a mask"
        )
    every = slice(None, None, math.ceil(math.sqrt(confidence.size / 3 / _MOST_PIXELS)))
    points = np.asarray(confidence[..., every, every, :]).reshape(-1, 3) @ _CORNERS
    known = np.isfinite(points[:, 0])

    ax = style.axes_or_new(ax, 5.2, 4.8)
    outline = _frame(ax)
    if labels is None:
        density = np.ma.masked_equal(_histogram(points[known]), 0)
        cells = ax.pcolormesh(_EDGES, _EDGES, density, norm=LogNorm(0.5), cmap="Blues")
        cells.set_clip_path(outline)
        ax.figure.colorbar(cells, ax.inset_axes((0.88, 0.5, 0.03, 0.4)), label="pixels")
        return ax
    ids = np.asarray(labels[..., every, every]).ravel()
    known &= ids != UNLABELLED
    points, ids = points[known], ids[known].astype(np.intp)
    counts = np.bincount(ids)
    classes = classes or [f"class {c}" for c in range(len(counts))]
    if len(classes) < len(counts):
        raise StructuresError(f"the labels hold class {len(counts) - 1}, which has no name")
    palette, entries = style.colours(len(classes)), []
    for c in style.commonest(counts):
        _regions(ax, points[ids == c], palette[c], outline)
        entries.append((Patch(color=palette[c]), style.literal(classes[c], 18)))
    style.legend(ax, entries, loc="upper left")
    guide = "filled: 50% of a class\ndotted: 90%\npoint: its mean"
    ax.text(1.06, 0.955, guide, ha="right", va="top", fontsize="small", linespacing=1.5)
    return ax


def _frame(ax: Axes) -> Polygon:
    outline = Polygon(_CORNERS, fill=False, edgecolor=style.GUIDE, linewidth=1.2, zorder=3)
    ax.add_patch(outline)
    names = "i0D\nflat", "i1D\nedge", "i2D\njunction"
    for corner, name, rise in zip(_CORNERS, names, (-7, 5, -7), strict=True):
        side = "bottom" if rise > 0 else "top"
        ax.annotate(name, corner, (0, rise), textcoords="offset points", ha="center", va=side)
    ax.set(xlim=(-0.08, 1.08), ylim=(-0.12, 0.99), aspect="equal")
    ax.set_axis_off()
    return outline


def _histogram(points: np.ndarray) -> np.ndarray:
    return np.histogram2d(points[:, 1], points[:, 0], _EDGES)[0]


def _regions(ax: Axes, points: np.ndarray, colour: str, outline: Polygon) -> None:
    from scipy.ndimage import gaussian_filter

    bandwidth = points.std(axis=0).max() * len(points) ** (-1 / 6)  # Scott's rule
    density = gaussian_filter(_histogram(points), max(bandwidth / (_EDGES[1] - _EDGES[0]), 2))
    ranked = np.sort(density, axis=None)[::-1]
    levels = ranked[np.searchsorted(ranked.cumsum(), np.array([0.9, 0.5]) * ranked.sum())]
    surface = _CENTRES, _CENTRES, density
    filled = ax.contourf(*surface, [levels[1], 2 * ranked[0]], colors=colour, alpha=0.4)
    lines = ax.contour(*surface, levels, colors=colour, linewidths=1.3, linestyles=[":", "-"])
    for drawn in filled, lines:
        drawn.set_clip_path(outline)
    ax.plot(
        *points.mean(axis=0), "o", color=colour, markeredgecolor="white", markersize=8, zorder=4
    )
