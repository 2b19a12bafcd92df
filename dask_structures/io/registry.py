"""A folder of model versions, one of which is current.

registry.json        the format
journal/<number>/    a retraining's verdict, a rollback or a release: adding one is atomic
models/<id>/         each version's model, written before the entry that names it
data/<id>.json       each version's images, and which of them are held out
runs/<id>.json       a record of each run
cache/               digests, features and holdout labels, which can all be made again
"""

import json
import os
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from dask_structures.errors import StructuresError
from dask_structures.io.files import is_vacant, names_in, read_if_there, write_whole
from dask_structures.io.formats import check_format, format_stamp, parse_json
from dask_structures.io.history import PROMOTED, History, Version
from dask_structures.io.journal import Journal
from dask_structures.io.location import Location
from dask_structures.io.model_files import holds_model, model_id, read_model, write_model
from dask_structures.model.model import Model

REGISTRY = "registry"
_STAMP = "registry.json"


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def is_registry(place: Location) -> bool:
    return place.fs.isfile((place / _STAMP).path)


@dataclass(frozen=True)
class Registry:
    place: Location

    @classmethod
    def open(cls, place: Location) -> "Registry":
        if is_vacant(place):
            raise StructuresError(f"there is no registry at {place}")
        check_format(parse_json(read_if_there(place / _STAMP)), REGISTRY, place)
        return cls(place)

    @classmethod
    def open_or_create(cls, place: Location) -> "Registry":
        if is_vacant(place):
            write_json(place / _STAMP, format_stamp(REGISTRY))
        return cls.open(place)

    def history(self) -> History:
        """The versions, and which is current, as of now."""
        return History.of(self._journal.entries())

    def current_model(self) -> Model:
        current = self.history().current
        if current is None:
            raise StructuresError(f"{self.place} has promoted no model yet: run retrain")
        return self.model(current)

    def model(self, version: Version) -> Model:
        return read_model(self.model_folder(version.model))

    def model_folder(self, identifier: str) -> Location:
        return self.place / f"models/{identifier}"

    def rollback(self, number: int | None = None) -> Version:
        """Make a promoted version current, and hold it until `release`.

        The default is the one before the current one or, so that a repeat does no harm, the one
        that is held already.
        """

        def decide(history: History) -> dict[str, Any] | None:
            if history.held and history.current and number in (None, history.current.number):
                return None
            return {"event": "rollback", "to": self._target(history, number).number}

        return self._change(decide)

    def release(self) -> Version:
        """End a rollback's hold. Its version stays current until a new one passes the gate."""
        return self._change(lambda history: {"event": "release"} if history.held else None)

    def append(self, history: History, entry: dict[str, Any]) -> bool:
        """Add an entry, unless the registry has changed since `history` was read."""
        return self._journal.add(history.length + 1, entry | {"time": now()})

    def keep_model(self, model: Model) -> None:
        folder = self.model_folder(model_id(model))
        try:
            if not holds_model(folder):
                write_model(model, folder)
        except StructuresError:
            if not holds_model(folder):  # else another run wrote the same model meanwhile
                raise
        _flush(*(folder / name for name in names_in(folder)))

    def write_data(self, fingerprint: str, description: dict[str, Any]) -> None:
        write_json(file := self.place / f"data/{fingerprint}.json", description)
        _flush(file)

    def read_data(self, fingerprint: str) -> dict[str, Any]:
        file = self.place / f"data/{fingerprint}.json"
        if not (description := parse_json(read_if_there(file))):
            raise StructuresError(f"{file}, which pins the holdout, is missing or damaged")
        return description

    def record_file(self, run: str) -> Location:
        return self.place / f"runs/{run}.json"

    def cache(self, name: str) -> Location:
        return self.place / f"cache/{name}.zarr"

    def holdout_labels(self, identifier: str) -> Location:
        return self.cache(f"labels-{identifier}")

    def caches(self) -> tuple[list[Location], list[Location]]:
        """The stores that the next run will use, and the labels of models that it will not."""
        wanted = {self.holdout_labels(rival.model) for rival in self.history().rivals()}
        names = [name for name in names_in(self.place / "cache") if name.endswith(".zarr")]
        stores = [self.place / f"cache/{name}" for name in names]
        spent = [s for s in stores if s.name.startswith("labels-") and s not in wanted]
        return [store for store in stores if store not in spent], spent

    @property
    def _journal(self) -> Journal:
        return Journal(self.place / "journal")

    def _change(self, decide: Callable[[History], dict[str, Any] | None]) -> Version:
        while True:
            history = self.history()
            if history.current is None:
                raise StructuresError(f"{self.place} has promoted no model yet: run retrain")
            if (entry := decide(history)) is None:
                return history.current
            if self.append(history, entry):
                return history.version(entry.get("to", history.current.number))

    def _target(self, history: History, number: int | None) -> Version:
        if number is None:
            earlier = history.in_good_standing()[:-1]
            if not earlier:
                raise StructuresError(f"{self.place} has no earlier version to roll back to")
            number = earlier[-1].number
        target = history.version(number)
        if target.outcome != PROMOTED:
            raise StructuresError(f"version {number} was rejected: choose one that was promoted")
        self.model(target)  # a damaged one must not become current
        return target


def write_json(file: Location, content: dict[str, Any]) -> None:
    write_whole(file, (json.dumps(content, indent=1, allow_nan=False) + "\n").encode())


def _flush(*files: Location) -> None:
    """A power cut must not keep an entry and lose the files that it names."""
    for file in files:
        if file.is_local:
            with open(file.path, "ab" if os.name == "nt" else "rb") as opened:
                os.fsync(opened.fileno())
