"""Intrinsic dimensionality (Felsberg, Kalkan and Krüger), and the second paper's ring features."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from dask_structures.errors import StructuresError
from dask_structures.kernels.dimensionality import TENSOR_PLANES, tensor_rows, triangle_rows
from dask_structures.kernels.rings import RING_RADIUS, moment_rows
from dask_structures.model.pixels.streams import Step, Stream, StreamedFeatures
from dask_structures.model.stages import register_stage

_LIMITS = {
    "derivative_sigma": (0.1, 100),
    "integration_sigma": (0.1, 100),
    "threshold": (1e-3, 1e6),
}


def _radius(sigma: float) -> int:
    return max(round(3 * sigma), 1)


def _gaussian(sigma: float) -> tuple[np.ndarray, np.ndarray]:
    """Weights at distances 0, 1, 2...: those that average, and those that give the slope."""
    distance = np.arange(_radius(sigma) + 1)
    bell = np.exp(-0.5 * (distance / sigma) ** 2)
    slope = distance * bell
    average, slope = bell / (2 * bell.sum() - 1), slope / (2 * (slope * distance).sum())
    return average.astype(np.float32), slope.astype(np.float32)


@register_stage("intrinsic-dimensionality")
@dataclass(frozen=True)
class IntrinsicDimensionality(StreamedFeatures):
    """The confidences that a pixel is flat, on an edge, or in two-dimensional structure."""

    derivative_sigma: float = 1.0
    integration_sigma: float = 1.4
    threshold: float = 8.0
    """The gradient, in grey levels of 255 per pixel, that counts as half structured."""

    def __post_init__(self) -> None:
        for name, (lowest, highest) in _LIMITS.items():
            if not lowest <= getattr(self, name) <= highest:
                raise StructuresError(
                    f"{name} must be from {lowest:g} to {highest:g}, not {getattr(self, name)}"
                )

    @property
    def reach(self) -> int:
        return _radius(self.derivative_sigma) + _radius(self.integration_sigma)

    @property
    def n_features(self) -> int:
        return 3

    @cached_property
    def _filters(self) -> tuple[Any, ...]:
        filters = *_gaussian(self.derivative_sigma), _gaussian(self.integration_sigma)[0]
        # Loops over tuples unroll, which saves a fifth, but compile anew for every length.
        usual = [len(weights) for weights in filters] == [4, 4, 5]
        return tuple(map(tuple, filters)) if usual else filters

    def from_tensor(self, grey: Stream, kernel: Callable[..., None]) -> Step:
        """The step that runs one of the kernels which finish `tensor_rows`' work."""
        smooth, derive, window = self._filters
        settings = smooth, derive, float(self.threshold), window
        begun = grey.feeding(tensor_rows, len(smooth) - 1, *settings)
        return grey.beside(TENSOR_PLANES, begun).feeding(kernel, len(window) - 1, window)

    def steps(self, grey: Stream) -> list[Step]:
        return [self.from_tensor(grey, triangle_rows)]


@register_stage("ring-features")
@dataclass(frozen=True)
class RingFeatures(IntrinsicDimensionality):
    """A pixel's place `(x, y)` in the triangle, then their mean and variance on a ring about it."""

    mean: bool = True
    variance: bool = True

    @property
    def reach(self) -> int:
        return super().reach + RING_RADIUS * (self.mean or self.variance)

    @property
    def n_features(self) -> int:
        return 2 * (1 + self.mean + self.variance)

    def steps(self, grey: Stream) -> list[Step]:
        central = super().steps(grey)
        if not (self.mean or self.variance):
            return central
        triangle = grey.beside(2, *central)
        return [triangle.feeding(moment_rows, RING_RADIUS, self.mean, self.variance)]
