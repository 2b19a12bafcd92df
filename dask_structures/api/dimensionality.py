"""Intrinsic dimensionality as a product of its own."""

from typing import TYPE_CHECKING, Any

import numpy as np

from dask_structures.api.datasets import site_coordinates
from dask_structures.io.stacks import single_image
from dask_structures.io.views import View, grid_of, read_view
from dask_structures.model.intake import Intake
from dask_structures.model.pixels.dimensionality import IntrinsicDimensionality

if TYPE_CHECKING:
    import xarray as xr

DIMENSIONALITIES = ["i0D", "i1D", "i2D"]


def confidences(extractor: IntrinsicDimensionality, view: View) -> np.ndarray:
    """`(3, y, x)` of a view's core, NaN where there is no data."""
    values = extractor(view.pixels)
    if view.valid is not None:
        values[:, ~view.valid] = np.nan
    return values[:, *view.cutout.core]


def intrinsic_dimensionality(
    image: Any, *, intensity_range: tuple[float, float] | None = None, **settings: float
) -> "xr.DataArray":
    """Each pixel's confidence in being flat, edge-like or junction-like: `(y, x, dimensionality)`.

    The settings are `derivative_sigma`, `integration_sigma` and `threshold`, in grey levels of 255.
    """
    import xarray as xr

    reader, intake = single_image(image), Intake(intensity_range=intensity_range)
    grid = grid_of(reader.header, intake, 1)
    values = confidences(IntrinsicDimensionality(**settings), read_view(reader, intake, grid))
    coordinates = site_coordinates(grid) | {"dimensionality": DIMENSIONALITIES}
    return xr.DataArray(values.transpose(1, 2, 0), coordinates, list(coordinates), "confidence")
