"""Lazy results over Dask arrays of images, as map-blocks with a halo."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby
from typing import Any

import dask.array as da
import numpy as np

from dask_structures.io.cubes import Packing
from dask_structures.io.images import ArrayReader, Selection, sample_runs, settle
from dask_structures.io.ingested import Ingested
from dask_structures.io.mosaic import Mosaic
from dask_structures.io.table import OK
from dask_structures.io.views import Cutout, View, tiles_of
from dask_structures.model.grid import Grid, Window
from dask_structures.model.intake import Intake
from dask_structures.model.picture import Header

_LEAST_HALOS_PER_TILE = 4


@dataclass(frozen=True)
class SiteMap:
    """A function from a view to its core's `(layer, y, x)` values, and what it needs."""

    name: str
    function: Callable[[View], np.ndarray]
    layers: int
    dtype: Any
    intake: Intake
    reach: int
    selection: Selection
    packing: Packing = field(default_factory=Packing)

    def reader(self, image: np.ndarray) -> ArrayReader:
        return ArrayReader(self.packing.unpack(image), self.selection)


def map_sites(images: Any, grid: Grid, sites: SiteMap) -> da.Array:
    """Map `(..., y, x, channel)` to `(..., y, x, layer)` of sites, however it is chunked."""
    leading = images.ndim - 3
    if not isinstance(images, da.Array):
        per_task = max(1, (1 << 23) // (grid.size[0] * grid.size[1]))
        chunks = (*[*[1] * (leading - 1), per_task][:leading], -1, -1, -1)
        images = da.from_array(images, chunks, name=False)
    windows = [Window(0, 0, *grid.shape)]
    if images.numblocks[-3:-1] != (1, 1) and grid.size == grid.working_size:
        windows = tiles_of(grid, max(*images.chunksize[-3:-1], _LEAST_HALOS_PER_TILE * sites.reach))
    whole = dict.fromkeys(range(leading, images.ndim), -1)
    # Every tile of an image must see its grey levels alike.
    overview = []
    if len(windows) > 1 and sites.packing.dtype(images.dtype) != np.uint8:
        down, across = (
            np.r_[*(slice(a, a + n) for a, n in sample_runs(size))] for size in grid.size
        )
        overview = [images[..., down, :, :][..., across, :].rechunk(whole)]

    def tile(window: Window) -> da.Array:
        cutout = Cutout.around(window, grid, sites.reach) if len(windows) > 1 else Cutout()
        pixels = images if cutout.pixels is None else images[..., *cutout.pixels.slices, :]
        return da.map_blocks(
            partial(_map_block, sites, grid, cutout),
            pixels.rechunk(whole),
            *overview,
            chunks=(*images.chunks[:leading], (window.height,), (window.width,), (sites.layers,)),
            meta=np.empty((0,) * images.ndim, sites.dtype),
            token=sites.name,
        )

    rows = groupby(windows, lambda window: window.top)
    return da.block([[[tile(window)] for window in row] for _, row in rows])


def _map_block(
    sites: SiteMap, grid: Grid, cutout: Cutout, block: np.ndarray, overview: Any = None
) -> np.ndarray:
    results = []
    for index in np.ndindex(block.shape[:-3]):
        reader = sites.reader(block[index])
        sampled = reader if overview is None else sites.reader(overview[index])
        picture = reader.read(grid.working_size if cutout.pixels is None else None)
        view = View.of(picture, settle(sites.intake, sampled), grid.site, cutout)
        results.append(np.moveaxis(sites.function(view), 0, -1))
    return np.stack(results).reshape(*block.shape[:-3], *results[0].shape)


def lazy_mosaic(mosaic: Mosaic) -> da.Array:
    """One chunk per stored tile."""
    heights = {window.top: window.height for window in mosaic.windows}
    widths = {window.left: window.width for window in mosaic.windows}
    chunks = (tuple(heights.values()), tuple(widths.values()), *mosaic.shape[2:])
    meta = np.empty((0,) * mosaic.ndim, mosaic.dtype)
    return da.from_array(mosaic, chunks, name=False, fancy=False, meta=meta)


def corpus_stacks(corpus: Ingested) -> list[tuple[Header, list[str], da.Array]]:
    """A corpus's images as `(image, y, x, channel)` stacks of one size and kind each."""
    table, stacks = corpus.table, dict[Any, tuple[list[str], list[da.Array]]]()
    # A part holds images of one kind, in the order of their names.
    images = sorted(
        (table["part"][row], table["offset"][row], index, row)
        for index, row in enumerate(corpus.bounds[:-1])
        if table["status"][row] == OK
    )

    def run_of(item: tuple[int, Any]) -> Any:
        position, (part, offset, _, row) = item
        return part, offset - position, table.header(row)

    runs = [[image for _, image in run] for _, run in groupby(enumerate(images), run_of)]
    for run in sorted(runs, key=lambda run: run[0][2]):
        (part, *_), _, indices, rows = zip(*run, strict=True)
        header = table.header(rows[0])
        if table["tiles"][rows[0]] > 1:
            pixels = lazy_mosaic(corpus.mosaic(indices[0]))[None]
        else:
            start = table["offset"][rows[0]]
            pixels = da.from_zarr(corpus.store.part_array(part, "pixels"))[
                start : start + len(rows)
            ]
        names, pieces = stacks.setdefault((header, pixels.shape[3]), ([], []))
        names += [corpus.names[index] for index in indices]
        pieces.append(pixels)
    return [(header, *_by_name(*stack)) for (header, _), stack in stacks.items()]


def _by_name(names: list[str], pieces: list[da.Array]) -> tuple[list[str], da.Array]:
    """Images that a later run added lie in other parts than their neighbours."""
    order, stack = sorted(range(len(names)), key=names.__getitem__), da.concatenate(pieces)
    return sorted(names), stack if names == sorted(names) else stack[order]
