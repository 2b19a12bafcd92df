"""Pictures and plots as `data:` addresses, so that the report is one file."""

import warnings
from base64 import b64encode
from collections.abc import Callable
from io import BytesIO

import numpy as np
from matplotlib import style
from matplotlib.figure import Figure
from PIL import Image

_PICTURE_BYTES = 110_000
_LOOK = {
    # Text stays text, which the browser has fonts for, and equal plots give equal bytes.
    "svg.fonttype": "none",
    "svg.hashsalt": "dask-structures",
    "font.sans-serif": ["Helvetica", "Arial", "Liberation Sans", "DejaVu Sans"],
    "axes.titlesize": 11,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    **dict.fromkeys(
        ("text.color", "axes.labelcolor", "xtick.labelcolor", "ytick.labelcolor"), "#364152"
    ),
}


def embedded_picture(pixels: np.ndarray) -> str:
    """A JPEG, as good as its share of the report's size allows."""
    for quality in 85, 70, 50, 30, 10:
        Image.fromarray(pixels).save(content := BytesIO(), "JPEG", quality=quality)
        if content.tell() <= _PICTURE_BYTES:
            break
    return _address("image/jpeg", content)


def embedded_plot(draw: Callable[..., object], width: float, height: float) -> str:
    """An SVG of what `draw(ax=...)` draws, whatever the user's own style and backend."""
    with style.context(["default", _LOOK]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not")
        figure = Figure((width, height), layout="constrained")
        draw(ax=figure.subplots())
        metadata = dict.fromkeys(("Date", "Creator", "Format", "Type"))
        figure.savefig(content := BytesIO(), format="svg", metadata=metadata, transparent=True)
    return _address("image/svg+xml", content)


def _address(kind: str, content: BytesIO) -> str:
    return f"data:{kind};base64,{b64encode(content.getvalue()).decode()}"
