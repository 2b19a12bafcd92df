"""Know labelled images by their pixels, whatever their files' names, formats and dates."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from hashlib import sha256
from typing import Any, NamedTuple

import numpy as np

from dask_structures.errors import StructuresError
from dask_structures.io.images import ImageReader, Selection
from dask_structures.io.job_file import Labelled
from dask_structures.io.location import Location
from dask_structures.io.masks import Mask
from dask_structures.io.opening import open_source, pair_masks
from dask_structures.io.parts import Piece
from dask_structures.io.resampling import cropped
from dask_structures.io.results import Snapshot
from dask_structures.io.sources import Images
from dask_structures.io.store import FEATURES, Store
from dask_structures.io.table import FAILED, OK
from dask_structures.io.views import Tile
from dask_structures.jobs.fill import Filling, RunOptions
from dask_structures.model.grid import Grid, Window
from dask_structures.model.picture import Header

_WINDOW = 2048
_DIGITS = 24


class Content(NamedTuple):
    pixels: str
    labels: str
    """A digest of the mask, and of where the image lies on the ground."""


class Examples(NamedTuple):
    """Images that each have a mask."""

    images: Images
    masks: list[Mask | None]

    @classmethod
    def of(cls, where: Labelled, selection: Selection, attribute: str | None) -> "Examples":
        images = open_source(where.images, selection)
        paired = pair_masks(where.masks, images.names, attribute) if where.masks else None
        masks = paired or images.own_masks()
        if masks is None:
            raise StructuresError(f'{where.images} needs masks: add masks = "FOLDER" to the job')
        return cls(images, masks)._where([mask is not None for mask in masks])

    def named(self, names: Any) -> "Examples":
        return self._where([name in names for name in self.images.names])

    def _where(self, chosen: Any) -> "Examples":
        indices = np.flatnonzero(chosen)
        return Examples(self.images.take(indices), [self.masks[index] for index in indices])


@dataclass(frozen=True)
class _Digester:
    intake: None = None

    @property
    def recipe(self) -> dict[str, Any]:
        return {"classes": [], "digest": "sha256"}

    def grid(self, header: Header) -> Grid:
        return Grid(header.size, header.size, 1)

    def tile_side(self, header: Header) -> int:
        """One task reads a whole raster, window by window."""
        return max(header.size)

    def make(self, reader: ImageReader, grid: Grid, tile: Tile | None, mask: Mask | None) -> Piece:
        assert mask is not None
        content = Content(_digest(_pixels(reader)), _digest(_labels(mask, reader.header)))
        return Piece({"details": json.dumps(content._asdict())}, {})


def plan_digests(examples: Examples, cache: Location, options: RunOptions) -> Filling:
    """Only images whose file or mask has changed are decoded."""
    return Filling(Store(cache, FEATURES), _Digester(), *examples, options)


def contents_of(digests: Snapshot) -> dict[str, Content]:
    rows = digests.table.with_status(OK)
    return {name: Content(**rows.details(row)) for row, name in enumerate(rows["name"])}


def failures_of(snapshot: Snapshot) -> dict[str, str]:
    rows = snapshot.table.with_status(FAILED)
    return dict(zip(rows["name"], rows["reason"], strict=True))


def _pixels(reader: ImageReader) -> Iterator[Any]:
    header = reader.header
    read = partial(reader.read, None) if header.windowed else partial(cropped, reader.read())
    yield repr(tuple(header.size)).encode()
    for window in _windows(header.size):
        yield from (np.ascontiguousarray(array) for array in read(window) if array is not None)


def _labels(mask: Mask, header: Header) -> Iterator[Any]:
    sheet = mask.open(header)
    yield json.dumps([sheet.shape, header.georeference]).encode()
    for window in _windows(sheet.shape):
        marked = sheet.read(window)
        yield json.dumps([marked.marks[index] for index in marked.used()]).encode()
        yield marked.values


def _windows(size: tuple[int, int]) -> list[Window]:
    """Not the jobs' tiles, which may be tuned: registries rely on digests that never change."""
    height, width = size
    return [
        Window(top, left, min(_WINDOW, height - top), min(_WINDOW, width - left))
        for top in range(0, height, _WINDOW)
        for left in range(0, width, _WINDOW)
    ]


def _digest(buffers: Iterator[Any]) -> str:
    digest = sha256()
    for buffer in buffers:
        digest.update(buffer)
    return digest.hexdigest()[:_DIGITS]
