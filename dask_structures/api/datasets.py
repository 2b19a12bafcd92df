"""The one Dataset that `predict`, the accessor and label stores all give."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from dask_structures.model.grid import Grid

if TYPE_CHECKING:
    import xarray as xr


def site_coordinates(grid: Grid) -> dict[str, np.ndarray]:
    return {"y": grid.centres(0), "x": grid.centres(1)}


def labels_dataset(
    label: Any,
    probability: Any,
    grid: Grid,
    classes: Sequence[str],
    model_id: str,
    leading: Sequence[Any] = (),
) -> "xr.Dataset":
    """`label(y, x)` and, unless it is None, `probability(y, x, category)`."""
    import xarray as xr

    variables = {"label": ((*leading, "y", "x"), label)}
    if probability is not None:
        variables["probability"] = (*leading, "y", "x", "category"), probability
    attributes = {"model": model_id, "height": grid.size[0], "width": grid.size[1]}
    return xr.Dataset(variables, site_coordinates(grid) | {"category": list(classes)}, attributes)
