"""Cached features in groups, and the rounds of map and reduce that fits are made of."""

import io
import json
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np

from dask_structures.io.files import names_in, write_whole
from dask_structures.io.results import Snapshot
from dask_structures.io.store import Store
from dask_structures.io.table import Table
from dask_structures.jobs.fill import name_hash
from dask_structures.jobs.runner import active_client, map_tasks, reduce_tasks
from dask_structures.model.serial import decode, encode, fingerprint

Result = TypeVar("Result")

_GROUP_SITES = (1 << 16, 1 << 18)
_GROUP_COLUMNS = ("name", "part", "offset", "length", "top", "left", "columns", "site")
_KEPT_BYTES = 128 << 20
_WORTH_SAVING_SECONDS = 0.5


class _Kept:
    """A process's loaded groups. It evicts nothing, since every round reads them all in order."""

    def __init__(self) -> None:
        self._lock, self._size = threading.Lock(), 0
        self._arrays: dict[str, list[np.ndarray]] = {}

    def get(self, key: str, load: Callable[[], list[np.ndarray]]) -> list[np.ndarray]:
        if arrays := self._arrays.get(key):
            return arrays
        arrays = load()
        with self._lock:
            size = self._size + sum(array.nbytes for array in arrays)
            if size < _KEPT_BYTES:
                self._arrays[key], self._size = arrays, size
        return arrays

    def clear(self) -> None:
        with self._lock:
            self._arrays, self._size = {}, 0


_kept = _Kept()


class Example(NamedTuple):
    """An image or a tile."""

    name: str
    labels: np.ndarray
    """uint8 `(y, x)` of all its blocks, or `(1, site)` of its labelled pixels."""
    features: np.ndarray
    """float32 `(site, view, feature)`, in the order of `labels.ravel()`."""
    origin: tuple[int, int]


@dataclass(frozen=True)
class Group:
    """A run of the sorted names, wherever their features happen to be stored."""

    store: Store
    rows: Table
    """Only the `_GROUP_COLUMNS`, since they travel at every step."""
    n_classes: int
    key: str

    def label_maps(self) -> list[np.ndarray]:
        def load() -> list[np.ndarray]:
            widths = np.where(self.rows["site"] > 1, self.rows["columns"], self.rows["length"])
            flat = self.store.read_rows(self.rows, "label")
            return [row.reshape(-1, width).copy() for row, width in zip(flat, widths, strict=True)]

        return _kept.get(f"{self.key} labels", load)

    def examples(self) -> Iterator[Example]:
        rows, features = self.rows, self.store.read_rows(self.rows, "features")
        origins = zip(rows["top"].tolist(), rows["left"].tolist(), strict=True)
        return map(Example, rows["name"], self.label_maps(), features, origins)

    def by_class(self) -> list[np.ndarray]:
        """Each class's `(feature, site)` array, with every view."""

        def load() -> list[np.ndarray]:
            labels = np.concatenate([labels.ravel() for labels in self.label_maps()])
            features = np.concatenate(self.store.read_rows(self.rows, "features"))
            return [_by_feature(features[labels == c]) for c in range(self.n_classes)]

        return _kept.get(f"{self.key} classes", load)


def _forget() -> None:
    _kept.clear()


def _by_feature(features: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(features.reshape(-1, features.shape[-1]).T)


class Sample(NamedTuple):
    features: np.ndarray
    """float32 `(feature, site)`."""
    labels: np.ndarray
    images: np.ndarray
    """The `name_hash` of each site's image, by which folds can be split."""


class TrainingSet:
    """Everything here depends on the names and the features alone, never on the workers."""

    def __init__(self, cache: Snapshot, n_views: int, seed: int) -> None:
        rows = cache.labelled()
        self.rows = rows = rows.take(rows["labelled"] > 0)
        self.store, self.n_views, self.seed = cache.store, n_views, seed
        self.n_classes = len(cache.classes)
        self.class_counts = (rows["share"] * rows["labelled"][:, None]).round().sum(axis=0)
        self.key = fingerprint([cache.recipe["id"], cache.attributes["listing"], rows["labelled"]])
        weights = rows["length"] * n_views
        limit = np.clip(weights.sum() // 64, *_GROUP_SITES)
        self.groups = [self.group(run) for run in rows.runs(weights, limit)]
        self._saved = set(names_in(self.store.place / "checkpoints"))

    def group(self, rows: slice | np.ndarray) -> Group:
        chosen = Table({column: self.rows[column][rows] for column in _GROUP_COLUMNS})
        return Group(
            self.store,
            chosen,
            self.n_classes,
            fingerprint([chosen["part"].tolist(), chosen["offset"]]),
        )

    def __enter__(self) -> "TrainingSet":
        return self

    def __exit__(self, *error: Any) -> None:
        _forget()
        if error[0] is None and (client := active_client()):
            client.run(_forget, on_error="ignore")

    def reduce(self, name: str, summarise: Callable[..., Result], *parameters: Any) -> Result:
        """Merge `summarise(*parameters, group)` over all groups."""
        task = partial(summarise, *parameters)
        return self.checkpointed(name, parameters, lambda: reduce_tasks(name, task, self.groups))

    def checkpointed(self, name: str, parameters: Any, compute: Callable[[], Result]) -> Result:
        """Save a slow step's result, so that a rerun replays its way to where this one stopped.

        The parameters and the result must be stages, arrays or JSON.
        """
        file = f"{self.key}-{name}-{fingerprint([parameters, self.seed])}.npz"
        place = self.store.place / f"checkpoints/{file}"
        if file in self._saved:
            with np.load(io.BytesIO(place.fs.cat_file(place.path))) as saved:
                return decode(json.loads(saved["json"].item()), saved)
        start = time.monotonic()
        result = compute()
        took, arrays = time.monotonic() - start, dict[str, Any]()
        description = json.dumps(encode(result, arrays, "result"))
        if took > _WORTH_SAVING_SECONDS:
            np.savez(packed := io.BytesIO(), json=description, **arrays)
            write_whole(place, packed.getvalue())
        return result

    def quotas(self, size: int) -> np.ndarray:
        """Sites per class in a sample of `size`: equal, but for classes that have fewer."""
        have, quotas = self.class_counts * self.n_views, np.zeros(self.n_classes)
        for done, c in enumerate(np.argsort(have, kind="stable")):
            quotas[c] = min(have[c], (size - quotas.sum()) / (self.n_classes - done))
        return quotas

    def sample(self, quotas: np.ndarray) -> Sample:
        """About so many sites of each class, chosen by a hash of name and site."""
        chances = np.zeros(256)
        chances[: self.n_classes] = quotas / (self.class_counts * self.n_views)
        parts = map_tasks("sample-sites", partial(_sample, chances, self.seed), self.groups)
        features, labels, images = (np.concatenate(arrays) for arrays in zip(*parts, strict=True))
        return Sample(_by_feature(features), labels, images)


def _sample(chances: np.ndarray, seed: int, group: Group) -> tuple[np.ndarray, ...]:
    picked = []
    for name, labels, features, origin in group.examples():
        image = name_hash(name)
        draws = np.random.default_rng([seed, image, *origin]).random(features.shape[:2])
        sites, views = np.nonzero(draws < chances[labels.reshape(-1, 1)])
        picked.append(
            (features[sites, views], labels.ravel()[sites], np.full(len(sites), image, np.uint64))
        )
    return tuple(np.concatenate(arrays) for arrays in zip(*picked, strict=True))
