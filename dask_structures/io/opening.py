"""From what the user names to images, and to the masks that go with them."""

import os
from collections.abc import Sequence
from typing import Any

from dask_structures.errors import StructuresError
from dask_structures.io.images import Selection
from dask_structures.io.ingested import open_ingested
from dask_structures.io.listing import list_images
from dask_structures.io.location import Location
from dask_structures.io.masks import Mask, open_masks
from dask_structures.io.sources import Files, Images
from dask_structures.io.stacks import Stack, is_zarr, open_stack, stack_of
from dask_structures.io.store import store_kind

Place = str | os.PathLike[str] | Location


def as_place(source: Any, storage_options: dict[str, Any] | None = None) -> Any:
    """A path or URL as a Location. An array stays what it is."""
    if isinstance(source, str | os.PathLike | Location):
        return Location.of(source, storage_options)
    if source is not None and not hasattr(source, "shape"):
        raise StructuresError(f"expected a path, a URL or an array, not a {type(source).__name__}")
    return source


def open_source(source: Any, selection: Selection) -> Images:
    """List a Location's files, ingested corpus or zarr stack, or take an array's images."""
    if not isinstance(source, Location):
        return stack_of(source, selection)
    if _may_be_zarr(source) and is_zarr(source):
        return (open_ingested if store_kind(source) else open_stack)(source, selection)
    listing = list_images(source)
    return Files(listing.root, listing.names, listing.sizes, listing.stamps, selection)


def pair_masks(masks: Any, names: Sequence[str], attribute: str | None) -> list[Mask | None]:
    """Each image's mask, from files, an ingested corpus, or a stack with the images' names."""
    if isinstance(masks, Location) and not (_may_be_zarr(masks) and is_zarr(masks)):
        return open_masks(masks, attribute).pair(names)
    if isinstance(masks, Location):
        holder = open_source(masks, Selection())
    else:
        holder = stack_of(masks, Selection(), len(names))
    found = holder.as_masks() if isinstance(holder, Stack) else holder.own_masks()
    by_name = dict(zip(holder.names, found or (), strict=False))
    paired = [by_name.get(name) for name in names]
    if names and not any(paired):
        cure = f": it calls its first {holder.names[0]}, so give both stacks the same coordinate"
        raise StructuresError(
            f"{holder.root or 'the stack'} has no mask for any image, such as {names[0]}"
            + cure * isinstance(holder, Stack)
        )
    return paired


def _may_be_zarr(place: Location) -> bool:
    """Some web servers answer for every address, so there the name must say it."""
    return not place.url.startswith("http") or ".zarr" in place.url
