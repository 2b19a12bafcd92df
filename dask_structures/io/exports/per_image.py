"""The formats that have a file for each image."""

from dataclasses import dataclass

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


@dataclass(frozen=True)
class ImageWriter:
    format: str
    folder: Location
    model: str
    regions: RegionFilter
    longest_side: int

    def write(self, image: Labelled, stem: str, reader: ImageReader | BadImage) -> None:
        """Raises `BadImage` if this image cannot have such a file."""
        file, *beside = (self.folder / (stem + suffix) for suffix in SUFFIXES[self.format])
        match self.format:
            case "png":
                write_png(image, file)
            case "geotiff":
                write_geotiff(image, file)
            case "geojson":
                write_geojson(image, file, self.regions)
            case "overlay":
                write_whole(file, as_jpeg(self._overlay(image, reader)))
            case "labelme":
                size = image.grid.size
                if size[0] * size[1] > HUGE_RASTER:
                    raise BadImage("it is too large for LabelMe: export geojson, to edit in a GIS")
                write_whole(beside[0], as_jpeg(shown_pixels(reader, size, size)))
                document = labelme_document(
                    image, beside[0].name, self.regions.min_area, self.model
                )
                write_whole(file, document)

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
