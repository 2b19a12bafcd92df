"""Masks as image files: ids, palettes, bits or colours."""

import io
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from PIL import Image, ImageOps

import dask_structures.io.photos  # noqa: F401 (masks may be as large as photos)
from dask_structures.errors import StructuresError
from dask_structures.io.listing import RASTER_SUFFIXES
from dask_structures.io.masks.arrays import ArrayMask, as_bytes, colour_mark
from dask_structures.io.masks.base import FileMask, Marked, Sheet
from dask_structures.model.marks import BIT, BYTES, Mark, colour_key
from dask_structures.model.picture import Header

BITS = (BYTES[0], BIT)
_FORMATS = ("PNG", "BMP", "GIF", "PPM", "JPEG", "WEBP", "TIFF")


class ImageMask(FileMask):
    __slots__ = ()

    def open(self, header: Header | None) -> Sheet:
        if self.file.lower().endswith(RASTER_SUFFIXES):
            from dask_structures.io.masks.rasters import open_raster_mask

            return open_raster_mask(self, header)
        content = self.content()
        try:
            return self._decode(content)
        except Image.UnidentifiedImageError:
            raise StructuresError(f"{self.name}: the mask is not a PNG, TIFF or BMP file") from None
        except Image.DecompressionBombError:
            raise StructuresError(
                f"{self.name}: the mask is too large to decode whole: save it as a tiled TIFF"
            ) from None
        except (OSError, SyntaxError) as error:
            raise StructuresError(f"{self.name}: cannot read the mask: {error}") from None

    def _decode(self, content: bytes) -> Sheet:
        image = Image.open(io.BytesIO(content), formats=_FORMATS)
        if image.format in ("JPEG", "MPO"):
            raise StructuresError(f"{self.name}: JPEG changes a mask's values: save masks as PNG")
        if image.mode in ("RGB", "RGBA") and ";16" in str(image.tile):  # Pillow would drop a byte
            raise StructuresError(f"{self.name} has 16-bit colour: save it with 8 bits, or as grey")
        image.load()
        if image.info or image.format != "PNG":  # a bare PNG has no orientation to look for
            ImageOps.exif_transpose(image, in_place=True)
        if image.mode == "L":
            return _sheet(np.array(image), BYTES)
        if image.mode not in ("1", "P"):
            pixels = np.asarray(image.convert("RGBA") if image.mode in ("RGB", "PA") else image)
            return ArrayMask(pixels, title=self.name).open(None)
        marks = BITS if image.mode == "1" else palette_marks(bytes(image.getpalette() or ()))
        return _sheet(np.array(image), marks)


def _sheet(values: np.ndarray, marks: Sequence[Mark]) -> Sheet:
    return Sheet(values.shape[:2], lambda window: Marked(as_bytes(values[window.slices]), marks))


@lru_cache(maxsize=64)
def palette_marks(palette: bytes) -> Sequence[Mark]:
    """A palette of greys is a grey mask, saved small. Any other may mean its indices or colours."""
    colours = [tuple(palette[index : index + 3]) for index in range(0, len(palette), 3)]
    black, white = (0, 0, 0), (255, 255, 255)
    if colours[:2] == [black, white] and set(colours[2:]) <= {black}:
        return BITS + BYTES[2:]
    if all(len(set(colour)) == 1 for colour in colours):
        marks = [colour_mark(*colour) for colour in colours]
    else:
        marks = [Mark("index", str(i), colour_key(*colour)) for i, colour in enumerate(colours)]
    return (*marks, *BYTES[len(marks) :])
