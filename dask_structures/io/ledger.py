"""Which of a store's records still hold for a source as it is now."""

from collections.abc import Sequence

import numpy as np

from dask_structures.io.store import Store
from dask_structures.io.table import FAILED, OK, VANISHED, Table


class Ledger:
    """The rows that one recipe has made in a store, oldest first, and the source's sorted names."""

    def __init__(
        self, store: Store, recipe: str, n_classes: int, names: Sequence[str] = ()
    ) -> None:
        self._names = np.array(names, object)
        self._store, self._recipe, self._n_classes = store, recipe, n_classes
        self._seen: set[str] = set()
        self.rows = Table.of({}, n_classes)

    def refresh(self) -> "Ledger":
        """Read the records that have appeared since the last call."""
        records = self._store.record_ids()
        if not self._seen <= set(records):  # the store has been pruned
            self._seen, self.rows = set(), Table.of({}, self._n_classes)
        new = [record for record in records if record not in self._seen]
        self._seen.update(new)
        tables = [
            Table.of(columns | {"name": self._shared(columns["name"])}, self._n_classes)
            for columns in self._store.read_records(new)
            if columns.get("recipe") == [self._recipe]
        ]
        if tables:
            self.rows = Table.join([self.rows, *tables])
        return self

    def current(self, fingerprints: np.ndarray) -> tuple[Table, np.ndarray]:
        """The table for the source as it is, and which of its images that has in full.

        An image has all its tiles, or its latest failure, or no row. Names that the source no
        longer has keep one row.
        """
        rows, names = self.rows, self._names
        image = _positions(rows["name"], names)
        fresh = (image >= 0) & (rows["fingerprint"] == fingerprints[image])
        good = self._one_per_tile(np.flatnonzero(fresh & (rows["status"] == OK)), image)
        found = np.bincount(image[good], minlength=len(names))
        good = good[found[image[good]] == rows["tiles"][good]]
        done = np.zeros(len(names), bool)
        done[image[good]] = True
        failed = np.flatnonzero(fresh & (rows["status"] == FAILED) & ~done[image])
        failed = _latest(failed, image[failed])
        gone = np.flatnonzero(image < 0)
        gone = _latest(gone, rows["name"][gone])

        chosen = np.concatenate([good, failed, gone])
        order = np.argsort(rows["name"][chosen] if len(gone) else image[chosen], kind="stable")
        status = rows["status"][chosen]
        status[len(good) + len(failed) :] = VANISHED
        return rows.view(chosen[order], status=status[order]), done

    def latest(self) -> Table:
        """The table as far as the records alone can tell, for a run that has published none."""
        self._names, from_end = np.unique(self.rows["name"][::-1], return_index=True)
        if not len(self._names):
            return self.rows
        return self.current(self.rows["fingerprint"][::-1][from_end])[0].take(slice(None))

    def tiles_done(self, name: str, fingerprint: int) -> set[tuple[int, int]]:
        """The origins of an unfinished image's finished tiles."""
        rows = self.rows.take(self.rows["fingerprint"] == np.uint64(fingerprint))
        rows = rows.take((rows["name"] == name) & (rows["status"] == OK))
        return set(zip(rows["top"].tolist(), rows["left"].tolist(), strict=True))

    def _shared(self, names: list[str]) -> np.ndarray:
        """The source's own strings where it has them, so that no name is held twice."""
        strings = np.array(names, object)
        positions = _positions(strings, self._names)
        strings[positions >= 0] = self._names[positions[positions >= 0]]
        return strings

    def _one_per_tile(self, chosen: np.ndarray, image: np.ndarray) -> np.ndarray:
        """Sort by image and origin. Of a tile that was done twice, keep the later row."""
        keys = np.stack([self.rows["left"][chosen], self.rows["top"][chosen], image[chosen]])
        order = np.lexsort(keys)
        is_last = np.r_[np.diff(keys[:, order]).any(axis=0), True][: len(order)]
        return chosen[order[is_last]]


def _positions(wanted: np.ndarray, names: np.ndarray) -> np.ndarray:
    """Where each is among the sorted names, or -1."""
    if not len(names):
        return np.full(len(wanted), -1)
    nearest = np.minimum(np.searchsorted(names, wanted), len(names) - 1)
    return np.where(names[nearest] == wanted, nearest, -1)


def _latest(rows: np.ndarray, keys: np.ndarray) -> np.ndarray:
    return rows[::-1][np.unique(keys[::-1], return_index=True)[1]]
