"""Masks from a GeoJSON layer, reprojected to each raster."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from dask_structures.errors import StructuresError
from dask_structures.io.location import Location
from dask_structures.io.masks.base import FileMask, Sheet, digest, read_json
from dask_structures.io.masks.regions import (
    Polygon,
    bounds,
    malformed,
    painted,
    points,
    region_name,
    touch,
)
from dask_structures.model.grid import Window
from dask_structures.model.marks import BEYOND, OUTSIDE, UNNAMED, Mark
from dask_structures.model.picture import Georeference, Header

DEFAULT_ATTRIBUTE = "class"


class Layer(NamedTuple):
    crs: Any
    polygons: list[Polygon]
    bounds: np.ndarray


@dataclass(frozen=True, slots=True)
class LayerMask(FileMask):
    attribute: str | None = None
    scene: str = ""

    needs_header = True

    @property
    def fingerprint(self) -> int:
        return digest(f"{self.name} {self.stamp} {self.attribute}".encode())

    def open(self, header: Header | None) -> Sheet:
        if header is None or header.georeference is None:
            raise StructuresError(
                f"{self.scene} is not georeferenced, so {self.name} cannot be laid on it"
            )
        return _lay(self, header.size, header.georeference)


@lru_cache(maxsize=2)  # for the other tiles of the same scene
def _lay(mask: LayerMask, size: tuple[int, int], place: Georeference) -> Sheet:
    nearby = _near_scene(_load(mask.location, mask.stamp, mask.attribute), size, place)
    regions = list(compress(nearby, touch(bounds(nearby), Window(0, 0, *size))))
    surveyed = [Polygon(OUTSIDE, [_hull(nearby)])] if regions else []
    return painted(size, BEYOND, surveyed + regions, mask.name)


def _near_scene(layer: Layer, size: tuple[int, int], place: Georeference) -> list[Polygon]:
    """The polygons on a scene and the eight like it all round, in the scene's pixels."""
    from rasterio import Affine, warp

    to_map = np.reshape(Affine(*place.transform[:6]), (3, 3))
    corners = np.array([(x * size[1], y * size[0], 1) for x in (-1, 2) for y in (-1, 2)])
    on_map = (corners @ to_map.T)[:, :2]
    west, south, east, north = warp.transform_bounds(
        place.crs, layer.crs, *on_map.min(axis=0), *on_map.max(axis=0)
    )
    low_x, low_y, high_x, high_y = layer.bounds.T
    # West lies beyond east where the scene crosses the antimeridian.
    across = (np.logical_and if west <= east else np.logical_or)(high_x >= west, low_x <= east)
    near = np.flatnonzero(across & (high_y >= south) & (low_y <= north))
    polygons = [layer.polygons[index] for index in near]
    if not polygons:
        return []
    rings = [ring for polygon in polygons for ring in polygon.rings]
    x, y = warp.transform(layer.crs, place.crs, *np.concatenate(rings).T)
    pixels = np.linalg.solve(to_map[:2, :2], np.array([x, y]) - to_map[:2, 2:]).T
    moved = iter(np.split(pixels, np.cumsum([len(ring) for ring in rings])))
    return [Polygon(polygon.mark, [next(moved) for _ in polygon.rings]) for polygon in polygons]


def _hull(polygons: list[Polygon]) -> np.ndarray:
    """As far as the layer's maker can be seen to have looked."""
    import cv2

    corners = np.concatenate([polygon.rings[0] for polygon in polygons])
    hull = cv2.convexHull(corners.astype(np.float32), returnPoints=False)
    return corners[hull.ravel().astype(int)]


@lru_cache(maxsize=1)
def _load(file: Location, stamp: int, attribute: str | None) -> Layer:
    import rasterio

    document = read_json(file)
    with malformed(str(file), "GeoJSON"), rasterio.Env():
        features = [document] if document["type"] == "Feature" else document["features"]
        marks = _marks([feature.get("properties") or {} for feature in features], attribute, file)
        polygons = [
            Polygon(mark, [points(ring) for ring in rings])
            for feature, mark in zip(features, marks, strict=True)
            for rings in _polygons(feature["geometry"], file)
            if rings
        ]
        named = document.get("crs")
        crs = _crs(named["properties"]["name"] if named else "OGC:CRS84")
    boxes = bounds(polygons)
    if crs.is_geographic and (np.abs(boxes) > (360, 90, 360, 90)).any():
        raise StructuresError(
            f"{file}: the coordinates are not longitudes and latitudes: save it in WGS 84, "
            "or with a 'crs' member"
        )
    # A layer has no order of painting. Small on top keeps a house that lies within a field.
    order = np.argsort(-(boxes[:, 2:] - boxes[:, :2]).prod(axis=1), kind="stable")
    return Layer(crs, [polygons[index] for index in order], boxes[order])


def _crs(name: str) -> Any:
    """By code or WKT only: GDAL would also take the name for a file or an address to fetch."""
    from rasterio import CRS

    try:
        return (
            CRS.from_user_input(name) if re.fullmatch(r"\w+:[\w:.,]+", name) else CRS.from_wkt(name)
        )
    except (TypeError, ValueError):
        raise ValueError(f"its crs, {name!r}, is not known: name one such as EPSG:32616") from None


def _marks(properties: list[dict[str, Any]], attribute: str | None, file: Location) -> list[Mark]:
    key = attribute or DEFAULT_ATTRIBUTE
    if attribute is None and not any(key in entry for entry in properties):
        return [UNNAMED] * len(properties)
    for number, entry in enumerate(properties, 1):
        if entry.get(key) in (None, ""):
            raise StructuresError(
                f"{file}: feature {number} has no {key!r}: fill it in, or name another property "
                f"with --attribute (it has: {', '.join(k for k in entry if entry[k]) or 'none'})"
            )
    return [Mark("region", region_name(entry[key])) for entry in properties]


def _polygons(geometry: dict[str, Any] | None, file: Location) -> Iterator[list]:
    if geometry is None:
        return
    if geometry["type"] == "GeometryCollection":
        for part in geometry["geometries"]:
            yield from _polygons(part, file)
    elif geometry["type"] == "MultiPolygon":
        yield from geometry["coordinates"]
    elif geometry["type"] == "Polygon":
        yield geometry["coordinates"]
    else:
        raise StructuresError(
            f"{file} holds a {geometry['type']}, which has no area: buffer or remove such features"
        )
