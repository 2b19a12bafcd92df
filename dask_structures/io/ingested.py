"""An ingested corpus as a source of images and masks."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from dask_structures.errors import BadImage, StructuresError
from dask_structures.io.images import ArrayReader, ImageReader, Selection
from dask_structures.io.location import Location
from dask_structures.io.masks import ArrayMask, Mask
from dask_structures.io.masks.base import Sheet
from dask_structures.io.mosaic import Mosaic
from dask_structures.io.results import Snapshot
from dask_structures.io.sources import Images
from dask_structures.io.store import CORPUS, Store
from dask_structures.io.table import OK, VANISHED, Table
from dask_structures.model.marks import BYTES
from dask_structures.model.picture import Header

_PIXELS_AT_ONCE = 1 << 23


@dataclass(frozen=True, eq=False)
class Ingested(Images):
    store: Store
    table: Table
    """The images' rows, failed ones too."""
    bounds: np.ndarray

    def take(self, indices: np.ndarray) -> Self:
        starts, counts = self.bounds[indices], self.bounds[indices + 1] - self.bounds[indices]
        bounds = np.r_[0, counts.cumsum()]
        rows = np.arange(bounds[-1]) + np.repeat(starts - bounds[:-1], counts)
        return replace(super().take(indices), table=self.table.take(rows), bounds=bounds)

    def readers(self) -> Iterator[ImageReader | BadImage]:
        table = self.table
        photos = self._read_whole(table.take((table["status"] == OK) & (table["tiles"] == 1)))
        for index, row in enumerate(self.bounds[:-1].tolist()):
            if table["status"][row] != OK:
                yield BadImage(table["reason"][row])
                continue
            array = next(photos) if table["tiles"][row] == 1 else self.mosaic(index)
            try:
                reader = ArrayReader(array, self.selection)
            except BadImage as error:
                yield error
                continue
            reader.header = table.header(row)
            yield reader

    def mosaic(self, index: int) -> Mosaic:
        """An image that is stored as tiles."""
        rows = self._rows(index)
        first = self.store.part_array(rows["part"][0], "pixels")
        windows = [rows.window(tile) for tile in range(len(rows))]
        read = partial(_read_window, self.store, rows, "pixels")
        return Mosaic((*rows.grid(0).size, first.shape[3]), first.dtype, windows, read)

    def own_masks(self) -> list[Mask | None] | None:
        has_mask = ['"mask"' in details for details in self.table["details"][self.bounds[:-1]]]
        masks: list[Mask | None] = [
            _StoredMask(self.store, self.table, self.bounds[index], self.bounds[index + 1])
            if present
            else None
            for index, present in enumerate(has_mask)
        ]
        return masks if any(has_mask) else None

    def _rows(self, index: int) -> Table:
        return self.table.take(slice(*self.bounds[index : index + 2]))

    def _read_whole(self, rows: Table) -> Iterator[np.ndarray]:
        for run in rows.runs(rows["rows"].astype(np.int64) * rows["columns"], _PIXELS_AT_ONCE):
            yield from (images[0] for images in self.store.read_rows(rows.take(run), "pixels"))


def open_ingested(place: Location, selection: Selection) -> Ingested:
    snapshot = Snapshot.open(place, CORPUS)
    if not snapshot.attributes["complete"] and not snapshot.attributes.get("sample"):
        raise StructuresError(f"{place} is unfinished: run its ingest command again")
    table = snapshot.table.take(snapshot.table["status"] != VANISHED)
    bounds = table.image_bounds()
    first = bounds[:-1]
    # Stored pixels cost about as much to label as a JPEG of a tenth their size.
    sizes = table["height"][first].astype(np.int64) * table["width"][first] // 3
    stamps = table["fingerprint"][first] + np.uint64(int(snapshot.recipe["id"], 16))
    return Ingested(
        place, table.image_names(), sizes, stamps, selection, snapshot.store, table, bounds
    )


def _read_window(
    store: Store, rows: Table, name: str, tile: int, window: tuple[slice, slice]
) -> np.ndarray:
    return np.asarray(
        store.part_array(rows["part"][tile], name)[rows["offset"].item(tile), *window]
    )


@dataclass(frozen=True, eq=False, slots=True)
class _StoredMask(Mask):
    store: Store
    table: Table
    start: int
    stop: int

    def __reduce__(self) -> Any:
        """Only its own rows travel to a task."""
        return _StoredMask, (self.store, self._rows(), 0, self.stop - self.start)

    @property
    def name(self) -> str:
        return f"the mask of {self.table['name'][self.start]} in {self.store.place}"

    @property
    def fingerprint(self) -> int:
        return self.table["fingerprint"].item(self.start)

    def open(self, header: Header | None) -> Sheet:
        rows = self._rows()
        legends = [rows.details(tile)["mask"]["legend"] for tile in range(len(rows))]
        if len(rows) == 1:
            values = self.store.read_rows(rows, "mask")[0][0]
            return ArrayMask(values, legends[0], self.name).open(header)
        # Each tile numbers its own marks.
        own = [[tuple(mark) for mark in legend or BYTES] for legend in legends]
        marks = list(dict.fromkeys(mark for legend in own for mark in legend))
        if len(marks) > 256:
            raise StructuresError(f"{self.name} holds over 256 values or colours")

        def read(tile: int, window: tuple[slice, slice]) -> np.ndarray:
            numbers = np.array([marks.index(mark) for mark in own[tile]], np.uint8)
            return numbers[_read_window(self.store, rows, "mask", tile, window)]

        windows = [rows.window(tile) for tile in range(len(rows))]
        mosaic = Mosaic(rows.grid(0).size, np.dtype(np.uint8), windows, read)
        return ArrayMask(mosaic, [list(mark) for mark in marks], self.name).open(header)

    def _rows(self) -> Table:
        return self.table.take(slice(self.start, self.stop))
