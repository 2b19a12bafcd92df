"""Class ids at the image's size, as PNG or GeoTIFF."""

import json
import tempfile
from pathlib import Path

from dask_structures.io.exports.folder import local_file
from dask_structures.io.exports.labelled import Labelled, as_pixels, whole_mask
from dask_structures.io.exports.overlay import class_colours
from dask_structures.io.files import write_whole
from dask_structures.io.location import Location
from dask_structures.model.stages import UNLABELLED

_PIXELS_IN_MEMORY = 1 << 26


def write_png(image: Labelled, file: Location) -> None:
    """One grey band, which every reader returns as the ids themselves."""
    height, width = image.grid.size
    if height * width <= _PIXELS_IN_MEMORY:
        import cv2

        write_whole(file, cv2.imencode(".png", whole_mask(image))[1].tobytes())
        return
    import rasterio.shutil

    with tempfile.TemporaryDirectory() as scratch, local_file(file) as path:
        plain = image._replace(header=image.header._replace(georeference=None))
        _write_tiff(plain, Path(scratch, "mask.tif"), coloured=False)
        with rasterio.Env(GDAL_PAM_ENABLED=False):
            rasterio.shutil.copy(Path(scratch, "mask.tif"), path, driver="PNG", zlevel=1)


def write_geotiff(image: Labelled, file: Location) -> None:
    """On the source's own grid, so that the two lie pixel on pixel."""
    with local_file(file) as path:
        _write_tiff(image, path, coloured=True)


def _write_tiff(image: Labelled, path: Path, coloured: bool) -> None:
    import rasterio

    from dask_structures.io.rasters import allow_ungeoreferenced

    allow_ungeoreferenced()
    (height, width), place = image.grid.size, image.header.georeference
    with rasterio.open(
        path,
        "w",
        driver="GTiff",
        height=height,
        width=width,
        count=1,
        dtype="uint8",
        nodata=UNLABELLED if coloured else None,
        crs=place and place.crs,
        transform=place and rasterio.Affine(*place.transform[:6]),
        tiled=True,
        compress="deflate",
        zlevel=1,
        bigtiff="if_safer",
    ) as raster:
        if coloured:
            colours = class_colours(len(image.classes)).tolist()
            raster.write_colormap(1, {index: (*rgb, 255) for index, rgb in enumerate(colours)})
            raster.update_tags(classes=json.dumps(image.classes))
        for window, pixels in as_pixels(image):
            raster.write(pixels, 1, window=rasterio.windows.Window.from_slices(*window.slices))
