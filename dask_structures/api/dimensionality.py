"""Intrinsic dimensionality as a product of its own."""

from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np

from dask_structures.api.datasets import site_coordinates
from dask_structures.io.stacks import single_image
from dask_structures.io.views import View, grid_of, read_view
from dask_structures.model.grid import Grid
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
    reader, intake = single_image(image), Intake(intensity_range=intensity_range)
    grid = grid_of(reader.header, intake, 1)
    values = confidences(_extractor(**settings), read_view(reader, intake, grid))
    return _blank(grid).copy(deep=False, data=values.transpose(1, 2, 0))


# Filters and xarray's indexes take as long to build as a small photo's confidences.
_extractor = lru_cache(maxsize=8)(IntrinsicDimensionality)


@lru_cache(maxsize=64)
def _blank(grid: Grid) -> "xr.DataArray":
    import xarray as xr

    coordinates = site_coordinates(grid) | {"dimensionality": DIMENSIONALITIES}
    values = np.broadcast_to(0, (*grid.size, len(DIMENSIONALITIES)))
    return xr.DataArray(values, coordinates, list(coordinates), "confidence")
