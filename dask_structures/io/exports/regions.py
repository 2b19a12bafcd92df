"""Connected regions of one class, with their areas, scores and outlines."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np

from dask_structures.io.exports.labelled import Labelled, Piece, pixel_edges
from dask_structures.io.masks.regions import GDAL_PAINTING


class RegionFilter(NamedTuple):
    classes: Collection[int]
    min_score: float = 0
    min_area: int = 0


class Region(NamedTuple):
    class_id: int
    area: int
    """In pixels."""
    score: float | None
    """The mean probability of its class."""
    sites: tuple[slice, slice]
    """Its box, in the piece."""


class RegionMap(NamedTuple):
    """The regions of one piece. Sites that share a side are connected."""

    ids: np.ndarray
    regions: dict[int, Region]
    down: np.ndarray
    """The pixel at which each row of sites starts, and then the end."""
    across: np.ndarray

    def outlines(self) -> Iterator[tuple[Region, list[np.ndarray]]]:
        """Each region's outer ring and then its holes, closed, as x and y of pixel corners."""
        from rasterio import Affine
        from rasterio.features import shapes

        kept = np.zeros(self.ids.max() + 1, bool)
        kept[list(self.regions)] = True
        with GDAL_PAINTING:  # rasterio would take the identity for a lost georeference
            found = list(shapes(self.ids, kept[self.ids], transform=Affine.translation(1, 1)))
        for geometry, number in found:
            rings = (np.array(ring, np.int64) - 1 for ring in geometry["coordinates"])
            pixels = [
                np.stack([self.across[x], self.down[y]], 1) for x, y in map(np.transpose, rings)
            ]
            yield self.regions[int(number)], pixels


def region_maps(image: Labelled, wanted: RegionFilter) -> Iterator[RegionMap]:
    down, across = pixel_edges(image.grid)
    for piece in image.pieces():
        top, left, height, width = piece.window
        yield _map(piece, down[top : top + height + 1], across[left : left + width + 1], wanted)


def signed_area(ring: np.ndarray) -> float:
    """Positive for a closed ring that runs anticlockwise where y points up."""
    x, y = (ring - ring[0]).T
    return float(x[:-1] @ y[1:] - x[1:] @ y[:-1]) / 2


def _map(piece: Piece, down: np.ndarray, across: np.ndarray, wanted: RegionFilter) -> RegionMap:
    import cv2

    ids = np.zeros(piece.label.shape, np.int32)
    regions: dict[int, Region] = {}
    heights, widths, first = np.diff(down), np.diff(across), 0
    for class_id in wanted.classes:
        inside = piece.label == class_id
        if not inside.any():
            continue
        count, own, boxes, _ = cv2.connectedComponentsWithStats(
            inside.view(np.uint8), connectivity=4
        )
        numbers, pixels = own[inside], np.outer(heights, widths)[inside]
        ids[inside] = numbers + first
        areas = np.bincount(numbers, pixels, count)
        kept = areas >= max(wanted.min_area, 1)
        scores = None
        if piece.score is not None:
            scores = np.bincount(numbers, pixels * piece.score[inside], count) / areas.clip(1)
            kept &= scores >= wanted.min_score
        for number in np.flatnonzero(kept).tolist():
            x, y, width, height, _ = boxes[number].tolist()
            score = None if scores is None else round(float(scores[number]), 5)
            box = slice(y, y + height), slice(x, x + width)
            regions[first + number] = Region(class_id, int(areas[number]), score, box)
        first += count - 1
    return RegionMap(ids, regions, down, across)
