"""What a run would take, from trying a few of its images and writing nothing."""

import math
import time
import tracemalloc
from typing import NamedTuple

import numpy as np

from dask_structures.errors import BadImage
from dask_structures.io.parts import BUFFER_BYTES
from dask_structures.io.views import cut_up
from dask_structures.jobs.dispatch import MOST_IMAGES, TASK_SECONDS
from dask_structures.jobs.fill import Filling

_TRIED = 8
_PROCESS_BYTES = 300 << 20


class Estimate(NamedTuple):
    parts: int
    core_seconds: float
    worker_bytes: int
    store_bytes: int
    """Before compression."""


class _Trial(NamedTuple):
    tiles: int
    seconds: float
    peak_bytes: int
    stored_bytes: float


def estimate(plan: Filling) -> Estimate | None:
    """Try images of every file size, the largest included. None if none of them can be read."""
    by_size = plan.todo[np.argsort(plan.images.sizes[plan.todo], kind="stable")]
    strata = np.array_split(by_size, min(_TRIED, len(by_size))) if len(by_size) else []
    tried = [(len(stratum), _try(plan, stratum[len(stratum) // 2])) for stratum in strata]
    trials = [(count, trial) for count, trial in tried if trial]
    if not trials:
        return None
    largest = _try(plan, by_size[-1]) or trials[-1][1]
    parts = sum(
        count * trial.tiles
        if trial.tiles > 1
        else count
        * min(
            1, max(trial.seconds / TASK_SECONDS, trial.stored_bytes / BUFFER_BYTES, 1 / MOST_IMAGES)
        )
        for count, trial in trials
    )
    peak = max(largest.peak_bytes, *(trial.peak_bytes for _, trial in trials))
    return Estimate(
        math.ceil(parts),
        sum(count * trial.seconds for count, trial in trials),
        _PROCESS_BYTES + 2 * BUFFER_BYTES + peak,
        int(sum(count * trial.stored_bytes for count, trial in trials)),
    )


def _try(plan: Filling, index: int) -> _Trial | None:
    maker, mask = plan.job.maker, plan.masks[index] if plan.masks else None
    readers = plan.images.take(np.array([index])).readers()
    try:
        if isinstance(reader := next(readers), BadImage):
            return None
        grid = maker.grid(reader.header)
        tiles = cut_up(reader, maker.intake, grid, maker.tile_side(reader.header))
        tile = tiles[0] if tiles else None
        # The first time loads the kernels.
        maker.make(reader, grid, tile, mask)
        start = time.monotonic()
        maker.make(reader, grid, tile, mask)
        seconds = time.monotonic() - start
        tracemalloc.start()
        piece = maker.make(reader, grid, tile, mask)
        peak = tracemalloc.get_traced_memory()[1]
    except BadImage:
        return None
    finally:
        tracemalloc.stop()
    times = math.prod(grid.shape) / math.prod(tile.window[2:]) if tile else 1
    stored = sum(values.nbytes for _, values in piece.variables.values())
    return _Trial(len(tiles) or 1, seconds * times, peak, stored * times)
