"""The one Dataset that `predict`, the accessor and label stores all give."""

from collections.abc import Sequence
from functools import lru_cache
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
    blank = _blank_labels(
        grid, tuple(classes), model_id, tuple(leading), label.shape, probability is not None
    )
    data = {"label": label} if probability is None else {"label": label, "probability": probability}
    return blank.copy(deep=False, data=data)


@lru_cache(maxsize=64)
def _blank_labels(
    grid: Grid,
    classes: tuple[str, ...],
    model_id: str,
    leading: Any,
    shape: Any,
    with_probability: bool,
) -> "xr.Dataset":
    """Building a Dataset's indexes takes longer than labelling a small photo."""
    import xarray as xr

    variables: dict[str, Any] = {"label": ((*leading, "y", "x"), np.broadcast_to(0, shape))}
    if with_probability:
        layers = np.broadcast_to(0, (*shape, len(classes)))
        variables["probability"] = (*leading, "y", "x", "category"), layers
    attributes = {"model": model_id, "height": grid.size[0], "width": grid.size[1]}
    return xr.Dataset(variables, site_coordinates(grid) | {"category": list(classes)}, attributes)
