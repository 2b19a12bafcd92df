"""Small pictures, written to files and read back."""

import warnings

import numpy as np
import rasterio
from scipy.ndimage import gaussian_filter

from dask_structures.errors import BadImage
from dask_structures.io.images import Selection, read_images
from dask_structures.io.location import Location

UTM = {"crs": "EPSG:32616", "transform": rasterio.Affine(0.5, 0, 733_000, 0, -0.5, 3_725_000)}


def scene(height=96, width=128, seed=0):
    """Smooth RGB that spans 0..255, with a bright box that tells its corners apart."""
    noise = np.random.default_rng(seed).random((height, width, 3))
    smooth = gaussian_filter(noise, (3, 3, 0))
    pixels = np.rint((smooth - smooth.min()) / np.ptp(smooth) * 255).astype(np.uint8)
    pixels[: height // 4, : width // 3] = 250
    return pixels


def write_raster(path, pixels, driver="GTiff", **options):
    bands = np.atleast_3d(pixels).transpose(2, 0, 1)
    count, height, width = bands.shape
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", rasterio.errors.NotGeoreferencedWarning)
        with rasterio.open(
            path, "w", driver, width, height, count, dtype=pixels.dtype, **options
        ) as raster:
            raster.write(bands)
    return path


def use(path, action, **selection):
    """`action` of the file's reader, raising `BadImage` if there is none."""
    size = path.stat().st_size if path.exists() else 0
    readers = read_images(Location.of(path.parent), [path.name], [size], Selection(**selection))
    for reader in readers:
        if isinstance(reader, BadImage):
            raise reader
        return action(reader)


def read(path, size=None, window=None, **selection):
    return use(path, lambda reader: reader.read(size, window), **selection)


def header(path, **selection):
    return use(path, lambda reader: reader.header, **selection)


def mean_error(first, second):
    return np.abs(first.astype(float) - second).mean()
