"""An array of images, read in one order of axes and as its attributes say."""

import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import zarr

from dask_structures.errors import BadImage
from dask_structures.io.reading import holds_data

_CACHED_BYTES = 64 << 20


@dataclass(frozen=True)
class Packing:
    """How CF attributes say that values are stored."""

    fill: float | None = None
    scale: float = 1
    offset: float = 0

    @classmethod
    def of(cls, attributes: Mapping[Any, Any]) -> "Packing":
        fill = attributes.get("_FillValue", attributes.get("missing_value"))
        return cls(
            None if fill is None or np.isnan(fill) else np.asarray(fill).item(),
            float(attributes.get("scale_factor", 1)),
            float(attributes.get("add_offset", 0)),
        )

    def dtype(self, stored: np.dtype) -> np.dtype:
        return stored if (self.scale, self.offset) == (1, 0) else np.dtype(np.float32)

    def unpack(self, stored: np.ndarray) -> np.ndarray:
        """Of one image. Gaps are masked, so that 8-bit data stays 8-bit."""
        values = stored
        if (self.scale, self.offset) != (1, 0):
            values = (stored * self.scale + self.offset).astype(np.float32)
        if self.fill is None or (valid := holds_data(np.atleast_3d(stored), self.fill)).all():
            return values
        gaps = ~valid if stored.ndim == 2 else ~valid[..., None]
        return np.ma.masked_array(values, np.broadcast_to(gaps, stored.shape))


@dataclass(frozen=True, eq=False)
class Cube:
    array: Any
    """A NumPy or zarr array, or an xarray Variable."""
    leading: list[int]
    """The axis that counts images, if there is one."""
    axes: list[int]
    packing: Packing
    has_alpha: bool
    """Whether the last of two or four channels is alpha, and no band."""
    _thread: threading.local = field(default_factory=threading.local, init=False)

    def __reduce__(self) -> Any:
        return Cube, (self.array, self.leading, self.axes, self.packing, self.has_alpha)

    def __len__(self) -> int:
        return self.array.shape[self.leading[0]] if self.leading else 1

    @property
    def shape(self) -> tuple[int, ...]:
        """Of one image."""
        return tuple(self.array.shape[axis] for axis in self.axes)

    @property
    def image_bytes(self) -> int:
        return int(np.prod(self.shape)) * self.array.dtype.itemsize

    @property
    def is_stored(self) -> bool:
        """Whether a task can read it for itself."""
        return isinstance(self.array, zarr.Array)

    def read(self, positions: Sequence[int], window: Sequence[slice] = ()) -> np.ndarray:
        """Stored values as `(image, y, x[, channel])`, decoding each chunk once."""
        start, stop = positions[0], positions[-1] + 1
        chosen = slice(start, stop) if list(positions) == list(range(start, stop)) else positions
        index: dict[int, Any] = dict(zip(self.axes, window, strict=False))
        index |= dict.fromkeys(self.leading, chosen)
        cuts = tuple(index.get(axis, slice(None)) for axis in range(self.array.ndim))
        values = _read_zarr(self.array, cuts) if self.is_stored else self.array[cuts]
        if not isinstance(values, np.ndarray):
            # Asking the client from within a task, or while it sends one, would deadlock.
            is_lazy = hasattr(values, "compute")
            values = np.asarray(values.compute(scheduler="synchronous") if is_lazy else values)
        values = values.transpose(self.leading + self.axes)
        return values if self.leading else values[None]

    def part(self, positions: Sequence[int]) -> "Cube":
        """Some images, in memory."""
        values = self.read(positions)
        return replace(self, array=values, leading=[0], axes=list(range(1, values.ndim)))

    def window(self, position: int, window: Sequence[slice]) -> np.ndarray:
        """Unpacked. Each thread keeps its last chunk of small images, for the next of them."""
        count = self._images_per_chunk()
        if count == 1 or count * self.image_bytes > _CACHED_BYTES:
            return self.packing.unpack(self.read([position], window)[0])
        start = position - position % count
        if getattr(self._thread, "start", None) != start:
            self._thread.values = self.read(range(start, min(start + count, len(self))))
            self._thread.start = start
        return self.packing.unpack(self._thread.values[position - start][tuple(window)])

    def _images_per_chunk(self) -> int:
        chunks = getattr(self.array, "chunks", None)
        return int(np.max(chunks[self.leading[0]])) if chunks and self.leading else 1


@dataclass(frozen=True, slots=True)
class Layer:
    """One image of a cube, sliced as `(y, x)`."""

    cube: Cube
    position: int

    def __reduce__(self) -> Any:
        """A task gets its own image, and not the whole array in memory."""
        if self.cube.is_stored:
            return type(self), (self.cube, self.position)
        return type(self), (self.cube.part([self.position]), 0)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.cube.shape

    @property
    def dtype(self) -> np.dtype:
        return self.cube.packing.dtype(self.cube.array.dtype)

    def __getitem__(self, window: Sequence[slice]) -> np.ndarray:
        return self.cube.window(self.position, window)


def _read_zarr(array: zarr.Array, cuts: tuple[Any, ...]) -> np.ndarray:
    try:
        return np.asarray(array.oindex[cuts])
    except (RuntimeError, ValueError, EOFError) as error:  # what codecs raise, and stores do not
        raise BadImage(f"a chunk of it is damaged ({error})") from None
