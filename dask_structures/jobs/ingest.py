"""Decode a source's images, with their masks, into a zarr corpus."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from dask_structures.io.images import ImageReader
from dask_structures.io.location import Location
from dask_structures.io.masks import Mask
from dask_structures.io.parts import Piece
from dask_structures.io.sources import Images
from dask_structures.io.store import CORPUS, Store
from dask_structures.io.views import Tile
from dask_structures.jobs.fill import Filling, RunOptions
from dask_structures.model.grid import Grid
from dask_structures.model.picture import Header

TILE = 2048


@dataclass(frozen=True)
class Ingester:
    """Keeps pixels upright and in their own number type. No-data becomes an alpha channel."""

    tile_pixels: int
    intake: None = None

    @property
    def recipe(self) -> dict[str, Any]:
        return {"classes": [], "tile": self.tile_pixels}

    def grid(self, header: Header) -> Grid:
        return Grid(header.size, header.size, 1)

    def tile_side(self, header: Header) -> int:
        return self.tile_pixels

    def make(self, reader: ImageReader, grid: Grid, tile: Tile | None, mask: Mask | None) -> Piece:
        window = tile.window if tile else None
        pixels, valid = reader.read(None, window)
        pixels = np.atleast_3d(pixels)
        # An image's tiles must have the same channels, whichever of them lack data.
        if valid is not None or window is not None:
            opaque = np.iinfo(pixels.dtype).max if pixels.dtype.kind in "iu" else 1
            alpha = np.full(pixels.shape[:2], opaque, pixels.dtype)
            pixels = np.dstack([pixels, alpha if valid is None else alpha * valid])
        variables: dict[str, Any] = {"pixels": (("image", "y", "x", "channel"), pixels[None])}
        if mask is None:
            return Piece({}, variables)
        values, legend = mask.raw(reader.header, window)
        dims = ("y", "x") if values.shape == pixels.shape[:2] else ("block_y", "block_x")
        variables["mask"] = ("image", *dims), values[None]
        return Piece({"mask": {"legend": legend}}, variables)


def plan_ingest(
    images: Images, place: Location, masks: list[Mask | None] | None, options: RunOptions
) -> Filling:
    return Filling(Store(place, CORPUS), Ingester(TILE), images, masks, options)
