"""The formats that have a file for each image."""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

import numpy as np

from dask_structures.errors import BadImage
from dask_structures.io.exports.geojson import write_geojson
from dask_structures.io.exports.labelled import Labelled, whole_mask
from dask_structures.io.exports.labelme import labelme_document
from dask_structures.io.exports.masks import write_geotiff, write_png
from dask_structures.io.exports.overlay import draw_overlay
from dask_structures.io.exports.pictures import as_jpeg, fitted, shown_pixels
from dask_structures.io.exports.regions import RegionFilter
from dask_structures.io.files import write_whole
from dask_structures.io.images import ImageReader
from dask_structures.io.location import Location
from dask_structures.model.intake import HUGE_RASTER
from dask_structures.model.stages import UNLABELLED

SUFFIXES = {
    "png": (".png",),
    "geotiff": (".tif",),
    "geojson": (".geojson",),
    "overlay": (".overlay.jpg",),
    "labelme": (".json", ".jpg"),
}
NEED_IMAGES = ("overlay", "labelme")
_WRITES_AT_ONCE, _PIXELS_AT_ONCE = 32, 1 << 26

Readers = Iterator[ImageReader | BadImage]


@dataclass(frozen=True)
class ImageWriter:
    format: str
    folder: Location
    model: str
    regions: RegionFilter
    longest_side: int

    def write_all(
        self, images: Iterable[Labelled], stems: Iterable[str], readers: Readers | None
    ) -> list[tuple[str, str]]:
        """Returns the images that cannot have such a file, with the reasons."""
        failures = []
        with _overlapped(not self.folder.is_local) as start:
            for image, stem in zip(images, stems, strict=True):
                try:
                    write = self._prepare(image, stem, readers)
                except BadImage as error:
                    failures.append((image.name, str(error)))
                else:
                    start(write, math.prod(image.grid.size))
        return failures

    def _prepare(self, image: Labelled, stem: str, readers: Readers | None) -> Callable[[], None]:
        file, size = self.folder / (stem + SUFFIXES[self.format][0]), image.grid.size
        if readers is None:
            if self.format != "geojson":
                return partial(write_png if self.format == "png" else write_geotiff, image, file)
            if image.header.georeference is None:
                raise BadImage("it is not georeferenced: use --format coco for regions in pixels")
            return partial(write_geojson, image, image.header.georeference, file, self.regions)
        reader = next(readers)
        if self.format == "overlay":
            return partial(write_whole, file, as_jpeg(self._overlay(image, reader)))
        if math.prod(size) > HUGE_RASTER:
            raise BadImage("it is too large for LabelMe: export geojson, to edit in a GIS")
        picture = self.folder / (stem + SUFFIXES[self.format][1])
        document = labelme_document(image, picture.name, self.regions.min_area, self.model)
        contents = {picture: as_jpeg(shown_pixels(reader, size, size)), file: document}
        return partial(_write_each, contents)

    def _overlay(self, image: Labelled, reader: ImageReader | BadImage) -> np.ndarray:
        grid, n_classes = image.grid, len(image.classes)
        size = fitted(grid.size, self.longest_side)
        pixels = shown_pixels(reader, grid.size, size)
        shown = np.full(256, UNLABELLED, np.uint8)
        shown[list(self.regions.classes)] = list(self.regions.classes)
        if grid.shape[0] * grid.shape[1] < size[0] * size[1] // 2:
            pieces = list(image.pieces())
            if len(pieces) == 1:
                return draw_overlay(pixels, shown[pieces[0].label], n_classes, grid, UNLABELLED)
        return draw_overlay(pixels, shown[whole_mask(image, size)], n_classes, None, UNLABELLED)


def _write_each(contents: dict[Location, bytes]) -> None:
    for file, content in contents.items():
        write_whole(file, content)


@contextmanager
def _overlapped(remote: bool) -> Iterator[Callable[[Callable[[], None], int], None]]:
    """Gives a way to start a write of so many pixels. Remote ones wait for the network together."""
    pending: deque[tuple[Future[None], int]] = deque()

    def start(write: Callable[[], None], pixels: int) -> None:
        if not remote:
            return write()
        pending.append((pool.submit(write), pixels))
        while len(pending) > _WRITES_AT_ONCE or sum(held for _, held in pending) > _PIXELS_AT_ONCE:
            pending.popleft()[0].result()

    with ThreadPoolExecutor(_WRITES_AT_ONCE, "export") as pool:
        yield start
        for future, _ in pending:
            future.result()
