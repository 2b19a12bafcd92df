"""Gather a task's results into parts, and declare them done."""

from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np

from dask_structures.io.store import Store, Variables

BUFFER_BYTES = 48 << 20


class Piece(NamedTuple):
    """An image's or a tile's row, and arrays that share their first dimension."""

    row: dict[str, Any]
    variables: Variables
    alone: bool = False
    """Whether it takes a part of its own."""


class PartWriter:
    """Joins pieces of one layout along their first dimension, holding a bounded amount."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._pieces: list[Piece] = []
        self._bytes = 0

    def add(self, piece: Piece) -> None:
        self._pieces.append(piece)
        self._bytes += sum(values.nbytes for _, values in piece.variables.values())
        if self._bytes > BUFFER_BYTES:
            self.flush()

    def flush(self) -> None:
        layouts = defaultdict(list)
        for piece in self._pieces:
            shapes = [(name, v.shape[1:], v.dtype) for name, (_, v) in piece.variables.items()]
            if shapes:
                layouts[piece.alone and id(piece), *shapes].append(piece)
        for pieces in layouts.values():
            self._write(pieces)
        if self._pieces:
            self._store.write_record([piece.row for piece in self._pieces])
        self._pieces, self._bytes = [], 0

    def _write(self, pieces: list[Piece]) -> None:
        joined = {
            name: (dims, _join([piece.variables[name][1] for piece in pieces]))
            for name, (dims, _) in pieces[0].variables.items()
        }
        part, offset, first = self._store.write_part(joined), 0, next(iter(joined))
        for piece in pieces:
            length = len(piece.variables[first][1])
            piece.row.update(part=part, offset=offset, length=length)
            offset += length


def _join(arrays: list[np.ndarray]) -> np.ndarray:
    return arrays[0] if len(arrays) == 1 else np.concatenate(arrays)
