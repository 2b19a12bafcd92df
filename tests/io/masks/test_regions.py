import base64
import io
import json
from itertools import groupby

import numpy as np
import pytest
from PIL import Image
from pycocotools import mask as codec
from rasterio.warp import transform_geom

from dask_structures.errors import StructuresError
from dask_structures.io.masks import open_masks
from dask_structures.model.encoding import Encoding
from dask_structures.model.grid import Grid, Window
from dask_structures.model.picture import Georeference, Header
from tests.io.masks.helpers import class_ids, only_mask

SIZE = (40, 60)
BOX = np.zeros(SIZE, np.uint8)
BOX[10:30, 20:50] = 1
CORNERS = [[20, 10], [50, 10], [50, 30], [20, 30]]
PLACE = Georeference("EPSG:32616", (0.5, 0, 700_000, 0, -0.5, 3_700_000), 0.5)


def saved(folder, document, name="a.json", encoding="utf-8"):
    (folder / name).write_text(json.dumps(document, ensure_ascii=False), encoding)
    return folder / name


def labelme(*shapes, **extra):
    shapes = [{"label": "café", **shape} for shape in shapes]
    return {"shapes": shapes, "imageHeight": 40, "imageWidth": 60, **extra}


def as_png(array):
    Image.fromarray(array).save(file := io.BytesIO(), "PNG")
    return base64.b64encode(file.getvalue()).decode()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "shape",
    [
        {"points": CORNERS},
        {"shape_type": "rectangle", "points": [[50, 30], [20, 10]]},
        {"shape_type": "rectangle", "points": CORNERS},
        {"shape_type": "mask", "points": [[15, 5], [59, 39]], "mask": as_png(BOX[5:, 15:])},
    ],
)
def test_labelme_shapes(tmp_path, shape, encoding):
    mask = only_mask(saved(tmp_path, labelme(shape), encoding=encoding))
    np.testing.assert_array_equal(class_ids(mask, SIZE), BOX)
    window = Window(12, 3, 25, 30)
    np.testing.assert_array_equal(class_ids(mask, SIZE, window=window), BOX[window.slices])


@pytest.mark.parametrize(
    ("kind", "points", "area"),
    [
        ("circle", [[30, 20], [39, 32]], np.pi * 15**2),
        ("point", [[30, 20]], np.pi * 5**2),
        ("linestrip", [[5, 20], [25, 20], [25, 20], [55, 20]], 500),
        ("polygon", [[-60, 0], [60, 0], [60, 40]], 1800),
    ],
)
def test_labelme_areas(tmp_path, kind, points, area):
    mask = only_mask(saved(tmp_path, labelme({"shape_type": kind, "points": points})))
    assert class_ids(mask, SIZE).sum() == pytest.approx(area, rel=0.03)


def test_later_labelme_shapes_cover_earlier_ones(tmp_path):
    hole = {"label": "__ignore__", "shape_type": "rectangle", "points": [[25, 15], [26, 16]]}
    ids = class_ids(only_mask(saved(tmp_path, labelme({"points": CORNERS}, hole))), SIZE)
    assert ids[15, 25] == 255 and (ids != BOX).sum() == 1


@pytest.mark.parametrize(
    ("document", "message"),
    [
        (labelme(imageHeight=60, imageWidth=40), "wrong size, 40x60"),
        (labelme({"points": [[1, None]]}), "not pairs"),
        (labelme({"points": CORNERS, "shape_type": "blob"}), "'blob' is unknown"),
        (labelme({}), "'points' is missing"),
        ([1, 2], "not a LabelMe, COCO or GeoJSON"),
    ],
)
def test_bad_labelme_files_are_named(tmp_path, document, message):
    with pytest.raises(StructuresError, match=f"a.json.*{message}"):
        class_ids(only_mask(saved(tmp_path, document)), SIZE)


def coco(segmentation, files=("a.jpg",)):
    return {
        "images": [
            {"id": i, "file_name": f, "height": 40, "width": 60} for i, f in enumerate(files)
        ],
        "categories": [{"id": 7, "name": "roof"}, {"id": 9, "name": "unused"}],
        "annotations": [{"id": 1, "image_id": 0, "category_id": 7, "segmentation": segmentation}],
    }


@pytest.mark.parametrize(
    "segmentation",
    [
        [np.ravel(CORNERS).tolist(), [1, 1, 2, 2]],
        {"size": SIZE, "counts": [len(list(run)) for _, run in groupby(BOX.ravel("F"))]},
        {"size": SIZE, "counts": codec.encode(np.asfortranarray(BOX))["counts"].decode()},
    ],
)
def test_coco_polygons_and_both_run_length_forms(tmp_path, segmentation):
    np.testing.assert_array_equal(
        class_ids(only_mask(saved(tmp_path, coco(segmentation))), SIZE), BOX
    )


