"""Regions as one COCO file, with run-length masks, boxes and scores."""

import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TextIO

import numpy as np

from dask_structures.errors import StructuresError
from dask_structures.io.exports.folder import local_file
from dask_structures.io.exports.labelled import Labelled
from dask_structures.io.exports.regions import RegionFilter, RegionMap, region_maps
from dask_structures.io.location import Location


def annotations(image: Labelled, image_id: int, wanted: RegionFilter) -> Iterator[str]:
    """Each region's JSON, less the id that only the whole file can give."""
    from pycocotools import mask as codec

    size = image.grid.size
    if size[0] * size[1] >= 1 << 32:
        raise StructuresError(f"{image.name} is too large for COCO's run lengths: export geojson")
    for regions in region_maps(image, wanted):
        for number, region in regions.regions.items():
            runs = {"size": size, "counts": _run_lengths(regions, number, size)}
            rows, columns = region.sites
            top, bottom = regions.down[[rows.start, rows.stop]].tolist()
            left, right = regions.across[[columns.start, columns.stop]].tolist()
            counts = codec.frPyObjects(runs, *size)["counts"].decode()
            yield json.dumps(
                {
                    "image_id": image_id,
                    "category_id": region.class_id,
                    "iscrowd": 0,
                    "area": region.area,
                    "bbox": [left, top, right - left, bottom - top],
                    **({} if region.score is None else {"score": region.score}),
                    "segmentation": {"size": size, "counts": counts},
                }
            )


def write_coco(
    file: Location,
    model: str,
    categories: dict[int, str],
    images: Iterable[Sequence[Any]],
    regions: Iterable[str],
) -> None:
    """Stream the file. `images` are name, height and width, and their ids count from 1."""
    with local_file(file) as path, path.open("w", encoding="ascii") as out:
        info = {"description": f"Predictions of the dask-structures model {model}"}
        listed = [{"id": index, "name": name} for index, name in categories.items()]
        out.write(f'{{"info": {json.dumps(info)}, "categories": {json.dumps(listed)}')
        keys = ("file_name", "height", "width")
        _write_list(
            out, "images", (json.dumps(dict(zip(keys, row, strict=True))) for row in images)
        )
        _write_list(out, "annotations", regions)
        out.write("}\n")


def _write_list(out: TextIO, key: str, objects: Iterable[str]) -> None:
    out.write(f',\n"{key}": [')
    for number, text in enumerate(objects, 1):
        out.write(f'{"," * (number > 1)}\n{{"id": {number}, {text[1:]}')
    out.write("]")


def _run_lengths(regions: RegionMap, number: int, size: tuple[int, int]) -> list[int]:
    """Down the image's columns, from the sites alone: no mask of the image's size is made."""
    rows, columns = regions.regions[number].sites
    inside = np.zeros((columns.stop - columns.start, rows.stop - rows.start + 2), bool)
    inside[:, 1:-1] = (regions.ids[rows, columns] == number).T
    edges = regions.across[columns.start : columns.stop + 1]
    x, row = np.nonzero((inside[:, 1:] != inside[:, :-1]).repeat(np.diff(edges), axis=0))
    turns = (x + edges[0]) * size[0] + regions.down[row + rows.start]
    # A run that reaches the foot of a column goes on at the head of the next.
    joined = turns[1:] == turns[:-1]
    turns = turns[~(np.r_[joined, False] | np.r_[False, joined])]
    lengths = np.diff(turns, prepend=0, append=size[0] * size[1]).tolist()
    return lengths if lengths[-1] else lengths[:-1]
