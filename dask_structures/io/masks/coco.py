"""Masks as the annotations of one COCO file."""

import json
import warnings
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np

from dask_structures.errors import StructuresError
from dask_structures.io.masks.base import Mask, Sheet, digest
from dask_structures.io.masks.labelme import wrong_size
from dask_structures.io.masks.regions import GDAL_PAINTING, Patch, malformed, painted, region_name
from dask_structures.model.marks import OUTSIDE, Mark
from dask_structures.model.picture import Header


@dataclass(frozen=True, slots=True)
class CocoMask(Mask):
    source: str
    file: str
    size: tuple[int, int]
    annotations: str
    """JSON pairs of a category's name and a segmentation. Text is a fraction of lists' size."""

    @property
    def name(self) -> str:
        return f"{self.source} ({self.file})"

    @property
    def fingerprint(self) -> int:
        return digest(f"{self.size} {self.annotations}".encode())

    def open(self, header: Header | None) -> Sheet:
        if min(self.size) < 1 or (header is not None and self.size != tuple(header.size)):
            raise wrong_size(self.name, self.size, header)
        with malformed(self.name, "COCO"):
            patches = [self._patch(*annotation) for annotation in json.loads(self.annotations)]
        # COCO has no order of painting. Small on top keeps a house that lies within a field.
        patches.sort(key=lambda patch: -np.count_nonzero(patch.inside))
        return painted(self.size, OUTSIDE, patches, self.name)

    def _patch(self, category: str, segmentation: Any) -> Patch:
        from pycocotools import mask as codec

        mark = Mark("region", category)
        if isinstance(segmentation, list):
            outlines = [outline for outline in segmentation if len(outline) >= 6]
            if not outlines:
                return Patch(mark, 0, 0, np.zeros((0, 0), bool))
            # pycocotools would walk every pixel of an edge, however far it goes.
            if not all((np.abs(outline) <= 16 * max(self.size)).all() for outline in outlines):
                raise ValueError("a polygon lies far outside its image")
            runs = codec.merge(codec.frPyObjects(outlines, *self.size))
        elif tuple(segmentation["size"]) != self.size:
            raise wrong_size(self.name, segmentation["size"], Header(self.size))
        elif isinstance(segmentation["counts"], list):
            if sum(segmentation["counts"]) != self.size[0] * self.size[1]:
                raise ValueError("the run lengths do not add up to the image's size")
            runs = codec.frPyObjects(segmentation, *self.size)
        else:
            runs = segmentation
        with GDAL_PAINTING, warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            inside = codec.decode(runs)
        left, top, width, height = codec.toBbox(runs).astype(int)
        return Patch(mark, top, left, inside[top : top + height, left : left + width].astype(bool))


def coco_masks(document: dict[str, Any], source: str) -> list[CocoMask]:
    """A mask for each image that the file lists. One with no annotations is all background."""
    with malformed(source, "COCO"):
        categories = {entry["id"]: region_name(entry["name"]) for entry in document["categories"]}
        images = {image["id"]: image for image in document["images"]}
        if len(images) < len(document["images"]):
            raise ValueError("two images have the same id")
        annotations = defaultdict(list)
        for entry in document["annotations"]:
            if entry["image_id"] not in images or entry["category_id"] not in categories:
                raise ValueError(
                    f"annotation {entry.get('id')} names an unlisted image or category"
                )
            if not entry.get("segmentation"):
                raise StructuresError(
                    f"{source}: annotation {entry.get('id')} has no segmentation, and a box does "
                    "not say which pixels are meant: export polygons or masks"
                )
            category = categories[entry["category_id"]]
            annotations[entry["image_id"]].append((category, entry["segmentation"]))
        return [
            CocoMask(
                source,
                image["file_name"].replace("\\", "/").removeprefix("./"),
                (int(image["height"]), int(image["width"])),
                json.dumps(annotations[key], separators=(",", ":")),
            )
            for key, image in images.items()
        ]
