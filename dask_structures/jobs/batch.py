"""One task of a job that fills a store: read a run of images or a tile, compute, and write."""

import threading
import time
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from dask_structures.errors import BadImage, StructuresError
from dask_structures.io.files import write_whole
from dask_structures.io.images import ImageReader
from dask_structures.io.location import Location
from dask_structures.io.masks import Mask
from dask_structures.io.masks.sources import read_ahead
from dask_structures.io.parts import PartWriter, Piece
from dask_structures.io.sources import Images
from dask_structures.io.store import Store, store_kind
from dask_structures.io.table import FAILED, describe_header
from dask_structures.io.views import Tile, cut_up
from dask_structures.kernels.shares import class_counts
from dask_structures.model.grid import Grid
from dask_structures.model.intake import Intake
from dask_structures.model.picture import Header


class Maker(Protocol):
    """What a job stores of each image."""

    @property
    def recipe(self) -> dict[str, Any]:
        """JSON of all that its results depend on, with `classes` and, for labels, `model`."""

    @property
    def intake(self) -> Intake | None:
        """None if pixels are kept as they are."""

    def grid(self, header: Header) -> Grid: ...

    def tile_side(self, header: Header) -> int:
        """In working pixels."""

    def make(self, reader: ImageReader, grid: Grid, tile: Tile | None, mask: Mask | None) -> Piece:
        """The whole image's piece, or a tile's."""


@dataclass(frozen=True)
class Job:
    store: Store
    maker: Maker
    recipe_id: str
    model_id: str
    timeout: float
    """Seconds after which one image or tile counts as hung."""

    def row(self, batch: "Batch", position: int, **more: Any) -> dict[str, Any]:
        return {
            "name": batch.images.names[position],
            "fingerprint": batch.fingerprints.item(position),
            "recipe": self.recipe_id,
            "model": self.model_id,
            **more,
        }

    def failure(self, batch: "Batch", position: int, reason: str) -> Piece:
        return Piece(self.row(batch, position, status=FAILED, reason=reason), {})


@dataclass(frozen=True)
class Batch:
    images: Images
    fingerprints: np.ndarray
    masks: list[Mask | None] | None
    tile: Tile | None = None
    """The one tile to do, of the one image."""
    trail: Location | None = None
    """Where to note each image before touching it, in a batch that has killed a worker."""


class Outcome(NamedTuple):
    reached: int
    """How many images were dealt with. The rest come after one that hung."""
    large: dict[int, list[Tile]]
    """The tiles of each image that is too large for one task."""
    seconds: float


def shares(label: np.ndarray, n_classes: int) -> dict[str, Any]:
    """The summary columns of a flat array of labels."""
    counts = class_counts(label, n_classes).tolist()
    total = sum(counts)
    return {"labelled": total, "share": [count / total for count in counts] if total else ()}


def run_batch(job: Job, batch: Batch) -> Outcome:
    if store_kind(job.store.place) != job.store.kind:
        raise StructuresError(
            f"a worker cannot see {job.store.place}: use a path that all machines share, or a URL"
        )
    batch.images.check_visible()
    return _Attempt(job, batch).run()


class _Attempt:
    """Works in a thread of its own, since only a thread that can be left behind may hang."""

    def __init__(self, job: Job, batch: Batch) -> None:
        self.job, self.batch = job, batch
        self.writer, self.large = PartWriter(job.store), dict[int, list[Tile]]()
        self.position, self.since, self.abandoned = 0, time.monotonic(), False
        self.lock = threading.Lock()

    def run(self) -> Outcome:
        start, finished = time.monotonic(), Future[None]()

        def work() -> None:
            try:
                self._work()
                finished.set_result(None)
            except BaseException as error:
                finished.set_exception(error)

        thread = threading.Thread(target=work, daemon=True, name="dask-structures batch")
        thread.start()
        while not self.abandoned and not finished.done():
            thread.join(min(self.job.timeout, 1))
            with self.lock:
                late = time.monotonic() - self.since > self.job.timeout
                self.abandoned = late and self.position < len(self.batch.images)
        if self.abandoned:
            reason = f"it took over {self.job.timeout:g} s, and was given up as hung"
            self.writer.add(self.job.failure(self.batch, self.position, reason))
        else:
            finished.result()
        self.writer.flush()
        return Outcome(self.position + self.abandoned, self.large, time.monotonic() - start)

    def _work(self) -> None:
        readers = self.batch.images.readers()
        masks: Any = self.batch.masks or [None] * len(self.batch.images)
        for position, mask in enumerate(read_ahead(masks)):
            if self.batch.trail:
                write_whole(self.batch.trail, str(position).encode())
            made: Piece | list[Tile]
            try:
                made = self._make(position, next(readers), mask)
            except BadImage as error:
                made = self.job.failure(self.batch, position, str(error))
            except MemoryError:
                made = self.job.failure(self.batch, position, "it needs more memory than there is")
            with self.lock:
                if self.abandoned:
                    return
                if isinstance(made, Piece):
                    self.writer.add(made)
                else:
                    self.large[position] = made
                self.position, self.since = position + 1, time.monotonic()

    def _make(
        self, position: int, reader: ImageReader | BadImage, mask: Mask | None
    ) -> Piece | list[Tile]:
        if isinstance(reader, BadImage):
            raise reader
        maker, header, tile = self.job.maker, reader.header, self.batch.tile
        grid = maker.grid(header)
        if not tile and (tiles := cut_up(reader, maker.intake, grid, maker.tile_side(header))):
            return tiles
        piece = maker.make(reader, grid, tile, mask)
        top, left, rows, columns = tile.window if tile else (0, 0, *grid.shape)
        row = self.job.row(
            self.batch,
            position,
            top=top,
            left=left,
            rows=rows,
            columns=columns,
            height=grid.size[0],
            width=grid.size[1],
            working_height=grid.working_size[0],
            working_width=grid.working_size[1],
            site=grid.site,
            tiles=tile.among if tile else 1,
            details=describe_header(header, mask=piece.row.pop("mask", None)),
        )
        return Piece(row | piece.row, piece.variables, tile is not None)
