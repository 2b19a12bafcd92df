"""Regions as a GeoJSON layer in their raster's own CRS."""

import json
from functools import lru_cache

import numpy as np

from dask_structures.io.exports.folder import local_file
from dask_structures.io.exports.labelled import Labelled
from dask_structures.io.exports.regions import RegionFilter, region_maps, signed_area
from dask_structures.io.location import Location
from dask_structures.model.picture import Georeference


def write_geojson(
    image: Labelled, place: Georeference, file: Location, wanted: RegionFilter
) -> None:
    to_map = np.reshape(place.transform[:6], (2, 3))
    crs = json.dumps({"type": "name", "properties": {"name": _crs_name(place.crs)}})
    with local_file(file) as path, path.open("w", encoding="utf-8") as out:
        out.write(f'{{"type": "FeatureCollection", "crs": {crs}, "features": [')
        separator = "\n"
        for regions in region_maps(image, wanted):
            for region, outline in regions.outlines():
                rings = [ring @ to_map[:, :2].T + to_map[:, 2] for ring in outline]
                # The right-hand rule: outlines run anticlockwise, and holes clockwise.
                coordinates = [
                    (ring if (signed_area(ring) > 0) == (index == 0) else ring[::-1]).tolist()
                    for index, ring in enumerate(rings)
                ]
                feature = {
                    "type": "Feature",
                    "properties": {
                        "class": image.classes[region.class_id],
                        "score": region.score,
                        "pixels": region.area,
                    },
                    "geometry": {"type": "Polygon", "coordinates": coordinates},
                }
                out.write(separator + json.dumps(feature))
                separator = ",\n"
        out.write("\n]}\n")


@lru_cache(maxsize=16)
def _crs_name(crs: str) -> str:
    """A URN where an authority has just this CRS. GDAL and QGIS also read WKT here."""
    from rasterio import CRS

    authority = CRS.from_user_input(crs).to_authority(confidence_threshold=100)
    if authority == ("EPSG", "4326"):
        return "urn:ogc:def:crs:OGC:1.3:CRS84"
    return "urn:ogc:def:crs:{}::{}".format(*authority) if authority else crs
