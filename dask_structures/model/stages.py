"""The stages of a model, and the names under which a model file knows them.

A stage is a frozen dataclass whose fields are NumPy arrays or JSON values. That is all a model
file holds, and a file can only name stages that this process has registered.
"""

from collections.abc import Callable
from dataclasses import is_dataclass
from typing import Protocol, TypeVar

import numpy as np

from dask_structures.errors import StructuresError

UNLABELLED = 255
"""In masks and results alike, the value of a site that has no class."""


class FeatureExtractor(Protocol):
    """Turns an image into one feature vector per site."""

    @property
    def site(self) -> int:
        """A site's side in pixels."""

    @property
    def reach(self) -> int:
        """How many pixels beyond a site can change its features."""

    def __call__(self, image: np.ndarray, /) -> np.ndarray:
        """Return float32 `(feature, ceil(height / site), ceil(width / site))`.

        `image` is C-contiguous `(height, width)` or RGB `(height, width, 3)`, of any size from
        1x1. It is uint8, or finite float32 on the same scale that may stray beyond 0..255.
        """


class Evidence(Protocol):
    """Says how well each class explains a site's features."""

    def log_likelihood(self, features: np.ndarray, /) -> np.ndarray:
        """Map float32 `(feature, site)` to float32 `(class, site)`, up to a constant per site."""


class Learner(Protocol):
    """Fits evidence in one task, on a sample of the labelled sites."""

    @property
    def sample_size(self) -> int:
        """The most sites that `fit` should be given."""

    def fit(self, features: np.ndarray, labels: np.ndarray, n_classes: int, seed: int) -> Evidence:
        """Fit float32 `(feature, site)` to class ids. Rare classes are over-represented."""


Stage = TypeVar("Stage", bound=type)
_STAGES: dict[str, type] = {}


def register_stage(kind: str) -> Callable[[Stage], Stage]:
    """Class decorator that lets model files store a dataclass under the name `kind`."""

    def register(cls: Stage) -> Stage:
        if not is_dataclass(cls):
            raise TypeError(f"{cls.__name__} must be a dataclass of arrays and JSON values")
        cls.kind = kind  # type: ignore[attr-defined]
        _STAGES[kind] = cls
        return cls

    return register


def stage_class(kind: str) -> type:
    if kind not in _STAGES:
        raise StructuresError(
            f"the model needs a stage named {kind!r}: import the module that registers it first"
        )
    return _STAGES[kind]
