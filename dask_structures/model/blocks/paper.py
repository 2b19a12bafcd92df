"""The features of Kumar and Hebert, "Man-made structure detection in natural images" (2003)."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dask_structures.errors import StructuresError
from dask_structures.kernels.gradients import RADIUS, gaussian_taps
from dask_structures.kernels.paper_features import WINDOWS, paper_features
from dask_structures.kernels.windows import BLOCK, CELL
from dask_structures.model.stages import register_stage


def as_rows(image: np.ndarray) -> np.ndarray:
    """An image as the kernels take it: `(height, width * channels)`, of one of two types."""
    is_tame = image.dtype == np.float32 and -1e6 <= image.min() <= image.max() <= 1e6
    if image.dtype != np.uint8 and not is_tame:
        image = np.clip(image, -1e6, 1e6, dtype=np.float32)  # so that cubes stay finite
    rows = np.ascontiguousarray(image).reshape(len(image), -1)
    rows.flags.writeable = False  # Numba would compile read-only and writable arrays apart
    return rows


@register_stage("kumar-hebert")
@dataclass(frozen=True)
class PaperFeatures:
    """Fourteen statistics of orientation histograms over windows of 16, 32 and 64 pixels.

    Per window: the logarithms of the histogram's mean and of its heaved second moment, the sine
    of the angle between its two highest peaks, and how far the highest lies from either axis, as
    `sqrt(|sin(2 angle)|)`. Last come its alignments between one window and the next.
    """

    sigma: float = 0.6
    bins: int = 56
    bin_sigma: float = 0.5
    """The paper's bandwidth of 0.7, in a kernel `exp(-x**2)`."""

    site = BLOCK
    reach = (CELL << WINDOWS - 1) - CELL + RADIUS

    def __post_init__(self) -> None:
        if not (4 <= self.bins <= 360 and self.sigma >= 0.1 and self.bin_sigma >= 0.1):
            raise StructuresError(f"{self} needs 4 to 360 bins, and sigmas of 0.1 or more")

    @cached_property
    def _taps(self) -> tuple[np.ndarray, np.ndarray]:
        return gaussian_taps(self.sigma), gaussian_taps(self.bin_sigma)[0]

    def __call__(self, image: np.ndarray, /) -> np.ndarray:
        return paper_features(as_rows(image), image.shape[1], self.bins, *self._taps)
