"""What every kind of mask can do, given a way to read its marks."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from hashlib import blake2b
from typing import Any, NamedTuple

import numpy as np

from dask_structures.errors import BadImage, StructuresError
from dask_structures.io.fetching import fetch, read_local
from dask_structures.io.location import Location
from dask_structures.kernels.majority import majority, present
from dask_structures.model.encoding import Encoding
from dask_structures.model.grid import Grid, Window
from dask_structures.model.marks import BYTES, Mark, MaskSurvey
from dask_structures.model.picture import Header
from dask_structures.model.stages import UNLABELLED

BLOCK = 16
_PIXELS_AT_ONCE = 1 << 24

Legend = list[list[str]] | None
"""The marks that a raw mask's bytes stand for, as JSON. None if each stands for its own value."""


class Marked(NamedTuple):
    values: np.ndarray
    """C-contiguous uint8 indices into `marks`."""
    marks: Sequence[Mark]

    def used(self) -> list[int]:
        return present(self.values.reshape(-1)).nonzero()[0].tolist()


class Sheet(NamedTuple):
    """An opened mask."""

    shape: tuple[int, int]
    read: Callable[[Window], Marked]


class Mask(ABC):
    """One image's labels. Small and picklable: nothing is read until it is asked for.

    `header` is the image's. It may be None unless `needs_header` says otherwise.
    """

    __slots__ = ()
    needs_header = False

    @property
    @abstractmethod
    def name(self) -> str:
        """What messages call it."""

    @property
    @abstractmethod
    def fingerprint(self) -> int:
        """64 bits, unsigned, that change when the labels may have."""

    @abstractmethod
    def open(self, header: Header | None) -> Sheet: ...

    def survey(self, header: Header | None = None, window: Window | None = None) -> MaskSurvey:
        """The marks in the mask, or in a window of the image's pixels, which needs the header."""
        sheet = self.open(header)
        if window is not None and header is not None:
            sheet = self._at_size(sheet, header.size)
        top, left, height, width = window or Window(0, 0, *sheet.shape)
        step = max(1, _PIXELS_AT_ONCE // width)
        marks: set[Mark] = set()
        for start in range(0, height, step):
            strip = sheet.read(Window(top + start, left, min(step, height - start), width))
            marks.update(strip.marks[index] for index in strip.used())
        return MaskSurvey.of(list(marks), self.name)

    def sites(
        self, encoding: Encoding, header: Header | None, grid: Grid, window: Window | None = None
    ) -> np.ndarray:
        """Each site's class id or `UNLABELLED`, as uint8. `window` is in sites."""
        return self.surveyed_sites(encoding, header, grid, window)[0]

    def surveyed_sites(
        self, encoding: Encoding, header: Header | None, grid: Grid, window: Window | None = None
    ) -> tuple[np.ndarray, MaskSurvey]:
        """`sites`, and the survey of the same pixels, for the price of one reading."""
        sheet = self.open(header or Header(grid.size))
        window = window or Window(0, 0, *grid.shape)
        marks: set[Mark] = set()

        def read(pixels: Window) -> tuple[np.ndarray, np.ndarray]:
            marked = sheet.read(pixels)
            classes = np.full(256, UNLABELLED, np.uint8)
            for index in marked.used():
                marks.add(marked.marks[index])
                classes[index] = encoding.class_of(marked.marks[index], name)
            return marked.values, classes

        name = self.name
        if sheet.shape == grid.shape:
            values, classes = read(window)
            return classes.take(values), MaskSurvey.of(list(marks), name)

        sheet = self._at_size(sheet, grid.size)
        rows, columns = (spans[cut] for spans, cut in zip(_spans(grid), window.slices, strict=True))
        left, width = int(columns[0, 0]), int(columns[-1, 1] - columns[0, 0])
        step = max(1, _PIXELS_AT_ONCE // (width * int(rows[0, 1] - rows[0, 0])))
        labels = np.empty((len(rows), len(columns)), np.uint8)
        for start in range(0, len(rows), step):
            strip = rows[start : start + step]
            top = int(strip[0, 0])
            values, classes = read(Window(top, left, int(strip[-1, 1]) - top, width))
            labels[start : start + step] = majority(
                values, classes, len(encoding.classes), strip - top, columns - left
            )
        return labels, MaskSurvey.of(list(marks), name)

    def raw(self, header: Header | None, window: Window | None = None) -> tuple[np.ndarray, Legend]:
        """Bytes and their legend, under no encoding. `ArrayMask` takes both back.

        A window is in the image's pixels, and gives just so many. Without one, a mask of one
        pixel per block stays that small. With a header, a wrong size is an error.
        """
        sheet = self.open(header)
        if header is not None:
            full = self._at_size(sheet, header.size)
            sheet = sheet if window is None else full
        marked = sheet.read(window or Window(0, 0, *sheet.shape))
        if marked.marks is BYTES:
            return marked.values, None
        return marked.values, [list(mark) for mark in marked.marks[: max(marked.used()) + 1]]

    def _at_size(self, sheet: Sheet, size: tuple[int, int]) -> Sheet:
        """The mask with a value for each of the image's pixels."""
        if sheet.shape == tuple(size):
            return sheet
        blocks = Grid(size, size, BLOCK).shape
        if sheet.shape != blocks:
            turned = sheet.shape[::-1] in (tuple(size), blocks)
            raise StructuresError(
                f"{self.name}: the mask has the wrong size, {_text(sheet.shape)}: it must be "
                f"{_text(size)} like its image, or {_text(blocks)} with one pixel per block"
                + " (turn it upright, as a viewer shows the image)"
                * turned
            )

        def read(window: Window) -> Marked:
            rows, columns = (np.arange(cut.start, cut.stop) // BLOCK for cut in window.slices)
            values, marks = sheet.read(
                Window(rows[0], columns[0], rows[-1] - rows[0] + 1, columns[-1] - columns[0] + 1)
            )
            return Marked(values.take(columns - columns[0], 1).take(rows - rows[0], 0), marks)

        return Sheet(size, read)


@dataclass(frozen=True, slots=True)
class FileMask(Mask):
    """A mask that is one file. A million of them share their root."""

    root: Location
    file: str
    size: int
    stamp: int
    fetching: Callable[[], bytes] | None = field(default=None, kw_only=True, compare=False)
    """Waits for the file's bytes, if `read_ahead` has asked for them."""

    @property
    def location(self) -> Location:
        return self.root / self.file

    @property
    def name(self) -> str:
        return str(self.location)

    @property
    def fingerprint(self) -> int:
        return digest(f"{self.name} {self.stamp}".encode())

    def content(self) -> bytes:
        return read_file(self.location, self.fetching)


def digest(content: bytes) -> int:
    return int.from_bytes(blake2b(content, digest_size=8).digest())


def read_file(file: Location, fetching: Callable[[], bytes] | None = None) -> bytes:
    try:
        if fetching:
            return fetching()
        return read_local(file.path) if file.is_local else fetch(file)
    except BadImage as error:
        raise StructuresError(f"{file}: cannot read the mask: {error}") from None


def read_json(file: Location, fetching: Callable[[], bytes] | None = None) -> Any:
    try:
        return json.loads(read_file(file, fetching))
    except UnicodeDecodeError:
        raise StructuresError(f"{file} is not Unicode text: save it as UTF-8") from None
    except json.JSONDecodeError as error:
        raise StructuresError(f"{file} is not valid JSON: {error}") from None


@lru_cache(maxsize=64)
def _spans(grid: Grid) -> tuple[np.ndarray, np.ndarray]:
    """Per axis, where the pixels of each site start and stop. A tiny site takes the nearest."""

    def along(axis: int) -> np.ndarray:
        edges = grid.edges(axis)
        bounds = np.ceil(edges - 0.5).astype(np.int64)
        nearest = ((edges[:-1] + edges[1:]) / 2).astype(np.int64)
        starts = np.where(bounds[1:] > bounds[:-1], bounds[:-1], nearest)
        return np.stack([starts, np.maximum(bounds[1:], starts + 1)], axis=1)

    return along(0), along(1)


def _text(shape: tuple[int, int]) -> str:
    return f"{shape[1]}x{shape[0]}"
