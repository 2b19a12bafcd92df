"""Cut the images still to do into batches, and see every one of them through."""

from collections import deque
from collections.abc import Callable
from queue import SimpleQueue
from typing import Any, NamedTuple

import numpy as np

from dask_structures.io.files import read_if_there, remove
from dask_structures.io.location import Location
from dask_structures.io.masks import Mask
from dask_structures.io.sources import Images
from dask_structures.io.store import new_id
from dask_structures.io.views import Tile
from dask_structures.jobs.batch import Batch, Job, Outcome, run_batch
from dask_structures.jobs.progress import log, progress_bar
from dask_structures.jobs.runner import Runner

CRASHED = "it crashes the worker that reads it"
TASK_SECONDS = 2.0
MOST_IMAGES = 16384
# A scheduler spends about 2 ms on a task, so a large cluster needs longer ones to keep it calm.
_TASK_SECONDS_PER_CORE = 0.005
# What opening any image costs, in bytes' worth of reading.
_OPENING = 8192
_FIRST_WEIGHT = 1 << 19


def task_seconds(cores: int) -> float:
    return max(TASK_SECONDS, cores * _TASK_SECONDS_PER_CORE)


class _Work(NamedTuple):
    indices: np.ndarray
    tile: Tile | None = None
    portion: float = 1
    """How much of an image each stands for, on the progress bar."""
    trail: Location | None = None


class Dispatch:
    """Results do not depend on the cut, so batches are sized by how long earlier ones took."""

    def __init__(
        self,
        job: Job,
        images: Images,
        fingerprints: np.ndarray,
        masks: list[Mask | None] | None,
        tiles_done: Callable[[str, int], set[tuple[int, int]]],
    ) -> None:
        self.job, self.images, self.fingerprints, self.masks = job, images, fingerprints, masks
        self.tiles_done = tiles_done
        self.weights = images.sizes + _OPENING
        self.again: deque[_Work] = deque()
        self.suspects: deque[_Work] = deque()
        self.target = float(_FIRST_WEIGHT)

    def run(self, name: str, todo: np.ndarray) -> None:
        self.todo, self.ends, self.cursor = todo, self.weights[todo].cumsum(), 0
        running: dict[Any, _Work] = {}
        finished = SimpleQueue[Any]()
        with Runner(name) as runner, progress_bar(name, len(todo), "image") as bar:

            def submit(work: _Work) -> None:
                future = runner.submit(run_batch, self.job, self._batch(work))
                running[future] = work
                future.add_done_callback(finished.put)

            while True:
                while len(running) < runner.capacity and (work := self._next(runner.cores)):
                    submit(work)
                # A dying worker takes innocent tasks with it, so a suspect runs alone.
                if not running and self.suspects:
                    submit(self.suspects.popleft())
                if not running:
                    return
                work = running.pop(future := finished.get())
                try:
                    bar.update(self._finished(work, runner.result(future), runner.cores))
                except Exception as error:
                    if type(error).__name__ != "KilledWorker":
                        raise
                    bar.update(self._killed(work, error))

    def _next(self, cores: int) -> _Work | None:
        if self.again:
            return self.again.popleft()
        if self.cursor == len(self.todo):
            return None
        start = self.cursor
        before = self.ends[start - 1] if start else 0
        # Smaller towards the end, so that all cores finish together.
        weight = min(self.target, max((self.ends[-1] - before) / (2 * cores), self.target / 16))
        stop = int(np.searchsorted(self.ends, before + weight, "right"))
        self.cursor = min(max(stop, start + 1), start + MOST_IMAGES)
        return _Work(self.todo[start : self.cursor])

    def _batch(self, work: _Work) -> Batch:
        masks = self.masks and [self.masks[index] for index in work.indices.tolist()]
        images = self.images.take(work.indices)
        return Batch(images, self.fingerprints[work.indices], masks, work.tile, work.trail)

    def _finished(self, work: _Work, outcome: Outcome, cores: int) -> float:
        if work.trail:
            remove(work.trail)
        elif work.tile is None and not outcome.large:
            weight = self.weights[work.indices].sum()
            fitting = weight * task_seconds(cores) / max(outcome.seconds, 1e-3)
            self.target = max(min(fitting, max(16 * weight, self.target)), self.target / 4)
        if outcome.reached < len(work.indices):
            self.again.append(_Work(work.indices[outcome.reached :]))
        for position, tiles in outcome.large.items():
            index = work.indices[position]
            done = self.tiles_done(self.images.names[index], self.fingerprints.item(index))
            todo = [tile for tile in tiles if tile.window[:2] not in done]
            self.again.extend(_Work(np.array([index]), tile, 1 / len(todo)) for tile in todo)
        return (outcome.reached - len(outcome.large)) * work.portion

    def _killed(self, work: _Work, error: Exception) -> float:
        if work.trail is None:
            log.warning("a task keeps killing its worker: it will run alone, to find the image")
            self.suspects.append(work._replace(trail=self.job.store.place / f"trails/{new_id()}"))
            return 0
        noted = read_if_there(work.trail)
        if noted is None:
            raise error
        remove(work.trail)
        culprit = int(noted)
        failure = self.job.failure(self._batch(work), culprit, CRASHED)
        self.job.store.write_record([failure.row])
        before, after = work.indices[:culprit], work.indices[culprit + 1 :]
        if len(before):
            self.again.append(_Work(before))
        if len(after):
            self.suspects.append(work._replace(indices=after))
        return work.portion
