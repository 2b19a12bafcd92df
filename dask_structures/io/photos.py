"""JPEG, PNG, WebP and the other formats that are decoded whole."""

import io
from contextlib import suppress
from functools import cache, cached_property, partial

import numpy as np
import simplejpeg
from PIL import ExifTags, Image, UnidentifiedImageError
from PIL.PngImagePlugin import PngImageFile

from dask_structures.errors import BadImage
from dask_structures.io.reading import (
    PIXEL_LIMIT,
    Selection,
    check_pixel_limit,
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
# libjpeg only warns of these, and makes up the rest of the image.
_CUT_SHORT = "Premature end of JPEG file"
_LOST_DATA = ("premature end of data segment", "bad Huffman code", "instead of RST")
_END_OF_IMAGE = b"\xff\xd9"


def open_photo(content: bytes, selection: Selection) -> "PhotoReader | None":
    """A reader for a file's bytes, or None if they are in none of these formats."""
    try:
        image = _identify(content)
        return None if image is None else PhotoReader(image, content, selection)
    except (BadImage, MemoryError):
        raise
    except (Image.DecompressionBombError, Image.DecompressionBombWarning):
        raise too_large("by its header") from None
    except Exception as error:  # Pillow raises all kinds, and the bytes are already here
        raise _damaged(error) from None


class PhotoReader:
    def __init__(self, image: Image.Image, content: bytes, selection: Selection) -> None:
        self._image, self._content, self._selection = image, content, selection
        self._is_jpeg = image.format in ("JPEG", "MPO")
        # A camera's further frames are previews and depth maps.
        pages = 1 if self._is_jpeg or image.format == "HEIF" else getattr(image, "n_frames", 1)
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
        if window is not None and window != (0, 0, *(size or self.header.size)):
            raise ValueError("this format cannot be read by window")
        size = turned(size or self.header.size, self._orientation)
        try:
            picture = self._read_jpeg(size) if self._is_jpeg else self._read_other(size)
        except (BadImage, MemoryError):
            raise
        except Exception as error:
            raise _damaged(error) from None
        return upright_picture(picture, self._orientation)

    def _read_jpeg(self, size: tuple[int, int]) -> Picture:
        # The decoder may shrink down to twice the size, which keeps edges as sharp.
        room = min(self._size[0] // size[0], self._size[1] // size[1])
        reduction = 1 if room < 4 else 2 if room < 8 else 4 if room < 16 else 8
        picture = Picture(_decode_jpeg(self._content, self._image, reduction))
        if self._selection.bands is not None:
            picture = picture_of_channels(picture.pixels, self._selection)
        if size == self._size:
            return picture
        return read_resampled(partial(cropped, picture), self._size, size, None, reduction)

    def _read_other(self, size: tuple[int, int]) -> Picture:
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


def _decode_jpeg(content: bytes, image: Image.Image, reduction: int) -> np.ndarray:
    """Pillow's pixels, faster, and with libjpeg's warnings of lost data, which Pillow drops."""
    height, width = -(-image.height // reduction), -(-image.width // reduction)
    space = {"L": "GRAY", "CMYK": "CMYK"}.get(image.mode, "RGB")
    smallest = {"min_height": height, "min_width": width} if reduction > 1 else {}
    try:
        pixels = simplejpeg.decode_jpeg(content, space, **smallest)
        if space != "CMYK":
            return pixels[..., 0] if space == "GRAY" else pixels
    except ValueError as warning:
        if _CUT_SHORT in str(warning):
            try:  # some writers leave out the end marker and nothing else
                simplejpeg.decode_jpeg(content + _END_OF_IMAGE, space, **smallest)
            except ValueError:
                raise BadImage("the file is truncated") from None
            content += _END_OF_IMAGE
        elif any(symptom in str(warning) for symptom in _LOST_DATA):
            raise _damaged(warning) from None
    # Stray bytes and other harmless oddities stop simplejpeg too.
    image = Image.open(io.BytesIO(content), formats=["JPEG"])
    image.draft(None, (image.width // reduction, image.height // reduction))
    return _grey_or_rgb(image)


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


def _damaged(error: Exception) -> BadImage:
    if "truncated" in str(error).lower():
        return BadImage("the file is truncated")
    return BadImage(f"the file is damaged or truncated ({error})")
