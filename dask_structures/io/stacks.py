"""Images that lie along the first dimension of a zarr, NumPy or xarray array."""

import re
import secrets
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import zarr

from dask_structures.errors import BadImage, StructuresError
from dask_structures.io.images import ArrayReader, ImageReader, Selection
from dask_structures.io.listing import list_files
from dask_structures.io.location import Location
from dask_structures.io.masks.base import digest
from dask_structures.io.sources import Images
from dask_structures.io.store import zarr_store

CHANNEL_DIMS = ("channel", "band", "c", "rgb", "color", "colour")
_SPATIAL_DIMS = (("y", "x"), ("height", "width"), ("row", "col"), ("lat", "lon"))
_BYTES_AT_ONCE = 64 << 20


def image_axes(dims: Sequence[Any], shape: Sequence[int]) -> tuple[list[int], list[int]]:
    """The axes that count images, and those of one image as `(y, x[, channel])`.

    Known names decide. Otherwise the order does, with up to four channels last.
    """
    axes = list(range(len(shape)))
    channel = [axis for axis in axes if dims[axis] in CHANNEL_DIMS][:1]
    named = [[dims.index(y), dims.index(x)] for y, x in _SPATIAL_DIMS if y in dims and x in dims]
    if not channel and len(shape) > 2 and shape[-1] <= 4:
        last_is_free = not named or axes[-1] not in named[0]
        channel = axes[-1:] if last_is_free and dims[-1] not in ("image", "time") else []
    spatial = named[0] if named else [axis for axis in axes if axis not in channel][-2:]
    if len(spatial) < 2:
        raise StructuresError(f"an image needs a y and an x dimension, unlike {tuple(shape)}")
    return [axis for axis in axes if axis not in spatial + channel], spatial + channel


@dataclass(frozen=True)
class _View:
    """Images of an array, sliced as `(y, x[, channel])` whatever its own order."""

    array: Any
    leading: list[int]
    axes: list[int]
    position: int

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.array.shape[axis] for axis in self.axes)

    @property
    def dtype(self) -> np.dtype:
        return self.array.dtype

    def read(self, positions: slice, window: Sequence[slice] = ()) -> np.ndarray:
        """`(image, y, x[, channel])`."""
        index = dict(zip(self.axes, window, strict=False)) | dict.fromkeys(self.leading, positions)
        cuts = tuple(index.get(axis, slice(None)) for axis in range(len(self.array.shape)))
        values = np.asarray(self.array[cuts]).transpose(self.leading + self.axes)
        return values if self.leading else values[None]

    def __getitem__(self, window: Sequence[slice]) -> np.ndarray:
        return self.read(slice(self.position, self.position + 1), window)[0]


