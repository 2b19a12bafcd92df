"""Single zarr arrays, as stores keep them."""

from typing import Any

import numpy as np
import zarr
from zarr.codecs import BloscCodec

from dask_structures.io.location import Location
from dask_structures.model.stages import UNLABELLED

# Photos and float noise hardly shrink, and would only be slower to read.
_UNCOMPRESSED = ("pixels", "features", "probability")
_BLANKS = {"label": UNLABELLED, "probability": np.nan}


def zarr_store(place: Location) -> Any:
    """Rooted here, so that zarr touches nothing above it."""
    if place.is_local:
        return zarr.storage.LocalStore(place.path)
    return zarr.storage.FsspecStore.from_mapper(place.fs.get_mapper(place.path))


def open_array(place: Location) -> Any:
    return zarr.open_array(zarr_store(place), mode="r", zarr_format=3)


def write_array(place: Location, dims: tuple[str, ...], values: np.ndarray, per_chunk: int) -> None:
    """Chunked along the first dimension only."""
    array = zarr.create_array(
        zarr_store(place),
        shape=values.shape,
        dtype=str if values.dtype == object else values.dtype,
        chunks=(per_chunk, *(max(size, 1) for size in values.shape[1:])),
        compressors=None if place.name in _UNCOMPRESSED else BloscCodec(cname="lz4"),
        fill_value=_BLANKS.get(place.name),
        dimension_names=dims,
        config={"write_empty_chunks": True},
    )
    array[...] = values