def test_coco_paths_may_start_elsewhere(tmp_path):
    files = ["images\\x\\a.jpg", "images/y/a.jpg", "b.png", "b.jpg"]
    source = open_masks(saved(tmp_path, coco([np.ravel(CORNERS).tolist()], files)))
    masks = source.pair(["x/a.jpg", "y/a.jpg", "sub/b.jpg", "c.jpg"])
    assert [mask and mask.file for mask in masks] == ["images/x/a.jpg", files[1], "b.jpg", None]
    assert not masks[1].sites(Encoding.of_ids(("wild", "roof")), None, Grid(SIZE, SIZE, 1)).any()
    with pytest.raises(StructuresError, match="could both be"):
        source.pair(["a.jpg"])
    with pytest.raises(StructuresError, match=r"could be x/b\.jpg or y/b\.jpg"):
        source.pair(["x/b.jpg", "y/b.jpg"])


@pytest.mark.parametrize(
    ("segmentation", "message"),
    [
        ([], "no segmentation"),
        ({"size": [4, 6], "counts": [24]}, "wrong size"),
        ({"size": SIZE, "counts": [5, 5]}, "do not add up"),
    ],
)
def test_bad_coco_files_are_named(tmp_path, segmentation, message):
    with pytest.raises(StructuresError, match=f"a.json.*{message}"):
        class_ids(only_mask(saved(tmp_path, coco(segmentation))), SIZE)


def ring(left, top, right, bottom):
    corners = [(left, top), (right, top), (right, bottom), (left, bottom), (left, top)]
    return [[700_000 + x / 2, 3_700_000 - y / 2] for x, y in corners]


def layer(*features, crs="EPSG:32616"):
    return {
        "type": "FeatureCollection",
        **({"crs": {"type": "name", "properties": {"name": crs}}} if crs else {}),
        "features": [
            {
                "type": "Feature",
                "properties": properties,
                "geometry": transform_geom(
                    PLACE.crs, crs or "OGC:CRS84", {"type": "Polygon", "coordinates": rings}
                ),
            }
            for properties, *rings in features
        ],
    }


@pytest.mark.parametrize("crs", [None, "urn:ogc:def:crs:EPSG::32616", "EPSG:3857", "EPSG:4326"])
def test_a_layer_is_reprojected_and_keeps_its_holes(tmp_path, crs):
    document = layer((None, ring(20, 10, 50, 30), ring(25, 15, 27, 18)), crs=crs)
    mask = only_mask(saved(tmp_path, document, "roofs.geojson"))
    expected = BOX.copy()
    expected[15:18, 25:27] = 0
    np.testing.assert_array_equal(class_ids(mask, SIZE, PLACE, complete_layer=True), expected)


def test_a_layer_teaches_nothing_about_what_it_does_not_cover(tmp_path):
    file = saved(tmp_path, layer(({}, ring(0, 0, 10, 40)), ({}, ring(20, 0, 30, 40))))
    here, elsewhere = open_masks(file).pair(["a.tif", "b.tif"])
    assert class_ids(here, SIZE, PLACE)[7].tolist() == [1] * 10 + [0] * 10 + [1] * 10 + [255] * 30
    next_scene = PLACE._replace(transform=(0.5, 0, 700_030, 0, -0.5, 3_700_000))
    sites, survey = elsewhere.surveyed_sites(
        Encoding.of_ids(("wild", "roof")),
        Header(SIZE, georeference=next_scene),
        Grid(SIZE, SIZE, 16),
    )
    assert (sites == 255).all() and "does not reach: 1" in survey.notes()[0]


def test_a_property_names_the_regions_and_small_ones_lie_on_top(tmp_path):
    features = ({"use": "roof"}, ring(20, 10, 50, 30)), ({"use": "field"}, ring(0, 0, 60, 40))
    file = saved(tmp_path, layer(*features))
    np.testing.assert_array_equal(class_ids(only_mask(file, attribute="use"), SIZE, PLACE), BOX)
    with pytest.raises(StructuresError, match=r"no 'kind'.*it has: use"):
        class_ids(only_mask(file, attribute="kind"), SIZE, PLACE)


def test_a_layer_needs_a_crs_and_so_does_its_scene(tmp_path):
    document = layer(({}, ring(20, 10, 50, 30)))
    del document["crs"]
    mask = only_mask(saved(tmp_path, document))
    with pytest.raises(StructuresError, match="not longitudes"):
        class_ids(mask, SIZE, PLACE)
    with pytest.raises(StructuresError, match=r"a\.jpg is not georeferenced"):
        class_ids(mask, SIZE)
