"""One image's labels, in pieces of bounded size, as every format's writer takes them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from dask_structures.io.results import SiteReader
from dask_structures.io.table import Table
from dask_structures.model.encoding import BACKGROUND
from dask_structures.model.grid import Grid, Window
from dask_structures.model.model import Sites
from dask_structures.model.picture import Header

_SITES_IN_ONE_PIECE = 1 << 23


class Piece(NamedTuple):
    window: Window
    """In sites."""
    label: np.ndarray
    score: np.ndarray | None
    """The probability of each site's own label."""

    @classmethod
    def of(cls, window: Window, sites: Sites) -> "Piece":
        label, probability = sites
        if probability is None:
            return cls(window, label, None)
        own = np.minimum(label, len(probability) - 1)[None]
        return cls(window, label, np.take_along_axis(probability, own, 0)[0])


class Labelled(NamedTuple):
    name: str
    header: Header
    grid: Grid
    classes: tuple[str, ...]
    pieces: Callable[[], Iterable[Piece]]
    """The whole image as one piece or, if it has very many sites, its tiles."""


def read_labelled(read: SiteReader, rows: Table, classes: tuple[str, ...]) -> Iterator[Labelled]:
    """The images of some rows, which hold every tile of each."""
    bounds = rows.image_bounds()
    whole = read(rows.take(bounds[:-1][np.diff(bounds) == 1]))
    for start, stop in zip(bounds[:-1].tolist(), bounds[1:].tolist(), strict=True):
        pieces: Callable[[], Iterable[Piece]]
        if stop - start == 1:
            pieces = partial(list, [Piece.of(rows.window(start), next(whole))])
        else:
            pieces = partial(_tiles, read, rows.take(slice(start, stop)))
        yield Labelled(rows["name"][start], rows.header(start), rows.grid(start), classes, pieces)


def _tiles(read: SiteReader, rows: Table) -> Iterable[Piece]:
    shape = rows.grid(0).shape
    tiles = (Piece.of(rows.window(row), sites) for row, sites in enumerate(read(rows)))
    if shape[0] * shape[1] > _SITES_IN_ONE_PIECE:
        return tiles
    label = np.empty(shape, np.uint8)
    score = np.empty(shape, np.float32) if read.with_probability else None
    for tile in tiles:
        label[tile.window.slices] = tile.label
        if score is not None:
            score[tile.window.slices] = tile.score
    return [Piece(Window(0, 0, *shape), label, score)]


def background(classes: Sequence[str]) -> int | None:
    """The class that gets no regions and no tint: `background`, or the first of just two."""
    if BACKGROUND in classes:
        return classes.index(BACKGROUND)
    return 0 if len(classes) == 2 else None


@lru_cache(maxsize=64)
def pixel_edges(grid: Grid, size: tuple[int, int] | None = None) -> tuple[np.ndarray, ...]:
    """Per axis, each site's first pixel and then the end, in the image at `size` or its own."""
    scales = np.divide(size or grid.size, grid.size)
    return tuple(np.ceil(grid.edges(axis) * scales[axis] - 0.5).astype(np.int64) for axis in (0, 1))


def as_pixels(
    image: Labelled, size: tuple[int, int] | None = None, side: int = 4096
) -> Iterator[tuple[Window, np.ndarray]]:
    """Windows that cover the image, at `size` or its own, each with a class per pixel."""
    down, across = pixel_edges(image.grid, size)
    for window, label, _ in image.pieces():
        rows = down[window.top : window.top + window.height + 1]
        columns = across[window.left : window.left + window.width + 1]
        for top, site_rows in _cuts(rows, side):
            for left, site_columns in _cuts(columns, side):
                band = label[site_rows[0] : site_rows[-1] + 1].take(site_columns, axis=1)
                pixels = band.take(site_rows - site_rows[0], axis=0)
                yield Window(top, left, *pixels.shape), pixels


def whole_mask(image: Labelled, size: tuple[int, int] | None = None) -> np.ndarray:
    mask = np.empty(size or image.grid.size, np.uint8)
    for window, pixels in as_pixels(image, size):
        mask[window.slices] = pixels
    return mask


def _cuts(edges: np.ndarray, side: int) -> Iterator[tuple[int, np.ndarray]]:
    """Runs of pixels, each as its start and the site under each pixel."""
    sites = np.arange(len(edges) - 1).repeat(np.diff(edges))
    for start in range(0, len(sites), side):
        yield int(edges[0]) + start, sites[start : start + side]
