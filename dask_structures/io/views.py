"""An image or a tile as a model sees it."""

import math
from typing import NamedTuple

import numpy as np

from dask_structures.io.images import ImageReader, settle
from dask_structures.kernels.quadtree import ROOT_SIDE
from dask_structures.model.grid import Grid, Window
from dask_structures.model.intake import Intake, site_validity
from dask_structures.model.model import Model, Sites
from dask_structures.model.picture import Header, Picture
from dask_structures.model.stages import UNLABELLED

ALIGNMENT = 16
"""Extractors give a tile the whole image's features if its origin is a multiple of this."""


def grid_of(header: Header, intake: Intake, site: int) -> Grid:
    return Grid(header.size, intake.working_size(header), site)


def aligned(pixels: int, site: int) -> int:
    """A halo, rounded up so that origins stay aligned."""
    step = math.lcm(ALIGNMENT, site)
    return -(-pixels // step) * step


def tiles_of(grid: Grid, side: int) -> list[Window]:
    """Windows of sites, about `side` pixels wide. An image not much larger than one stays whole.

    No tile cuts through an unshifted tree.
    """
    (rows, columns), step = grid.shape, -(-side // (grid.site * ROOT_SIDE)) * ROOT_SIDE
    if 3 * max(rows, columns) <= 4 * step:
        return [Window(0, 0, rows, columns)]
    return [
        Window(top, left, min(step, rows - top), min(step, columns - left))
        for top in range(0, rows, step)
        for left in range(0, columns, step)
    ]


class Cutout(NamedTuple):
    """Where some sites and their halo lie in an image. The default is all of it."""

    pixels: Window | None = None
    origin: tuple[int, int] = (0, 0)
    """The first site's place in the image, halo included."""
    core: tuple[slice, slice] = (slice(None), slice(None))
    """The sites that were asked for, among those of the cutout."""

    @classmethod
    def around(cls, window: Window, grid: Grid, reach: int) -> "Cutout":
        site, halo = grid.site, aligned(reach, grid.site)
        top, left = max(window.top * site - halo, 0), max(window.left * site - halo, 0)
        bottom = min((window.top + window.height) * site + halo, grid.working_size[0])
        right = min((window.left + window.width) * site + halo, grid.working_size[1])
        origin = top // site, left // site
        core = window._replace(top=window.top - origin[0], left=window.left - origin[1])
        return cls(Window(top, left, bottom - top, right - left), origin, core.slices)


class View(NamedTuple):
    pixels: np.ndarray
    valid: np.ndarray | None
    """Per site."""
    cutout: Cutout

    @classmethod
    def of(cls, picture: Picture, settled: Intake, site: int, cutout: Cutout) -> "View":
        valid = None if picture.valid is None else site_validity(picture.valid, site)
        if _is_empty(valid, cutout):
            return cls(np.zeros(picture.pixels.shape[:2], np.uint8), valid, cutout)
        return cls(settled.pixels(picture), valid, cutout)

    @property
    def is_empty(self) -> bool:
        """Whether no site of the core has data. Then the pixels mean nothing."""
        return _is_empty(self.valid, self.cutout)

    def trimmed(self, reach: int, site: int) -> "View":
        """With a halo of just `reach`: the rest was read only to fill gaps in the data from."""
        if self.cutout.pixels is None:
            return self
        (down, across), (top, left) = self.cutout.core, self.cutout.origin
        core = Window(down.start, across.start, down.stop - down.start, across.stop - across.start)
        size = self.cutout.pixels.height, self.cutout.pixels.width
        inner = Cutout.around(core, Grid(size, size, site), reach)
        assert inner.pixels is not None
        y, x, height, width = inner.pixels
        sites = Window(*inner.origin, -(-height // site), -(-width // site))
        return View(
            np.ascontiguousarray(self.pixels[inner.pixels.slices]),
            None if self.valid is None else self.valid[sites.slices],
            Cutout(
                Window(top * site + y, left * site + x, height, width),
                (top + sites.top, left + sites.left),
                inner.core,
            ),
        )

    def label(self, model: Model, with_probability: bool) -> Sites:
        """The labels of the core."""
        if self.valid is not None and self.is_empty:
            shape = len(model.classes), *self.valid[self.cutout.core].shape
            unknown = np.full(shape, np.nan, np.float32) if with_probability else None
            return Sites(np.full(shape[1:], UNLABELLED, np.uint8), unknown)
        pixels, valid, cutout = self.trimmed(model.reach - model.intake.reach, model.features.site)
        sites = model.infer(pixels, valid, cutout.origin, with_probability)
        if cutout.pixels is None:
            return sites
        (label, probability), core = sites, cutout.core
        cropped = None if probability is None else np.ascontiguousarray(probability[:, *core])
        return Sites(np.ascontiguousarray(label[core]), cropped)


def _is_empty(valid: np.ndarray | None, cutout: Cutout) -> bool:
    return valid is not None and not valid[cutout.core].any()


class Tile(NamedTuple):
    window: Window
    """In sites."""
    intake: Intake
    """Settled once for the whole image."""
    among: int
    """How many tiles the image has."""


def cut_up(reader: ImageReader, intake: Intake | None, grid: Grid, side: int) -> list[Tile]:
    """The tiles of an image that is too large for one task, and otherwise none."""
    windows = tiles_of(grid, side) if reader.header.windowed else []
    if len(windows) < 2:
        return []
    settled = settle(intake, reader) if intake else Intake()
    return [Tile(window, settled, len(windows)) for window in windows]


def read_view(
    reader: ImageReader, intake: Intake, grid: Grid, tile: Tile | None = None, reach: int = 0
) -> View:
    """Read the whole image, or a tile with `reach` pixels around it."""
    cutout = Cutout.around(tile.window, grid, reach) if tile else Cutout()
    settled = tile.intake if tile else settle(intake, reader)
    return View.of(reader.read(grid.working_size, cutout.pixels), settled, grid.site, cutout)
