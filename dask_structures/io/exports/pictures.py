"""The images that a store's labels were made from, to look at."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from dask_structures.errors import BadImage, StructuresError
from dask_structures.io.images import ImageReader, Selection
from dask_structures.io.listing import list_named
from dask_structures.io.opening import as_place, open_source
from dask_structures.io.results import Snapshot
from dask_structures.io.sources import Files, Images
from dask_structures.io.stacks import is_zarr


def source_images(
    labels: Snapshot, names: Sequence[str], source: Any = None, storage_options: Any = None
) -> Images:
    """The images of these sorted names, from `source` or from where they were labelled."""
    selection, root = Selection(**labels.recipe["selection"]), labels.attributes["source"]
    if source is None and root == "memory":
        raise StructuresError(f"{labels.store.place} was made from arrays: pass them as the source")
    place = as_place(root if source is None else source, storage_options)
    if source is None and place.is_local and not place.fs.exists(place.path):
        raise StructuresError(f"the images are no longer in {root}: say where, with --source")
    if source is None and not is_zarr(place):
        found = list_named(place, list(names))
        return Files(found.root, found.names, found.sizes, found.stamps, selection)
    images = open_source(place, selection)
    positions = {name: index for index, name in enumerate(images.names)}
    if missing := [name for name in names if name not in positions]:
        raise StructuresError(f"{images.root or 'the source'} has no image named {missing[0]}")
    return images.take(np.array([positions[name] for name in names], np.intp))


def fitted(size: tuple[int, int], longest_side: int) -> tuple[int, int]:
    factor = min(1, longest_side / max(size))
    return max(1, round(size[0] * factor)), max(1, round(size[1] * factor))


def shown_pixels(
    reader: ImageReader | BadImage, labelled_size: tuple[int, int], size: tuple[int, int]
) -> np.ndarray:
    """uint8 grey or RGB at `size`. Deeper data is stretched, and no-data is black."""
    if isinstance(reader, BadImage):
        raise reader
    if reader.header.size != labelled_size:
        raise BadImage("its size has changed since it was labelled")
    pixels, valid = reader.read(size)
    if valid is not None and not valid.any():
        return np.zeros(size, np.uint8)
    if pixels.dtype != np.uint8:
        data = (pixels if valid is None else pixels[valid]).ravel()
        low, high = np.percentile(data[:: data.size // 100_000 | 1], (0.5, 99.5)).tolist()
        levels = np.subtract(np.nan_to_num(pixels).clip(low, high), low, dtype=np.float32)
        pixels = (levels * (255 / (high - low or 1))).astype(np.uint8)
    return pixels if valid is None else (pixels.T * valid.T).T.copy()


def as_jpeg(pixels: np.ndarray) -> bytes:
    import simplejpeg

    if max(pixels.shape) > 65500:
        raise BadImage("it is too long for a JPEG file")
    space, sampling = ("GRAY", "Gray") if pixels.ndim == 2 else ("RGB", "444")
    return simplejpeg.encode_jpeg(np.atleast_3d(pixels), 92, space, sampling)
