"""A store's published rows, and the labels that they point to."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from dask_structures.errors import StructuresError
from dask_structures.io.ledger import Ledger
from dask_structures.io.location import Location
from dask_structures.io.store import LABELS, Store
from dask_structures.io.table import OK, Table
from dask_structures.model.encoding import Encoding
from dask_structures.model.model import Sites
from dask_structures.model.serial import decode
from dask_structures.model.threshold import Threshold

_SITES_AT_ONCE = 1 << 21


@dataclass(frozen=True)
class Snapshot:
    """A store as one read of its root found it. Later runs do not change it."""

    store: Store
    attributes: dict[str, Any]

    @classmethod
    def open(cls, place: Location, kind: str = LABELS) -> "Snapshot":
        store = Store(place, kind)
        return cls(store, store.attributes())

    @property
    def recipe(self) -> dict[str, Any]:
        """What made the rows: `id`, `classes`, and for labels `model` and `has_probability`."""
        return self.attributes["recipe"]

    @property
    def classes(self) -> tuple[str, ...]:
        return tuple(self.recipe["classes"])

    @property
    def encoding(self) -> Encoding:
        """What the model's training masks meant."""
        return decode(self.recipe["encoding"], {})

    @cached_property
    def table(self) -> Table:
        """Every row, sorted by name and then by a tile's origin."""
        if self.attributes["table"]:
            return self.store.read_table(self.attributes["table"])
        return Ledger(self.store, self.recipe["id"], len(self.classes)).refresh().latest()

    def notes(self, allow_unfinished: bool = False) -> list[str]:
        """What a reader should be told. An unfinished run is an error unless allowed."""
        place, notes = self.store.place, []
        if self.attributes.get("next"):
            notes.append(
                f"{place} is being made anew, or that was cut short: this is its last state"
            )
        if self.attributes.get("sample"):
            notes.append(f"{place} holds only a sample of its source")
        elif not self.attributes["complete"]:
            notes.append(f"{place} is unfinished: its run is still going, or was cut short")
            if not allow_unfinished:
                raise StructuresError(
                    f"{notes[-1]}. Run the same command again, or pass --unfinished to use what "
                    "is there"
                )
        return notes

    def threshold(self, level: float | None, class_name: str | int | None) -> Threshold | None:
        if level is None:
            return None
        if not self.recipe["has_probability"]:
            raise StructuresError(
                f"{self.store.place} holds no probabilities: label again with --probabilities"
            )
        return Threshold.of(self.classes, level, class_name)

    def reader(self, threshold: Threshold | None = None, probability: bool = True) -> "SiteReader":
        wanted = self.recipe["has_probability"] and (probability or threshold is not None)
        return SiteReader(self.store, wanted, threshold)

    def labelled(self) -> Table:
        return self.table.with_status(OK)


@dataclass(frozen=True)
class SiteReader:
    """Small enough to send to a task, along with some rows."""

    store: Store
    with_probability: bool
    threshold: Threshold | None = None

    def __call__(self, rows: Table) -> Iterator[Sites]:
        """Each row's sites, in order, reading a bounded amount at a time."""
        sites = rows["rows"].astype(np.int64) * rows["columns"]
        for run in rows.runs(sites, _SITES_AT_ONCE):
            yield from self._read(rows.take(run))

    def _read(self, rows: Table) -> Iterator[Sites]:
        labels = self.store.read_rows(rows, "label")
        stored = self.store.read_rows(rows, "probability") if self.with_probability else None
        for row, shape in enumerate(
            zip(rows["rows"].tolist(), rows["columns"].tolist(), strict=True)
        ):
            if stored is None:
                yield Sites(labels[row].reshape(shape), None)
                continue
            probability = np.ascontiguousarray(stored[row].reshape(*shape, -1).transpose(2, 0, 1))
            label = self.threshold.apply(probability) if self.threshold else labels[row]
            yield Sites(label.reshape(shape), probability)
