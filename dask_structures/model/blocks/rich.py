"""The features of the default preset: the paper's histograms, with texture, colour and context."""

from dataclasses import dataclass

import numpy as np

from dask_structures.kernels.gradients import gaussian_taps
from dask_structures.kernels.rich_features import STATISTICS, WIDEST_MARGIN, WINDOWS, rich_features
from dask_structures.kernels.windows import BLOCK
from dask_structures.model.blocks.paper import as_rows
from dask_structures.model.stages import register_stage

# What is also looked up around a block, in the 32-pixel windows that touch its own.
_CONTEXT = (
    *("contrast", "vertical", "horizontal", "sharpness"),
    *("grey", "red", "yellow", "detail", "flat"),
)
_CONTEXT_FEATURES = np.array([STATISTICS.index(name) * WINDOWS + 1 for name in _CONTEXT])
_TAPS, _BIN_TAPS = gaussian_taps(0.75), gaussian_taps(0.7)[0]

NAMES = (
    *(f"{name} {BLOCK << window}" for name in STATISTICS for window in range(WINDOWS)),
    *(
        f"{name} 32 {side}"
        for name in _CONTEXT
        for side in ("above", "below", "beside, larger", "beside, smaller")
    ),
    *("margin above", "margin below", "margin beside"),
)
COLOUR = tuple(i for i, name in enumerate(NAMES) if name.startswith(("red", "yellow")))
"""The features that are 0 in a grey image. No other depends on colour."""


@register_stage("rich-blocks")
@dataclass(frozen=True)
class RichFeatures:
    """Statistics of windows of 16 to 128 pixels around each block, listed in `NAMES`.

    A mirrored image has the same features, so training needs no mirrored copies.
    """

    colour = COLOUR
    site = BLOCK
    reach = WIDEST_MARGIN * BLOCK  # a little beyond the widest window

    def __call__(self, image: np.ndarray, /) -> np.ndarray:
        return rich_features(as_rows(image), image.shape[1], _TAPS, _BIN_TAPS, _CONTEXT_FEATURES)
