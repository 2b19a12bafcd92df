"""JPEG, PNG, WebP and the other formats that are decoded whole."""

import io
from contextlib import suppress
from functools import cache, cached_property, partial

import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError
from PIL.PngImagePlugin import PngImageFile

from dask_structures.errors import BadImage
from dask_structures.io.jpeg import JpegReader, open_plain_jpeg
from dask_structures.io.reading import (
    PIXEL_LIMIT,
    Selection,
    check_pixel_limit,
    check_whole,
    damaged,
    picture_of_channels,
    too_large,
    turned,
    upright_picture,
)
from dask_structures.io.resampling import cropped, read_resampled
from dask_structures.model.grid import Window
from dask_structures.model.picture import Header, Picture

# Pillow's guard is global, and would refuse a phone's largest photos.
if Image.MAX_IMAGE_PIXELS is not None:
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, PIXEL_LIMIT)

_COMMON_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "PPM")  # those that Pillow loads first
_DEEP_MODES = {"I;16": "uint16", "I": "int32", "F": "float32"}
_DEEP_COLOUR = ("RGB;16B", "RGBA;16B", "LA;16B")  # PNGs of which Pillow keeps only 8 bits
_GREY_STEPS = {"L;2": 85, "L;4": 17}  # by which Pillow widens pixels, but not the clear value
_ORIENTATION_SOURCES = frozenset(["exif", "xmp", "Raw profile type exif", "XML:com.adobe.xmp"])


def open_photo(content: bytes, selection: Selection) -> "JpegReader | PhotoReader | None":
    """A reader for a file's bytes, or None if they are in none of these formats."""
    try:
        if plain := open_plain_jpeg(content, selection):
            return plain
        image = _identify(content)
        if image is not None and image.format in ("JPEG", "MPO"):
            size = image.height, image.width
            return JpegReader(content, size, image.mode, _orientation(image), selection)
        return None if image is None else PhotoReader(image, content, selection)
    except (BadImage, MemoryError):
        raise
    except (Image.DecompressionBombError, Image.DecompressionBombWarning):
        raise too_large("by its header") from None
    except Exception as error:  # Pillow raises all kinds, and the bytes are already here
        raise damaged(error) from None


class PhotoReader:
    def __init__(self, image: Image.Image, content: bytes, selection: Selection) -> None:
        self._image, self._content, self._selection = image, content, selection
        # A camera's further frames are previews and depth maps.
        pages = 1 if image.format == "HEIF" else getattr(image, "n_frames", 1)
        self._size = image.height, image.width
        check_pixel_limit(self._size)
        if page := selection.page_index(pages):
            image.seek(page)
        layout = image.tile[0].args if isinstance(image, PngImageFile) else None
        self._is_deep_colour = layout in _DEEP_COLOUR
        if layout in _GREY_STEPS and image.info.get("transparency", 255) < 16:
            image.info["transparency"] *= _GREY_STEPS[layout]
        dtype = "uint16" if self._is_deep_colour else _DEEP_MODES.get(image.mode, "uint8")
        self._orientation = _orientation(image)
        self.header = Header(turned(self._size, self._orientation), dtype)

    def read(self, size: tuple[int, int] | None = None, window: Window | None = None) -> Picture:
        check_whole(window, size or self.header.size)
        size = turned(size or self.header.size, self._orientation)
        try:
            picture = self._read_stored(size)
        except (BadImage, MemoryError):
            raise
        except Exception as error:
            raise damaged(error) from None
        return upright_picture(picture, self._orientation)

    def _read_stored(self, size: tuple[int, int]) -> Picture:
        if self._is_deep_colour:
            return read_resampled(partial(cropped, self._deep_colour), self._size, size, None)
        self._image.load()
        return read_resampled(self._crop, self._size, size, None)

    @cached_property
    def _deep_colour(self) -> Picture:
        return picture_of_channels(_decode_deep_png(self._content), self._selection)

    def _crop(self, window: Window) -> Picture:
        """Piece by piece, a large image is shrunk without a second copy of it."""
        top, left, height, width = window
        image = self._image
        if (height, width) != self._size:
            image = image.crop((left, top, left + width, top + height))
        if image.mode not in _DEEP_MODES:
            return picture_of_channels(_grey_or_rgb(image), self._selection)
        pixels, clear = np.asarray(image), image.info.get("transparency")
        valid = None if clear is None else pixels != clear
        return picture_of_channels(pixels, self._selection, valid)


def _identify(content: bytes) -> Image.Image | None:
    with suppress(UnidentifiedImageError):
        return Image.open(io.BytesIO(content), formats=_COMMON_FORMATS)
    with suppress(UnidentifiedImageError):
        return Image.open(io.BytesIO(content), formats=_other_formats())
    return None


@cache
def _other_formats() -> tuple[str, ...]:
    with suppress(ImportError):
        import pillow_heif

        pillow_heif.register_heif_opener()
    Image.init()
    return tuple(name for name in ("WEBP", "AVIF", "HEIF") if name in Image.OPEN)


def _orientation(image: Image.Image) -> int:
    if _ORIENTATION_SOURCES.isdisjoint(image.info):
        return 1
    try:
        orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
    except Exception:  # viewers show a photo with unreadable EXIF as it is stored
        return 1
    return int(orientation) if orientation in range(1, 9) else 1


def _decode_deep_png(content: bytes) -> np.ndarray:
    import cv2

    Image.open(io.BytesIO(content)).verify()  # with a reason, where OpenCV would print one
    pixels = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_UNCHANGED)
    if pixels is None:
        raise BadImage("the file is damaged")
    return pixels[..., [2, 1, 0, 3][: pixels.shape[2]]]


def _grey_or_rgb(image: Image.Image) -> np.ndarray:
    """8-bit pixels, with alpha last if the image has any."""
    mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
    mode += "A" if image.has_transparency_data else ""
    return np.array(image if image.mode == mode else image.convert(mode))
