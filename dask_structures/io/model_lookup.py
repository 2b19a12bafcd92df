"""From what the user calls a model to the model, as a run is to use it."""

import os
from dataclasses import replace
from typing import Any, Literal

from dask_structures.errors import StructuresError
from dask_structures.io.location import Location
from dask_structures.io.model_files import SHIPPED, holds_model, read_model, shipped_models
from dask_structures.io.registry import Registry, is_registry
from dask_structures.model.model import Model

DEFAULT_MODEL = "manmade"

Scale = int | Literal["native"] | None


def find_model(model: Any, storage_options: dict[str, Any] | None = None) -> Model:
    """Take a shipped name, a model's or registry's path or URL, a fitted classifier or a model."""
    if isinstance(model, Model):
        return model
    if not isinstance(model, str | os.PathLike | Location):
        if not hasattr(model, "model_"):
            raise StructuresError(
                f"this {type(model).__name__} is not a fitted model: fit it first"
            )
        return model.model_
    place = Location.of(model, storage_options)
    if isinstance(model, str) and model in shipped_models():
        if holds_model(place) or is_registry(place):
            raise StructuresError(
                f"{model!r} is both a shipped model and a folder here: write ./{model} for yours, "
                "or rename it"
            )
        place = Location.of(SHIPPED / model)
    if not holds_model(place) and is_registry(place):
        return Registry.open(place).current_model()
    return read_model(place)


def adjusted(
    model: Model,
    scale: Scale = None,
    intensity_range: tuple[float, float] | None = None,
    prior: bool = True,
) -> Model:
    """The model at another scale or range, or without its tree. It has another id then."""
    if scale is not None and scale != "native" and not isinstance(scale, int):
        raise StructuresError(f"a scale is 'native' or a longest side in pixels, not {scale!r}")
    intake = model.intake if scale is None else model.intake.at_scale(scale)
    if intensity_range is not None:
        intake = replace(intake, intensity_range=intensity_range)
    return replace(model, intake=intake, tree=model.tree if prior else None)
