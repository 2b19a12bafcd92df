"""Predictions as LabelMe files, for a person to correct and confirm."""

import json
from typing import Any

import numpy as np

from dask_structures.io.exports.labelled import Labelled, background
from dask_structures.io.exports.regions import RegionFilter, region_maps, signed_area
from dask_structures.io.files import read_if_there
from dask_structures.io.formats import parse_json
from dask_structures.io.listing import list_files
from dask_structures.io.location import Location
from dask_structures.io.masks.labelme import CONFIRMED_FLAG, IGNORE_LABEL, OWN_KEY
from dask_structures.model.stages import UNLABELLED


def labelme_document(image: Labelled, image_file: str, min_area: int, model: str) -> bytes:
    """LabelMe has no holes. So each region is drawn filled, and what lies within it on top."""
    names = dict(enumerate(image.classes)) | {UNLABELLED: IGNORE_LABEL}
    ground = background(image.classes)
    ground = UNLABELLED if ground is None else ground
    corner = image.grid.size[::-1]
    outlines = [
        (region, rings[0])
        for regions in region_maps(image, RegionFilter(names, min_area=min_area))
        for region, rings in regions.outlines()
        # What reaches the image's edge lies within nothing.
        if region.class_id != ground or ((rings[0] > 0) & (rings[0] < corner)).all()
    ]
    outlines.sort(key=lambda outline: -abs(signed_area(outline[1])))
    document = {
        "version": "5.0.0",
        "flags": {CONFIRMED_FLAG: False},
        "shapes": [_shape(names[region.class_id], ring) for region, ring in outlines],
        "imagePath": image_file,
        "imageData": None,
        "imageHeight": corner[1],
        "imageWidth": corner[0],
        OWN_KEY: {"image": image.name, "model": model, "outside": names[ground]},
    }
    return json.dumps(document).encode()


def confirmed_stems(folder: Location) -> set[str]:
    """The files in a folder that a person has confirmed, less their suffix."""
    if not folder.fs.isdir(folder.path):
        return set()
    return {
        name.removesuffix(".json")
        for name in list_files(folder, [".json"]).names
        if (parse_json(read_if_there(folder / name)).get("flags") or {}).get(CONFIRMED_FLAG)
    }


def _shape(label: str, ring: np.ndarray) -> dict[str, Any]:
    return {
        "label": label,
        "points": ring[:-1].tolist(),
        "group_id": None,
        "shape_type": "polygon",
        "flags": {},
    }
