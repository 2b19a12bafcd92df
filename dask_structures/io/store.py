"""The grow-only zarr layout that label stores, corpora and feature caches share.

    parts/<id>/     arrays, written once by one task attempt
    done/<id>.json  the rows that parts hold, written after them
    tables/<id>/    the current rows of all records, sorted by name
    zarr.json       names the current table: writing it publishes a run

No two writers share a file, so there is no lock, and nothing that a killed run must release.
"""

import json
import math
import time
import uuid
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np

from dask_structures.errors import StructuresError
from dask_structures.io.files import is_vacant, names_in, read_if_there, remove, write_whole
from dask_structures.io.formats import check_format, format_stamp, kind_of, parse_json
from dask_structures.io.location import Location
from dask_structures.io.stored_table import StoredTable
from dask_structures.io.table import COLUMNS, Table, as_columns
from dask_structures.io.zarr_arrays import open_array, write_array

LABELS, CORPUS, FEATURES = "label store", "corpus", "feature cache"

Variables = Mapping[str, tuple[tuple[str, ...], np.ndarray]]
"""Arrays by name, each with its dimensions, as xarray takes them."""

_CHUNK_BYTES = 4 << 20
_PAGE_ROWS = 1 << 15


def new_id() -> str:
    """Unique, and sorted by time."""
    return f"{time.time_ns() // 1000:014x}{uuid.uuid4().hex[:10]}"


def store_kind(place: Location) -> str | None:
    """Which of our stores this is, if any."""
    return kind_of(_root_attributes(place) or {})


def _root_attributes(place: Location) -> dict[str, Any] | None:
    content = read_if_there(place / "zarr.json")
    return None if content is None else parse_json(content).get("attributes", {})


def _write_group(folder: Location, attributes: dict[str, Any]) -> None:
    group = {"zarr_format": 3, "node_type": "group", "attributes": attributes}
    write_whole(folder / "zarr.json", json.dumps(group, indent=1).encode())


@dataclass(frozen=True)
class Store:
    place: Location
    kind: str

    def exists(self) -> bool:
        """False where it could be made. Anything that is not such a store is an error."""
        if is_vacant(self.place):
            return False
        if store_kind(self.place) is None:
            # A killed run's last tasks may write into a cache that the next run has deleted.
            if self.kind == FEATURES and set(names_in(self.place)) <= {"parts", "done", "trails"}:
                return False
            raise StructuresError(
                f"{self.place} exists and is not a dask-structures {self.kind}: choose another path"
            )
        return bool(self.attributes())

    def attributes(self) -> dict[str, Any]:
        attributes = _root_attributes(self.place)
        if attributes is None and is_vacant(self.place):
            raise StructuresError(f"there is no {self.kind} at {self.place}")
        check_format(attributes or {}, self.kind, self.place)
        return attributes or {}

    def was_cut_short(self) -> bool:
        attributes = self.attributes() if self.exists() else {"complete": True}
        return bool(attributes.get("next") or not (attributes["complete"] or attributes["sample"]))

    def delete(self) -> None:
        """In an order that leaves a sound store, or nothing, wherever it is interrupted."""
        self.publish(self.attributes() | {"table": None, "complete": False, "sample": None})
        for name in "done", *sorted(set(names_in(self.place)) - {"zarr.json"}), "":
            remove(self.place / name)

    def publish(self, attributes: dict[str, Any]) -> None:
        _write_group(self.place, format_stamp(self.kind) | attributes)
        for folder in {"parts", "done", "tables"} - set(names_in(self.place)):
            _write_group(self.place / folder, {})

    def write_part(self, variables: Variables) -> str:
        part = new_id()
        for name, (dims, values) in variables.items():
            per_chunk = _CHUNK_BYTES // max(values[:1].nbytes, 1)
            write_array(
                self.place / f"parts/{part}/{name}", dims, values, _evenly(len(values), per_chunk)
            )
        _write_group(self.place / f"parts/{part}", {})
        return part

    def part_array(self, part: str, name: str) -> Any:
        return open_array(self.place / f"parts/{part}/{name}")

    def part_arrays(self, part: str) -> dict[str, Any]:
        names = set(names_in(self.place / f"parts/{part}")) - {"zarr.json"}
        return {name: self.part_array(part, name) for name in sorted(names)}

    def read_rows(self, table: Table, name: str) -> list[np.ndarray]:
        """Each row's slice of one array. Rows that are neighbours in a part share one read."""
        out: list[Any] = [None] * len(table)
        starts, stops = table["offset"].tolist(), (table["offset"] + table["length"]).tolist()
        by_part: dict[str, list[int]] = {}
        for row, part in enumerate(table["part"]):
            by_part.setdefault(part, []).append(row)
        for part, rows in by_part.items():
            first, last = min(starts[row] for row in rows), max(stops[row] for row in rows)
            values = np.asarray(self.part_array(part, name)[first:last])
            for row in rows:
                out[row] = values[starts[row] - first : stops[row] - first]
        return out

    def write_record(self, rows: Sequence[Mapping[str, Any]]) -> str:
        """Declare rows done. Their parts must be whole by now."""
        record = new_id()
        write_whole(self.place / f"done/{record}.json", json.dumps(as_columns(rows)).encode())
        return record

    def record_ids(self) -> list[str]:
        names = names_in(self.place / "done")
        return [name[:-5] for name in names if name.endswith(".json") and name != "zarr.json"]

    def read_records(self, ids: Sequence[str]) -> Iterator[dict[str, list[Any]]]:
        """Columns by record. One that a power cut left unreadable is empty, and is done again."""

        def read(record: str) -> dict[str, list[Any]]:
            return parse_json(read_if_there(self.place / f"done/{record}.json"))

        if self.place.is_local:
            yield from map(read, ids)
            return
        with ThreadPoolExecutor(16) as pool:
            for start in range(0, len(ids), 64):
                yield from pool.map(read, ids[start : start + 64])

    def write_table(self, table: Table) -> str:
        identifier = new_id()
        for name in COLUMNS:
            values = table[name]
            dims, per_chunk = ("row", "category")[: values.ndim], _evenly(len(values), _PAGE_ROWS)
            write_array(self.place / f"tables/{identifier}/{name}", dims, values, per_chunk)
        _write_group(self.place / f"tables/{identifier}", {})
        return identifier

    def read_table(self, identifier: str) -> Table:
        return StoredTable(self.place / f"tables/{identifier}")


def _evenly(length: int, most: int) -> int:
    """A chunk's length with the least padding, which zarr stores in full."""
    return math.ceil(length / math.ceil(length / max(most, 1))) if length else 1
