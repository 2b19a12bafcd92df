"""A published table, read only as far as it is used."""

from functools import lru_cache
from typing import Any

import numpy as np

from dask_structures.io.location import Location
from dask_structures.io.table import COLUMNS, Table
from dask_structures.io.zarr_arrays import open_array

_FEW_ROWS = 1024


class StoredTable(Table):
    """Reads a column whole when it is asked for, and only a chunk of each for a few rows."""

    def __init__(self, folder: Location) -> None:
        self._folder, self._whole = folder, dict[str, np.ndarray]()
        names = self._array("name")
        self._length, self._chunk_length = names.shape[0], names.chunks[0]
        self._chunk = lru_cache(4 * len(COLUMNS))(self._read_chunk)

    def __reduce__(self) -> tuple[type, tuple[Location]]:
        return StoredTable, (self._folder,)

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, column: str) -> np.ndarray:
        if column not in self._whole:
            self._whole[column] = _plain(self._array(column)[...])
        return self._whole[column]

    def take(self, rows: np.ndarray | slice) -> Table:
        wanted = range(len(self))[rows] if isinstance(rows, slice) else range(0)
        if not 0 < len(wanted) <= _FEW_ROWS or wanted.step != 1:
            return super().take(rows)
        length = self._chunk_length
        cuts = [
            (chunk, slice(max(wanted.start - chunk * length, 0), wanted.stop - chunk * length))
            for chunk in range(wanted[0] // length, wanted[-1] // length + 1)
        ]
        return Table.join(
            Table({column: self._chunk(column, chunk)[cut] for column in COLUMNS})
            for chunk, cut in cuts
        )

    def _array(self, column: str) -> Any:
        """Opened anew each time: once pruned, it must fail, and not read as blanks."""
        return open_array(self._folder / column)

    def _name_at(self, row: int) -> str:
        chunk, offset = divmod(row, self._chunk_length)
        return self._chunk("name", chunk)[offset]

    def _read_chunk(self, column: str, chunk: int) -> np.ndarray:
        array = self._array(column)
        return _plain(array[chunk * array.chunks[0] : (chunk + 1) * array.chunks[0]])


def _plain(values: np.ndarray) -> np.ndarray:
    """Text as Python strings, with one object for each run of equal ones."""
    if values.dtype.kind != "T":
        return values
    starts = np.flatnonzero(np.r_[True, values[1:] != values[:-1]][: len(values)])
    return values[starts].astype(object).repeat(np.diff(starts, append=len(values)))