@dataclass(frozen=True, eq=False)
class Stack(Images):
    views: list[Any]

    def take(self, indices: np.ndarray) -> Self:
        return replace(super().take(indices), views=[self.views[i] for i in indices.tolist()])

    def __getstate__(self) -> dict[str, Any]:
        """A task gets its own images, and not the whole array that they are views of."""
        return self.__dict__ | ({} if self.root else {"views": list(self._arrays())})

    def readers(self) -> Iterator[ImageReader | BadImage]:
        for array in self._arrays():
            try:
                yield ArrayReader(array, self.selection)
            except BadImage as error:
                yield error

    def _arrays(self) -> Iterator[Any]:
        """Small images are read a run at a time, since they may share a chunk."""
        run, values = range(0), np.empty(0)
        for index, view in enumerate(self.views):
            count = min(_BYTES_AT_ONCE // max(int(self.sizes[index]), 1), len(self) - index)
            if not isinstance(view, _View) or not count:
                yield view if self.root else view[:, :]
                continue
            if view.position not in run:
                run = range(view.position, view.position + count)
                values = view.read(slice(run.start, run.stop))
            yield values[view.position - run.start]


def stack_of(array: Any, selection: Selection) -> Stack:
    """A NumPy array's images are known by content. Those of a lazy one always count as changed."""
    leading, axes = _axes(getattr(array, "dims", None), array.shape)
    labels = None
    if hasattr(array, "dims"):
        if leading and array.dims[leading[0]] in array.coords:
            labels = array[array.dims[leading[0]]].values
        array = array.variable
    views = _views(array, leading, axes)
    if isinstance(array, np.ndarray) or isinstance(getattr(array, "_data", None), np.ndarray):
        stamps = [digest(f"{v.shape}{v.dtype}".encode() + v[:, :].tobytes()) for v in views]
    else:
        stamps = [secrets.randbits(64)] * len(views)
    return _stack(None, views, labels, np.array(stamps, np.uint64), selection)


def is_zarr(place: Location) -> bool:
    markers = ("zarr.json", ".zarray", ".zgroup")
    return any(place.fs.isfile((place / marker).path) for marker in markers)


def open_stack(place: Location, selection: Selection) -> Stack:
    """A zarr array, or the one stack in a zarr group."""
    node = zarr.open(zarr_store(place), mode="r")
    siblings = dict(node.arrays()) if isinstance(node, zarr.Group) else {}
    if isinstance(node, zarr.Group):
        stacks = sorted(name for name, array in siblings.items() if array.ndim >= 2)
        if len(stacks) != 1:
            hint = f"name one, as in {place / stacks[0]}" if stacks else "name an array"
            raise StructuresError(f"{place} holds {len(stacks)} image arrays: {hint}")
        place, node = place / stacks[0], siblings[stacks[0]]
    dims: Any = getattr(node.metadata, "dimension_names", None) or node.attrs.get(
        "_ARRAY_DIMENSIONS"
    )
    leading, axes = _axes(dims, node.shape)
    views = _views(node, leading, axes)
    labels = siblings.get(dims[leading[0]]) if dims and leading else None
    stamps = _chunk_stamps(place, node, leading, len(views))
    return _stack(place, views, None if labels is None else labels[...], stamps, selection)


def _axes(dims: Any, shape: Sequence[int]) -> tuple[list[int], list[int]]:
    if dims is None and len(shape) == 4:
        dims = ("image", "y", "x", "channel")
    leading, axes = image_axes(list(dims or [None] * len(shape)), shape)
    if len(leading) > 1 or 0 in shape:
        raise StructuresError(f"a stack is (image, y, x[, channel]) and not empty, unlike {shape}")
    return leading, axes


def _views(array: Any, leading: list[int], axes: list[int]) -> list[_View]:
    count = array.shape[leading[0]] if leading else 1
    return [_View(array, leading, axes, position) for position in range(count)]


def _chunk_stamps(place: Location, array: Any, leading: list[int], count: int) -> np.ndarray:
    """An image changes when a file among its own chunks does."""
    listing = list_files(place, ("",))
    per_file = (array.shards or array.chunks)[leading[0]] if leading else 1
    stamps = np.zeros(-(-count // per_file), np.uint64)
    for name, stamp in zip(listing.names, listing.stamps, strict=True):
        if key := re.findall(r"\d+", name):
            chunk = int(key[leading[0]]) if leading and len(key) == array.ndim else 0
            stamps[chunk : chunk + 1] += stamp
    return stamps.repeat(per_file)[:count]


def _stack(
    root: Location | None, views: list[_View], labels: Any, stamps: np.ndarray, selection: Selection
) -> Stack:
    if labels is not None and labels.dtype.kind in "OSTU":
        names = [label.decode() if isinstance(label, bytes) else str(label) for label in labels]
    else:
        names = [f"{position:06d}" for position in range(len(views))]
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        raise StructuresError(f"{count} images of the stack are named {name!r}")
    order = sorted(range(len(names)), key=names.__getitem__)
    sizes = np.full(len(views), np.prod(views[0].shape) * views[0].dtype.itemsize)
    return Stack(root, sorted(names), sizes, stamps[order], selection, [views[i] for i in order])


def single_image(image: Any, selection: Selection | None = None) -> ArrayReader:
    """A reader of one NumPy array, Pillow image or DataArray."""
    if hasattr(image, "dims"):
        leading, axes = image_axes(image.dims, image.shape)
        image = image.values.transpose(leading + axes)
    elif hasattr(image, "getexif"):
        from PIL.ImageOps import exif_transpose

        # NumPy would take a palette's indices, or inks, for colours.
        image = exif_transpose(image)
        if image.mode in ("P", "PA", "CMYK", "YCbCr", "HSV", "LAB"):
            image = image.convert("RGBA" if image.has_transparency_data else "RGB")
    return ArrayReader(np.asanyarray(image), selection)
