"""JPEG, with Pillow's pixels but faster, and with libjpeg's warnings of lost data heeded."""

import io
import re
from functools import partial

import numpy as np
import simplejpeg
from PIL import Image

from dask_structures.errors import BadImage
from dask_structures.io.reading import (
    Selection,
    check_pixel_limit,
    check_whole,
    damaged,
    picture_of_channels,
    turned,
    upright_picture,
)
from dask_structures.io.resampling import cropped, read_resampled
from dask_structures.model.grid import Window
from dask_structures.model.picture import Header, Picture

# libjpeg only warns of these, and makes up the rest of the image.
_CUT_SHORT = "Premature end of JPEG file"
_LOST_DATA = ("premature end of data segment", "bad Huffman code", "instead of RST")
_END_OF_IMAGE = b"\xff\xd9"
_APP1 = re.compile(b"\xff\xe1")  # the marker of EXIF and XMP, which coded pixels never hold
_MODES = {"Gray": "L", "CMYK": "CMYK", "YCCK": "CMYK"}


def open_plain_jpeg(content: bytes, selection: Selection) -> "JpegReader | None":
    """A reader for a JPEG that cannot have an orientation, and so needs no parsing by Pillow.

    That parsing costs a small photo a tenth of its whole labelling.
    """
    if _APP1.search(content):
        return None
    try:
        height, width, space, _ = simplejpeg.decode_jpeg_header(content)
    except (ValueError, KeyError):
        return None
    return JpegReader(content, (height, width), _MODES.get(space, "RGB"), 1, selection)


class JpegReader:
    def __init__(
        self,
        content: bytes,
        size: tuple[int, int],
        mode: str,
        orientation: int,
        selection: Selection,
    ) -> None:
        check_pixel_limit(size)
        selection.page_index(1)  # a camera's further frames are previews and depth maps
        self._content, self._size, self._mode = content, size, mode
        self._orientation, self._selection = orientation, selection
        self.header = Header(turned(size, orientation))

    def read(self, size: tuple[int, int] | None = None, window: Window | None = None) -> Picture:
        check_whole(window, size or self.header.size)
        size = turned(size or self.header.size, self._orientation)
        # The decoder may shrink down to twice the size, which keeps edges as sharp.
        room = min(self._size[0] // size[0], self._size[1] // size[1])
        reduction = 1 if room < 4 else 2 if room < 8 else 4 if room < 16 else 8
        try:
            picture = Picture(self._decode(reduction))
        except (BadImage, MemoryError):
            raise
        except Exception as error:
            raise damaged(error) from None
        if self._selection.bands is not None:
            picture = picture_of_channels(picture.pixels, self._selection)
        if size != self._size:
            picture = read_resampled(partial(cropped, picture), self._size, size, None, reduction)
        return upright_picture(picture, self._orientation)

    def _decode(self, reduction: int) -> np.ndarray:
        content, (height, width) = self._content, self._size
        space = {"L": "GRAY", "CMYK": "CMYK"}.get(self._mode, "RGB")
        smallest = {}
        if reduction > 1:
            smallest = {"min_height": -(-height // reduction), "min_width": -(-width // reduction)}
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
                raise damaged(warning) from None
        # Stray bytes and other harmless oddities stop simplejpeg too.
        image = Image.open(io.BytesIO(content), formats=["JPEG"])
        image.draft(None, (width // reduction, height // reduction))
        return np.array(image.convert("RGB") if image.mode == "CMYK" else image)
