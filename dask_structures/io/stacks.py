"""Images that lie along one dimension of a zarr, NumPy or xarray array."""

import re
import secrets
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import zarr

from dask_structures.errors import BadImage, StructuresError
from dask_structures.io.arrays import ArrayReader
from dask_structures.io.axes import counts_bands, image_axes
from dask_structures.io.cubes import Cube, Layer, Packing
from dask_structures.io.listing import list_files
from dask_structures.io.location import Location
from dask_structures.io.masks import ArrayMask, Mask
from dask_structures.io.masks.base import digest
from dask_structures.io.reading import ImageReader, Selection
from dask_structures.io.sources import Images
from dask_structures.io.zarr_arrays import zarr_store
from dask_structures.model.picture import Georeference

_BYTES_AT_ONCE = 32 << 20


@dataclass(frozen=True, eq=False)
class Stack(Images):
    cube: Cube
    positions: np.ndarray
    """Each name's place in the cube."""
    georeference: Georeference | None

    def take(self, indices: np.ndarray) -> Self:
        return replace(super().take(indices), positions=self.positions[indices])

    def __getstate__(self) -> dict[str, Any]:
        """A task gets its own images, and not the whole array in memory."""
        if self.cube.is_stored:
            return self.__dict__
        own = self.cube.part(self.positions.tolist())
        return self.__dict__ | {"cube": own, "positions": np.arange(len(self))}

    def readers(self) -> Iterator[ImageReader | BadImage]:
        for layer in self._layers():
            try:
                yield ArrayReader(layer, self.selection, self.georeference, self.cube.has_alpha)
            except BadImage as error:
                yield error

    def as_masks(self) -> list[Mask | None]:
        cube, fill = self.cube, self.cube.packing.fill
        if fill is not None and 0 <= fill <= 255:  # a class all the same, as in a mask's GeoTIFF
            cube = replace(cube, packing=replace(cube.packing, fill=None))
        where = self.root or "the stack"
        return [
            ArrayMask(_MaskLayer(cube, position), None, f"mask {name} of {where}", stamp)
            for name, position, stamp in zip(
                self.names, self.positions.tolist(), self.stamps.tolist(), strict=True
            )
        ]

    def _layers(self) -> Iterator[Layer]:
        """Small images are read a run at a time, since they may share a chunk or a request."""
        count = max(_BYTES_AT_ONCE // self.cube.image_bytes, 1)
        for start in range(0, len(self), count):
            positions: Sequence[int]
            cube, positions = self.cube, self.positions[start : start + count].tolist()
            if len(positions) > 1:
                with suppress(BadImage):  # then each is read alone, and fails alone
                    cube, positions = cube.part(positions), range(len(positions))
            yield from (Layer(cube, position) for position in positions)


class _MaskLayer(Layer):
    def __getitem__(self, window: Sequence[slice]) -> np.ndarray:
        try:
            values = super().__getitem__(window)
        except BadImage as error:
            raise StructuresError(f"cannot read mask {self.position} of a stack: {error}") from None
        return np.ma.filled(values.astype(float), np.nan) if np.ma.is_masked(values) else values


def stack_of(array: Any, selection: Selection, count: int | None = None) -> Stack:
    """A NumPy array's images are known by content. Those of a lazy one always count as changed.

    A stack of masks is expected to have the `count` of its images, which settles its axes.
    """
    described = array if hasattr(array, "dims") else None
    dims = array.dims if described is not None else _zarr_dims(array)
    if dims is None and array.ndim == 3 and array.shape[0] == count:
        dims = "image", "y", "x"
    if described is not None:
        # xarray has no public way to ask whether an array without chunks is lazy.
        array = array.data if getattr(array, "_in_memory", False) else array.variable
    cube = _cube(array, dims, described, selection)
    if isinstance(array, np.ndarray):
        stamps = [digest(cube.read([position]).tobytes()) for position in range(len(cube))]
    else:
        stamps = [secrets.randbits(64)] * len(cube)
    return _stack(None, cube, described, np.array(stamps, np.uint64), selection)


def is_zarr(place: Location) -> bool:
    markers = ("zarr.json", ".zarray", ".zgroup")
    return any(place.fs.isfile((place / marker).path) for marker in markers)


def open_stack(place: Location, selection: Selection) -> Stack:
    """A zarr array, or the one stack in a zarr group."""
    place.fs.invalidate_cache()
    node = zarr.open(zarr_store(place), mode="r", use_consolidated=False)
    if isinstance(node, zarr.Group):
        place, node = _only_stack(place, node)
    dims, described = _zarr_dims(node), None
    if dims and is_zarr(place.parent):
        described = _described(place)
    cube = _cube(node, dims, described, selection)
    return _stack(place, cube, described, _chunk_stamps(place, cube), selection)


def _only_stack(place: Location, group: zarr.Group) -> tuple[Location, zarr.Array]:
    arrays = dict(group.arrays())
    nodes: list[Any] = [group, *arrays.values()]
    notes = (str(node.attrs.get("coordinates", "")) for node in nodes)
    coordinates = " ".join(notes).split()
    stacks = sorted(name for name in arrays if arrays[name].ndim > 1 and name not in coordinates)
    if len(stacks) != 1:
        hint = f"name one, as in {place / stacks[0]}" if stacks else "name an array"
        raise StructuresError(f"{place} holds {len(stacks)} image arrays: {hint}")
    return place / stacks[0], arrays[stacks[0]]


def _zarr_dims(array: Any) -> Any:
    if not isinstance(array, zarr.Array):
        return None
    return getattr(array.metadata, "dimension_names", None) or array.attrs.get("_ARRAY_DIMENSIONS")


def _described(place: Location) -> Any:
    """A group's array as xarray sees it, with its coordinates and still packed."""
    import xarray as xr

    store = zarr_store(place.parent)
    others = zarr.open_group(store, mode="r", use_consolidated=False).arrays()
    dataset = xr.open_zarr(
        store,
        chunks=None,
        consolidated=False,
        mask_and_scale=False,
        drop_variables=[name for name, array in others if array.ndim > 1 and name != place.name],
        decode_coords="all",
    )
    return dataset[place.name]


def _cube(array: Any, dims: Any, described: Any, selection: Selection) -> Cube:
    shape = tuple(array.shape)
    leading, axes = image_axes(dims or [None] * len(shape), shape)
    if len(leading) > 1 or 0 in shape:
        raise StructuresError(f"a stack is (image, y, x[, channel]) and not empty, unlike {shape}")
    has_bands = counts_bands(dims, axes, shape, selection.bands is not None)
    attributes = getattr(array if described is None else described, "attrs", {})
    return Cube(array, leading, axes, Packing.of(attributes), not has_bands)


def _chunk_stamps(place: Location, cube: Cube) -> np.ndarray:
    """An image changes when a file among its own chunks does, or when its name moves."""
    array, leading = cube.array, cube.leading
    listing = list_files(place, ("",))
    per_file = (array.shards or array.chunks)[leading[0]] if leading else 1
    stamps = np.zeros(-(-len(cube) // per_file), np.uint64)
    for name, stamp in zip(listing.names, listing.stamps, strict=True):
        if key := re.findall(r"\d+", name):
            chunk = int(key[leading[0]]) if leading and len(key) == array.ndim else 0
            stamps[chunk : chunk + 1] += stamp
    return stamps.repeat(per_file)[: len(cube)] + np.arange(len(cube), dtype=np.uint64)


def _stack(
    root: Location | None, cube: Cube, described: Any, stamps: np.ndarray, selection: Selection
) -> Stack:
    names = _names(cube, described)
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        raise StructuresError(f"{count} images of the stack are named {name!r}")
    order = np.array(sorted(range(len(names)), key=names.__getitem__))
    place = None if described is None else _georeference(described, cube.axes)
    layout = f"{cube.shape} {cube.array.dtype} {cube.packing} {place}"
    stamps = stamps[order] + np.uint64(digest(layout.encode()))
    sizes = np.full(len(cube), cube.image_bytes)
    return Stack(root, sorted(names), sizes, stamps, selection, cube, order, place)


def _names(cube: Cube, described: Any) -> list[str]:
    labels: np.ndarray = np.arange(len(cube))
    if described is not None and cube.leading:
        labels = described[described.dims[cube.leading[0]]].values
    if labels.dtype.kind == "M":
        return np.datetime_as_string(labels, "auto").tolist()
    if labels.dtype.kind in "iu":
        return [f"{label:06d}" for label in labels.tolist()]
    return [label.decode() if isinstance(label, bytes) else str(label) for label in labels]


def _georeference(array: Any, axes: list[int]) -> Georeference | None:
    """From a CF grid mapping, as rioxarray writes it, and the pixels' evenly spaced centres."""
    wkt = next((c.attrs["crs_wkt"] for c in array.coords.values() if "crs_wkt" in c.attrs), None)
    dims = [array.dims[axis] for axis in axes[:2]]
    if wkt is None or not all(dim in array.coords and array.sizes[dim] > 1 for dim in dims):
        return None
    import rasterio

    from dask_structures.io.rasters import georeference_of

    y, x = (array[dim].values.astype(float) for dim in dims)
    down, across = ((centres[-1] - centres[0]) / (len(centres) - 1) for centres in (y, x))
    if any(np.ptp(np.diff(c)) > abs(step) / 2 for c, step in ((y, down), (x, across))):
        raise StructuresError(f"the stack's {dims[0]} and {dims[1]} are not evenly spaced")
    transform = rasterio.Affine(across, 0, x[0] - across / 2, 0, down, y[0] - down / 2)
    return georeference_of(rasterio.CRS.from_wkt(wkt), transform, (len(y), len(x)))


def single_image(image: Any, selection: Selection | None = None) -> ArrayReader:
    """A reader of one NumPy array, Pillow image or DataArray."""
    if hasattr(image, "dims"):
        cube = _cube(image.values, image.dims, image, selection or Selection())
        if len(cube) > 1:
            raise StructuresError(f"this is a stack of {len(cube)} images, and not one")
        return ArrayReader(
            Layer(cube, 0), selection, _georeference(image, cube.axes), cube.has_alpha
        )
    if hasattr(image, "getexif"):
        from PIL.ImageOps import exif_transpose

        # NumPy would take a palette's indices, or inks, for colours.
        image = exif_transpose(image)
        if image.mode in ("P", "PA", "CMYK", "YCbCr", "HSV", "LAB"):
            image = image.convert("RGBA" if image.has_transparency_data else "RGB")
    return ArrayReader(np.asanyarray(image), selection)
