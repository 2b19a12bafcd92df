"""Block features from a pretrained vision transformer. They need the `deep` extra."""

import threading
from dataclasses import dataclass
from functools import cache
from itertools import product
from typing import Any

import numpy as np

from dask_structures.errors import StructuresError
from dask_structures.model.stages import register_stage

_BLOCK = 16
_PIECE = 32
"""The side, in blocks, of the squares that share one pass through the network."""
_OVERLAP = 4
"""How many more blocks the network sees on each side of a piece."""
# ImageNet's, with which DINOv2 was trained.
_MEAN, _SPREAD = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32) * 255
_loading = threading.Lock()


@register_stage("dinov2")
@dataclass(frozen=True)
class DeepFeatures:
    """The last layer of DINOv2 (Oquab and others, 2023), with each block scaled to one patch.

    A patch attends to all of its piece, so tiles agree with a whole image only roughly.
    """

    source: str = "facebook/dinov2-small"
    """A name on the Hugging Face hub, or a folder."""
    revision: str = "ed25f3a31f01632728cabb09d1542f84ab7b0056"
    """Pinned, since a classifier means nothing on other weights."""

    site = _BLOCK
    reach = _OVERLAP * _BLOCK

    def __call__(self, image: np.ndarray, /) -> np.ndarray:
        with _loading:
            network = _load(self.source, self.revision)
        margins = [(0, -length % _BLOCK) for length in image.shape[:2]]
        padded = np.pad(np.atleast_3d(image), [*margins, (0, 0)], mode="edge")
        rows, columns = padded.shape[0] // _BLOCK, padded.shape[1] // _BLOCK
        out = np.empty((network.config.hidden_size, rows, columns), np.float32)
        for row, column in product(range(0, rows, _PIECE), range(0, columns, _PIECE)):
            top, left = max(row - _OVERLAP, 0), max(column - _OVERLAP, 0)
            bottom, right = row + _PIECE + _OVERLAP, column + _PIECE + _OVERLAP
            seen = padded[top * _BLOCK : bottom * _BLOCK, left * _BLOCK : right * _BLOCK]
            kept = _patches(network, seen)[:, row - top :, column - left :][:, :_PIECE, :_PIECE]
            out[:, row : row + _PIECE, column : column + _PIECE] = kept
        return out


@cache
def _load(source: str, revision: str) -> Any:
    try:
        import torch  # noqa: F401
        from transformers import Dinov2Model
    except ImportError as error:
        raise StructuresError(
            f"this model needs {error.name}: pip install 'dask-structures[deep]'"
        ) from error
    try:
        return Dinov2Model.from_pretrained(source, revision=revision, use_safetensors=True).eval()
    except OSError as error:
        raise StructuresError(
            f"cannot load {source}: reach the Hugging Face hub once, or set HF_HOME to a copy of "
            f"its cache ({str(error).splitlines()[0]})"
        ) from error


def _patches(network: Any, pixels: np.ndarray) -> np.ndarray:
    """`(feature, y, x)` of whole blocks."""
    import torch

    if threading.current_thread() is not threading.main_thread():
        torch.set_num_threads(1)  # the other cores have tasks of their own
    rows, columns = pixels.shape[0] // _BLOCK, pixels.shape[1] // _BLOCK
    patch = network.config.patch_size
    batch = torch.from_numpy((pixels.clip(0, 255) - _MEAN) / _SPREAD).permute(2, 0, 1)[None]
    with torch.inference_mode():
        batch = torch.nn.functional.interpolate(
            batch, (rows * patch, columns * patch), mode="bilinear", antialias=True
        )
        tokens = network(pixel_values=batch).last_hidden_state[0, 1:]
    return tokens.numpy().T.reshape(-1, rows, columns)
