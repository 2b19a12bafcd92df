"""Compute the labelled sites' features once, into a cache that every fit streams."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from dask_structures import __version__
from dask_structures.io.images import ImageReader
from dask_structures.io.masks import Mask
from dask_structures.io.parts import Piece
from dask_structures.io.views import Tile, grid_of, read_view
from dask_structures.jobs.batch import shares
from dask_structures.model.bands import chosen_features
from dask_structures.model.encoding import Encoding
from dask_structures.model.grid import Grid
from dask_structures.model.intake import Intake
from dask_structures.model.picture import Header
from dask_structures.model.serial import fingerprint
from dask_structures.model.stages import UNLABELLED, FeatureExtractor

TILE = 2048
MOST_PIXELS = 1 << 18
"""Of an image or tile with more labelled pixels, a seeded sample of this many is kept."""


@dataclass(frozen=True)
class FeatureMaker:
    """Keeps every block, since trees need whole maps, but only the pixels that are labelled."""

    extractor: FeatureExtractor
    intake: Intake
    encoding: Encoding
    views: tuple[int, ...]

    @property
    def recipe(self) -> dict[str, Any]:
        stages = fingerprint([self.extractor, self.intake, self.encoding, self.views, __version__])
        return {"classes": self.encoding.classes, "stages": stages}

    def grid(self, header: Header) -> Grid:
        return grid_of(header, self.intake, self.extractor.site)

    def tile_side(self, header: Header) -> int:
        return TILE

    def make(self, reader: ImageReader, grid: Grid, tile: Tile | None, mask: Mask | None) -> Piece:
        assert mask is not None
        labels = np.array(
            mask.sites(self.encoding, reader.header, grid, tile.window if tile else None)
        )
        if (labels == UNLABELLED).all():
            return Piece({}, {})
        view = read_view(reader, self.intake, grid, tile, self.intake.reach + self.extractor.reach)
        if view.is_empty:
            return Piece({}, {})
        view = view.trimmed(self.extractor.reach, grid.site)
        if view.valid is not None:
            labels[~view.valid[view.cutout.core]] = UNLABELLED
        kept = np.ones(labels.shape, bool) if grid.site > 1 else _bounded(labels != UNLABELLED)
        chosen = np.zeros(Grid((0, 0), view.pixels.shape[:2], grid.site).shape, bool)
        chosen[view.cutout.core] = kept
        features = np.stack([self._features(view.pixels, chosen, code) for code in self.views])
        variables = {
            "label": (("site",), labels[kept]),
            "features": (("site", "view", "feature"), features.transpose(2, 0, 1)),
        }
        return Piece(shares(labels[kept], len(self.encoding.classes)), variables)

    def _features(self, pixels: np.ndarray, chosen: np.ndarray, code: int) -> np.ndarray:
        """`(feature, site)` of a turned copy of the image, in the order of the original's sites."""
        if code == 0:
            return chosen_features(self.extractor, pixels, chosen)
        # Whole blocks, so that they cover the same pixels from either side.
        site = self.extractor.site
        margins = [(0, -length % site) for length in pixels.shape[:2]]
        padded = np.pad(pixels, [*margins, (0, 0)][: pixels.ndim], mode="symmetric")
        turned = _turn(chosen, code)
        features = chosen_features(self.extractor, _turn(padded, code), turned)
        positions = _turn(np.arange(chosen.size).reshape(chosen.shape), code)[turned]
        return features[:, positions.argsort()]


def _turn(array: np.ndarray, code: int) -> np.ndarray:
    array = array[:: -1 if code & 2 else 1, :: -1 if code & 1 else 1]
    return np.ascontiguousarray(array.swapaxes(0, 1) if code & 4 else array)


def _bounded(labelled: np.ndarray) -> np.ndarray:
    positions = np.flatnonzero(labelled)
    if len(positions) > MOST_PIXELS:
        labelled = np.zeros_like(labelled)
        labelled.flat[np.random.default_rng(0).choice(positions, MOST_PIXELS, replace=False)] = True
    return labelled
