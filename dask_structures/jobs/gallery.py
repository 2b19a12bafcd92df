"""Small pictures of a few images' labels, each made in a task of its own."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from dask_structures.errors import BadImage, StructuresError
from dask_structures.io.exports.labelled import (
    Labelled,
    Piece,
    background,
    read_labelled,
    whole_mask,
)
from dask_structures.io.exports.overlay import class_colours, draw_overlay
from dask_structures.io.exports.pictures import fitted, shown_pixels, source_images
from dask_structures.io.masks import Mask
from dask_structures.io.reading import PIXEL_LIMIT
from dask_structures.io.results import SiteReader, Snapshot
from dask_structures.io.sources import Images
from dask_structures.io.table import Table
from dask_structures.jobs.progress import log
from dask_structures.jobs.ranking import ImageRows
from dask_structures.jobs.runner import map_tasks
from dask_structures.model.encoding import Encoding
from dask_structures.model.grid import Grid
from dask_structures.model.stages import UNLABELLED

NO_CLASS = 225
"""The grey level of unlabelled sites on a map."""
_SATURATION = 0.35
_SPARSE = 0.05
"""Labels that cover less of a picture are drawn as dots."""


class Thumbnail(NamedTuple):
    labels: np.ndarray
    """uint8 RGB: the labels over their image, or alone."""
    truth: np.ndarray | None
    """The same of the image's mask, if one was given."""
    missing: str
    """Why the image itself is not shown, or nothing."""


class _Sitter(NamedTuple):
    rows: Table
    image: Images | str
    """The image, or why it is not to be read."""
    mask: Mask | None


def class_map(label: np.ndarray, n_classes: int) -> np.ndarray:
    """uint8 RGB, with each site in its class's colour."""
    palette = np.full((256, 3), NO_CLASS, np.uint8)
    palette[:n_classes] = class_colours(n_classes)
    return palette[label]


def grey(pixels: np.ndarray) -> np.ndarray:
    return pixels @ np.array([0.299, 0.587, 0.114]) if pixels.ndim == 3 else pixels


def overlaid(
    pixels: np.ndarray, label: np.ndarray, classes: Sequence[str], grid: Grid | None = None
) -> np.ndarray:
    """As exports draw it, but on muted colours: in a small picture, sandstone passes for a tint."""
    if pixels.ndim == 3:
        pixels = (_SATURATION * pixels + (1 - _SATURATION) * grey(pixels)[..., None]).astype(
            np.uint8
        )
    clear = background(classes)
    return draw_overlay(pixels, label, len(classes), grid, UNLABELLED if clear is None else clear)


@dataclass(frozen=True)
class Gallery:
    labels: Snapshot
    read: SiteReader
    images: ImageRows
    source: Any = None
    """Where the images are, if not where they were labelled."""
    source_options: dict[str, Any] | None = None

    def thumbnails(
        self,
        chosen: Sequence[int],
        side: int,
        masks: dict[int, Mask | None] | None = None,
        encoding: Encoding | None = None,
    ) -> dict[int, Thumbnail]:
        """By position among `images`, as `masks` are. Labels need no image to be drawn."""
        positions = np.unique(np.array(chosen, np.intp))
        sitters = [
            _Sitter(self.images.rows_of(np.array([at])), image, (masks or {}).get(at))
            for at, image in zip(positions.tolist(), self._find(positions), strict=True)
        ]
        task = partial(_draw, self.read, self.labels.classes, encoding, side)
        return dict(zip(positions.tolist(), map_tasks("draw-gallery", task, sitters), strict=True))

    def _find(self, positions: np.ndarray) -> list[Images | str]:
        if not len(positions):
            return []
        names = self.images.column("name")[positions].tolist()
        try:
            found = source_images(self.labels, names, self.source, self.source_options)
        except (StructuresError, OSError) as error:
            if self.source is not None:
                raise
            log.warning("the labels are drawn without their images: %s", error)
            return ["the source is out of reach"] * len(names)
        changed = (found.stamps != 0) & (
            found.stamps != self.images.column("fingerprint")[positions]
        )
        return [
            "it has changed since it was labelled"
            if changed[index] and self.source is None
            else found.take(np.array([index]))
            for index in range(len(names))
        ]


def _draw(
    read: SiteReader,
    classes: tuple[str, ...],
    encoding: Encoding | None,
    side: int,
    sitter: _Sitter,
) -> Thumbnail:
    image = next(read_labelled(read, sitter.rows, classes))
    size = fitted(image.grid.size, side)
    try:
        pixels, missing = _pixels(sitter.image, image.grid.size, size), ""
    except BadImage as error:
        pixels, missing = None, str(error)
    truth = None
    if sitter.mask is not None and encoding is not None:
        masked = image._replace(pieces=partial(_true_pieces, sitter.mask, encoding, sitter.rows))
        truth = _picture(masked, pixels, size)
    return Thumbnail(_picture(image, pixels, size), truth, missing)


def _pixels(image: Images | str, own: tuple[int, int], size: tuple[int, int]) -> np.ndarray:
    if isinstance(image, str):
        raise BadImage(image)
    if own[0] * own[1] > PIXEL_LIMIT:
        raise BadImage("it is too large to read for a thumbnail")
    image.check_visible()
    readers = image.readers()  # a reader lasts only as long as this does
    return shown_pixels(next(readers), own, size)


def _true_pieces(mask: Mask, encoding: Encoding, rows: Table) -> Iterator[Piece]:
    for row in range(len(rows)):
        window = rows.window(row)
        yield Piece(window, mask.sites(encoding, rows.header(row), rows.grid(row), window), None)


def _picture(image: Labelled, pixels: np.ndarray | None, size: tuple[int, int]) -> np.ndarray:
    label, classes = whole_mask(image, size), image.classes
    if pixels is None:
        return class_map(label, len(classes))
    if np.prod(image.grid.shape) < label.size:
        sites = np.empty(image.grid.shape, np.uint8)
        for piece in image.pieces():
            sites[piece.window.slices] = piece.label
        picture = overlaid(pixels, sites, classes, image.grid)
    else:
        picture = overlaid(pixels, label, classes)
    # Or a site without a class would look like one of the untinted background.
    unlabelled = label == UNLABELLED
    picture[unlabelled] = picture[unlabelled] // 4 + NO_CLASS * 3 // 4
    if unlabelled.mean() > 1 - _SPARSE:
        from scipy.ndimage import minimum_filter

        dots = minimum_filter(label, 7)
        picture[dots != UNLABELLED] = class_map(dots[dots != UNLABELLED], len(classes))
    return picture
