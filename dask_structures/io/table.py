"""A store's rows: one per image, or per tile of a large one."""

import json
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from dask_structures.model.grid import Grid, Window
from dask_structures.model.picture import Georeference, Header

OK, FAILED, VANISHED = "ok", "failed", "vanished"

COLUMNS: dict[str, tuple[Any, Any]] = {
    # column: (type, value where a row has none)
    "name": (object, ""),
    "status": (object, OK),
    "reason": (object, ""),
    # The image's file and mask, and the model and settings, that the row was made from.
    "fingerprint": (np.uint64, 0),
    "recipe": (object, ""),
    "model": (object, ""),
    # Where the data lie, along the first dimension of a part's arrays.
    "part": (object, ""),
    "offset": (np.int64, 0),
    "length": (np.int64, 0),
    # The row's window, in sites.
    "top": (np.int32, 0),
    "left": (np.int32, 0),
    "rows": (np.int32, 0),
    "columns": (np.int32, 0),
    # The whole image, upright and at the model's scale, in pixels.
    "height": (np.int32, 0),
    "width": (np.int32, 0),
    "working_height": (np.int32, 0),
    "working_width": (np.int32, 0),
    "site": (np.int32, 1),
    "tiles": (np.int32, 1),
    # JSON of what few rows have: the georeference, and a corpus's mask legend.
    "details": (object, ""),
    # How many sites have a class, each class's share of them, and their mean top probability.
    "labelled": (np.int64, 0),
    "share": (np.float64, ()),
    "confidence": (np.float32, None),
}


class Table:
    """Equally long columns."""

    def __init__(self, columns: Mapping[str, np.ndarray]) -> None:
        self._columns = columns

    @classmethod
    def of(cls, columns: Mapping[str, Any], n_classes: int) -> "Table":
        """From lists, as a `done` record holds them. A column of one value stands for all rows."""
        count, arrays = len(columns.get("name", ())), {}
        for column, (dtype, blank) in COLUMNS.items():
            values = columns.get(column, [blank])
            if column == "share":
                values = [share or [np.nan] * n_classes for share in values]
            array = np.array(values, dtype).reshape(len(values), *[n_classes] * (column == "share"))
            arrays[column] = np.broadcast_to(array, (count, *array.shape[1:]))
        return cls(arrays)

    @classmethod
    def join(cls, tables: Iterable["Table"]) -> "Table":
        tables = list(tables)
        return cls({name: np.concatenate([table[name] for table in tables]) for name in COLUMNS})

    def __len__(self) -> int:
        return len(self["name"])

    def __getitem__(self, column: str) -> np.ndarray:
        return self._columns[column]

    def take(self, rows: np.ndarray | slice) -> "Table":
        """Some rows: a slice, indices or a boolean array."""
        return Table({column: self[column][rows] for column in COLUMNS})

    def as_rows(self) -> list[dict[str, Any]]:
        """JSON values, with a column's blank in place of NaN."""
        columns = {name: self[name].tolist() for name in COLUMNS}
        for name in "share", "confidence":
            missing = np.isnan(self[name]).reshape(len(self), -1).any(axis=1)
            for row in np.flatnonzero(missing):
                columns[name][row] = COLUMNS[name][1]
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]

    def view(self, rows: np.ndarray, **replaced: np.ndarray) -> "Table":
        """Like `take`, but a column is copied only for as long as it is used."""
        return Table(_ChosenColumns(self, rows, replaced))

    def find(self, name: str) -> range:
        """An image's rows, in a table that is sorted by name."""
        rows, key = range(len(self)), self._name_at
        return range(bisect_left(rows, name, key=key), bisect_right(rows, name, key=key))

    def _name_at(self, row: int) -> str:
        return self["name"][row]

    def with_status(self, status: str) -> "Table":
        chosen = self["status"] == status
        return self if chosen.all() else self.take(chosen)

    def image_bounds(self) -> np.ndarray:
        """Image `i` has rows `bounds[i]:bounds[i + 1]`. Rows must be sorted by name."""
        names = self["name"]
        return np.flatnonzero(np.r_[True, names[1:] != names[:-1], True][: len(names) + 1])

    def image_names(self) -> list[str]:
        return self["name"][self.image_bounds()[:-1]].tolist()

    def runs(self, weights: np.ndarray, limit: float) -> Iterator[slice]:
        """Cut the rows, in order, into runs that weigh about `limit`."""
        turns = np.flatnonzero(np.diff((np.cumsum(weights) - weights) // limit)) + 1
        edges = [0, *turns.tolist(), len(self)] if len(self) else []
        return (slice(start, stop) for start, stop in pairwise(edges))

    def grid(self, row: int) -> Grid:
        size, working = (
            self._numbers(row, "height", "width"),
            self._numbers(row, "working_height", "working_width"),
        )
        return Grid(size, working, int(self["site"][row]))

    def window(self, row: int) -> Window:
        return Window(*self._numbers(row, "top", "left", "rows", "columns"))

    def details(self, row: int) -> dict[str, Any]:
        return json.loads(self["details"][row]) if self["details"][row] else {}

    def header(self, row: int) -> Header:
        details = self.details(row)
        place = details.get("georeference")
        return Header(
            self._numbers(row, "height", "width"),
            details.get("dtype", "uint8"),
            details.get("windowed", False),
            Georeference(place[0], tuple(place[1]), place[2]) if place else None,
        )

    def _numbers(self, row: int, *columns: str) -> Any:
        return tuple([self[column].item(row) for column in columns])


class _ChosenColumns(dict[str, np.ndarray]):
    def __init__(self, table: Table, rows: np.ndarray, replaced: dict[str, np.ndarray]) -> None:
        super().__init__(replaced)
        self._table, self._rows = table, rows

    def __missing__(self, column: str) -> np.ndarray:
        return self._table[column][self._rows]


def describe_header(header: Header, **more: Any) -> str:
    """The `details` of a row, which `Table.header` reads back. Empty for an ordinary photo."""
    usual = Header._field_defaults
    unusual = {key: getattr(header, key) for key in usual if getattr(header, key) != usual[key]}
    unusual |= {key: value for key, value in more.items() if value}
    return json.dumps(unusual) if unusual else ""


def as_columns(rows: Sequence[Mapping[str, Any]]) -> dict[str, list[Any]]:
    """Rows in the compact form that `Table.of` takes."""
    columns = {}
    for column, (_, blank) in COLUMNS.items():
        values = [row.get(column, blank) for row in rows]
        alike = column != "name" and values.count(values[0]) == len(values)
        columns[column] = values[:1] if alike else values
    return columns
