"""Label a source's images into a store."""

from dataclasses import dataclass
from typing import Any

from dask_structures.io.images import ImageReader
from dask_structures.io.location import Location
from dask_structures.io.masks import Mask
from dask_structures.io.model_files import model_id
from dask_structures.io.parts import Piece
from dask_structures.io.sources import Images
from dask_structures.io.store import LABELS, Store
from dask_structures.io.views import Tile, grid_of, read_view
from dask_structures.jobs.batch import shares
from dask_structures.jobs.fill import Filling, RunOptions
from dask_structures.kernels.shares import confidence_sum
from dask_structures.model.grid import Grid
from dask_structures.model.intake import Intake
from dask_structures.model.model import Model
from dask_structures.model.picture import Header
from dask_structures.model.serial import encode

TILE = 4096
"""The side of a tile of 8-bit data under a block model. Others take more memory, and get half."""


@dataclass(frozen=True)
class Labeller:
    model: Model
    with_probability: bool
    tile_pixels: int

    @property
    def recipe(self) -> dict[str, Any]:
        return {
            "model": model_id(self.model),
            "preset": self.model.preset,
            "classes": self.model.classes,
            "encoding": encode(self.model.encoding, {}),
            "has_probability": self.with_probability,
            "intake": encode(self.model.intake, {}),
            "tile": self.tile_pixels,
            "provenance": {k: v for k, v in self.model.provenance.items() if k != "history"},
        }

    @property
    def intake(self) -> Intake:
        return self.model.intake

    def grid(self, header: Header) -> Grid:
        return grid_of(header, self.model.intake, self.model.features.site)

    def tile_side(self, header: Header) -> int:
        is_light = header.dtype == "uint8" and self.model.features.site > 1
        return self.tile_pixels if is_light else self.tile_pixels // 2

    def make(self, reader: ImageReader, grid: Grid, tile: Tile | None, mask: Mask | None) -> Piece:
        view = read_view(reader, self.intake, grid, tile, self.model.reach if tile else 0)
        label, probability = view.label(self.model, self.with_probability)
        flat, n_classes = label.ravel(), len(self.model.classes)
        row = shares(flat, n_classes)
        dims, shape = (("y", "x"), label.shape) if tile else (("site",), flat.shape)
        variables: dict[str, Any] = {"label": (dims, label.reshape(shape))}
        if probability is not None:
            by_class = probability.reshape(n_classes, -1)
            variables["probability"] = (*dims, "category"), by_class.T.reshape(*shape, n_classes)
            if row["labelled"]:
                row["confidence"] = round(confidence_sum(flat, by_class) / row["labelled"], 6)
        return Piece(row, variables)


def keeps_probability(model: Model, asked: bool | None) -> bool:
    """Block models give probabilities unless told otherwise, and pixel models do not."""
    return model.features.site > 1 if asked is None else asked


def plan_labelling(
    images: Images,
    place: Location,
    model: Model,
    options: RunOptions,
    probabilities: bool | None = None,
) -> Filling:
    with_probability = keeps_probability(model, probabilities)
    return Filling(
        Store(place, LABELS), Labeller(model, with_probability, TILE), images, None, options
    )
