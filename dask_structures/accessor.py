"""Importing this adds `.structures` to xarray's DataArray, Dataset and DataTree."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from dask_structures.api.datasets import labels_dataset, site_coordinates
from dask_structures.api.dimensionality import DIMENSIONALITIES, confidences
from dask_structures.errors import StructuresError
from dask_structures.io.axes import counts_bands, image_axes
from dask_structures.io.cubes import Packing
from dask_structures.io.images import ArrayReader, Selection
from dask_structures.io.model_files import model_id
from dask_structures.io.model_lookup import DEFAULT_MODEL, Scale, adjusted, find_model
from dask_structures.io.views import View, grid_of
from dask_structures.jobs.label import keeps_probability
from dask_structures.jobs.lazy import SiteMap, map_sites
from dask_structures.model.grid import Grid
from dask_structures.model.intake import Intake
from dask_structures.model.model import Model
from dask_structures.model.picture import Georeference
from dask_structures.model.pixels.dimensionality import IntrinsicDimensionality


@xr.register_dataarray_accessor("structures")
class ImagesAccessor:
    """Lazy results for `(..., y, x[, channel])` images. Chunked and whole ones agree."""

    def __init__(self, images: xr.DataArray) -> None:
        self._images = images

    def label(
        self,
        model: Any = DEFAULT_MODEL,
        *,
        scale: Scale = None,
        intensity_range: tuple[float, float] | None = None,
        prior: bool = True,
        probabilities: bool | None = None,
        bands: Sequence[int] | None = None,
    ) -> xr.Dataset:
        """`label(..., y, x)` and `probability(..., y, x, category)`, as `predict` gives them."""
        found = adjusted(find_model(model), scale, intensity_range, prior)
        kept = keeps_probability(found, probabilities)
        layers, dtype = (1 + len(found.classes), np.float32) if kept else (1, np.uint8)
        function = partial(_label_layers, found, kept)
        sites = SiteMap(
            "label", function, layers, dtype, found.intake, found.reach, _selection(bands)
        )
        values, grid, dims = self._map(sites, found.features.site)
        label, probability = values[..., 0].astype(np.uint8), values[..., 1:] if kept else None
        labels = labels_dataset(label, probability, grid, found.classes, model_id(found), dims)
        return labels.assign_coords(self._coordinates(dims))

    def intrinsic_dimensionality(
        self,
        *,
        intensity_range: tuple[float, float] | None = None,
        bands: Sequence[int] | None = None,
        **settings: float,
    ) -> xr.DataArray:
        """The three confidences, as `(..., y, x, dimensionality)`."""
        extractor, intake = (
            IntrinsicDimensionality(**settings),
            Intake(intensity_range=intensity_range),
        )
        function, reach = partial(confidences, extractor), intake.reach + extractor.reach
        sites = SiteMap(
            "intrinsic-dimensionality", function, 3, np.float32, intake, reach, _selection(bands)
        )
        values, grid, dims = self._map(sites, 1)
        own = site_coordinates(grid) | {"dimensionality": DIMENSIONALITIES}
        return xr.DataArray(values, self._coordinates(dims) | own, [*dims, *own], "confidence")

    def _map(self, sites: SiteMap, site: int) -> tuple[Any, Grid, list[Any]]:
        leading, axes = image_axes(self._images.dims, self._images.shape)
        pixels = self._images.data.transpose(leading + axes)
        pixels = pixels if len(axes) == 3 else pixels[..., None]
        if counts_bands(self._images.dims, axes, self._images.shape, bool(sites.selection.bands)):
            bands = range(pixels.shape[-1])
            pixels = pixels[..., sites.selection.band_indices(len(bands), bands)]
            sites = replace(sites, selection=Selection())
        sites = replace(sites, packing=Packing.of(self._images.attrs))
        blank = np.broadcast_to(np.zeros((), pixels.dtype), pixels.shape[-3:])
        header = ArrayReader(blank, sites.selection, self._georeference()).header
        grid = grid_of(header, sites.intake, site)
        return map_sites(pixels, grid, sites), grid, [self._images.dims[axis] for axis in leading]

    def _georeference(self) -> Georeference | None:
        """An ingested corpus's, or the mere fact of one that rioxarray has noted."""
        attributes = self._images.attrs
        if attributes.keys() >= set(Georeference._fields):
            return Georeference(*(attributes[name] for name in Georeference._fields))
        is_map = "spatial_ref" in self._images.coords or "crs" in attributes
        return Georeference("", (), math.nan) if is_map else None

    def _coordinates(self, dims: list[Any]) -> dict[Any, Any]:
        coordinates = self._images.coords.items()
        return {name: c.variable for name, c in coordinates if c.dims and set(c.dims) <= set(dims)}


@xr.register_dataset_accessor("structures")
@xr.register_datatree_accessor("structures")
class CorpusAccessor:
    """The same methods, on the images of a Dataset or of each node of a tree."""

    def __init__(self, holder: xr.Dataset | xr.DataTree) -> None:
        self._holder = holder

    def label(self, model: Any = DEFAULT_MODEL, **options: Any) -> Any:
        found = find_model(model)
        return self._each(lambda images: images.label(found, **options))

    def intrinsic_dimensionality(self, **options: Any) -> Any:
        return self._each(lambda images: images.intrinsic_dimensionality(**options).to_dataset())

    def _each(self, function: Callable[[ImagesAccessor], xr.Dataset]) -> Any:
        def apply(dataset: xr.Dataset) -> xr.Dataset:
            names = ["pixels"] if "pixels" in dataset else list(dataset.data_vars)
            if len(names) != 1:
                raise StructuresError(f"select the variable that holds the images, out of {names}")
            return function(ImagesAccessor(dataset[names[0]]))

        if isinstance(self._holder, xr.Dataset):
            return apply(self._holder)
        nodes = (node for node in self._holder.subtree if node.data_vars)
        return xr.DataTree.from_dict({node.path: apply(node.to_dataset()) for node in nodes})


def _selection(bands: Sequence[int] | None) -> Selection:
    return Selection(None if bands is None else tuple(bands))


def _label_layers(model: Model, with_probability: bool, view: View) -> np.ndarray:
    """The labels as a first layer of the probabilities, so that one task gives both."""
    label, probability = view.label(model, with_probability)
    return label[None] if probability is None else np.concatenate([label[None], probability])
