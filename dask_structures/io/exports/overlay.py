"""Labels drawn over their image, and the one palette that every picture of results uses."""

import colorsys

import numpy as np

from dask_structures.model.grid import Grid
from dask_structures.model.stages import UNLABELLED

# Okabe and Ito's colours, then four of Paul Tol's: all safe for the colour-blind.
_SAFE = (
    *("0072b2", "e69f00", "cc79a7", "009e73", "f0e442", "56b4e9", "d55e00"),
    *("332288", "999933", "882255", "44aa99"),
)
_TINT = 0.35


def class_colours(n_classes: int) -> np.ndarray:
    """uint8 `(class, 3)`. A class keeps its colour however many there are."""
    colours = [tuple(bytes.fromhex(colour)) for colour in _SAFE[:n_classes]]
    for index in range(len(colours), n_classes):
        shade = colorsys.hsv_to_rgb(index * 0.618034 % 1, 0.65, 0.95 - 0.2 * (index % 3))
        colours.append(tuple(round(255 * level) for level in shade))
    return np.array(colours, np.uint8).reshape(-1, 3)


def draw_overlay(
    pixels: np.ndarray,
    label: np.ndarray,
    n_classes: int,
    grid: Grid | None = None,
    clear: int | None = None,
) -> np.ndarray:
    """Tint each class's area and outline it. Returns uint8 RGB of the size of `pixels`.

    `pixels` is the whole upright image, uint8 grey or RGB, at any scale. `label` has a class per
    site of `grid`, or of an even grid if there is none. Unlabelled sites stay as they are, and so
    does class `clear`, which is by default the first of just two.
    """
    import cv2

    if clear is None and n_classes == 2:
        clear = 0
    size = pixels.shape[:2]
    rows, columns = (_sites_under(size[axis], label.shape[axis], grid, axis) for axis in (0, 1))
    shown = label if clear is None else np.where(label == clear, np.uint8(UNLABELLED), label)
    palette = np.zeros((256, 1, 3), np.uint8)
    palette[:n_classes, 0] = class_colours(n_classes)
    shown = shown.astype(np.uint8, copy=False)
    colours = cv2.LUT(cv2.cvtColor(shown, cv2.COLOR_GRAY2RGB), palette)
    shown, colours = (sites.take(columns, axis=1).take(rows, axis=0) for sites in (shown, colours))

    picture = cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB) if pixels.ndim == 2 else pixels.copy()
    drawn = (shown != UNLABELLED).view(np.uint8)
    # Single pixels have no room for an outline, so they are tinted more.
    outlined = size[0] * size[1] >= 16 * label.size
    tint = _TINT if outlined else 0.55
    cv2.copyTo(cv2.addWeighted(picture, 1 - tint, colours, tint, 0), drawn, picture)
    if outlined:
        reach = np.ones((2 * max(1, round(max(size) / 600)) + 1,) * 2, np.uint8)
        border = cv2.morphologyEx(shown, cv2.MORPH_GRADIENT, reach) != 0
        cv2.copyTo(colours, drawn & border, picture)
    return picture


def _sites_under(n_pixels: int, n_sites: int, grid: Grid | None, axis: int) -> np.ndarray:
    edges = np.arange(n_sites + 1) if grid is None else grid.edges(axis)
    centres = (np.arange(n_pixels) + 0.5) * edges[-1] / n_pixels
    return np.searchsorted(edges[1:-1], centres, "right")
