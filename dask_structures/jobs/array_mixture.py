"""A Gaussian mixture's steps over the row blocks of a Dask or NumPy array."""

from collections.abc import Callable
from typing import Any

import dask
import dask.array as da
import numpy as np

from dask_structures.jobs.runner import Runner, merge
from dask_structures.model.mixture import Mixture, MixtureStatistics

_NUMPY_BLOCK = 1 << 16
_FAN_IN = 32


class Rows:
    """Weighted `(row, feature)` data. Sums run over its blocks in order."""

    def __init__(self, data: Any, weights: Any) -> None:
        self.data, self.is_lazy = data, isinstance(data, da.Array)
        if self.is_lazy:
            self.data = data = data.rechunk({1: -1})
            if np.isnan(data.shape[0]):
                self.data = data = data.copy().compute_chunk_sizes()
            values = data.to_delayed().ravel().tolist()
            if weights is not None:
                weights = da.asarray(weights).rechunk((data.chunks[0],)).to_delayed().tolist()
            self.sizes = data.chunks[0]
        else:
            cuts = [slice(at, at + _NUMPY_BLOCK) for at in range(0, len(data), _NUMPY_BLOCK)]
            values = [data[cut] for cut in cuts]
            weights = None if weights is None else [np.asarray(weights[cut]) for cut in cuts]
            self.sizes = [len(block) for block in values]
        self.blocks = list(zip(values, weights or [None] * len(values), strict=True))

    def summarise(self, mixture: Mixture) -> MixtureStatistics:
        if not self.is_lazy:
            # Rows that are here already are not worth sending to a cluster at every step.
            with Runner("mixture-statistics", local=True) as runner:
                return merge(runner.map(lambda block: _summarise(mixture, *block), self.blocks))
        shared = dask.delayed(mixture, traverse=False)
        level = [_task("mixture-statistics", _summarise, shared, *block) for block in self.blocks]
        while len(level) > 1:
            runs = (level[at : at + _FAN_IN] for at in range(0, len(level), _FAN_IN))
            level = [_task("merge-statistics", merge, run) for run in runs]
        return level[0].compute()

    def sample(self, size: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
        """Up to `size` rows with their weights, the same ones however the array is chunked."""
        total, ends = sum(self.sizes), np.cumsum(self.sizes)
        chosen = np.sort(np.random.default_rng(seed).choice(total, min(size, total), replace=False))
        per_block = np.split(chosen, np.searchsorted(chosen, ends[:-1]))
        arguments = [
            (*block, rows - (end - length))
            for block, rows, end, length in zip(
                self.blocks, per_block, ends, self.sizes, strict=True
            )
        ]
        if self.is_lazy:
            parts = dask.compute(*(_task("sample-rows", _pick, *each) for each in arguments))
        else:
            parts = [_pick(*each) for each in arguments]
        rows, weights = zip(*parts, strict=True)
        return np.concatenate(rows), np.concatenate(weights)


def _task(name: str, function: Callable[..., Any], *args: Any) -> Any:
    return dask.delayed(function, name=name)(*args)


def _summarise(mixture: Mixture, rows: np.ndarray, weights: Any) -> MixtureStatistics:
    return mixture.summarise(rows.T, weights)


def _pick(rows: np.ndarray, weights: Any, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return rows[chosen], np.ones(len(chosen)) if weights is None else weights[chosen]
