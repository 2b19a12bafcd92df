import json
import warnings

import fsspec
import numpy as np
import pandas as pd
import pytest
import rasterio
from PIL import Image, ImageOps
from pycocotools import mask as codec
from pycocotools.coco import COCO
from rasterio.features import rasterize

from dask_structures.errors import StructuresError
from dask_structures.io.exports import labelled as pieces
from dask_structures.io.exports import masks as mask_files
from dask_structures.io.exports.overlay import class_colours
from dask_structures.io.results import Snapshot
from dask_structures.jobs.export import FORMATS, export
from dask_structures.model.intake import Intake
from tests.io.masks.helpers import class_ids, only_mask
from tests.jobs.graded import grey, labelled, random_ids, save, save_raster

IDS = {
    "a.bmp": random_ids(0, (70, 90)),
    "a.png": random_ids(1, (48, 33)),
    "trip/é [1].png": random_ids(2, (130, 100)),
    "=1+1.png": np.zeros((1, 1), np.uint8),
    "full.png": np.ones((20, 40), np.uint8),
}
STEMS = ["a.bmp", "a.png", "trip/é [1]", "=1+1", "full"]
TURNED = rasterio.Affine(0.4, 0.3, 700_000, 0.3, -0.4, 3_700_000)
CUSTOM = rasterio.CRS.from_proj4("+proj=laea +lat_0=12 +lon_0=34 +datum=WGS84")


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    images = tmp_path_factory.mktemp("export") / "images"
    for name, ids in IDS.items():
        save(images, name, grey(ids))
    (images / "broken.jpg").write_text("<html>")
    return labelled(images)


def read(file):
    with Image.open(file) as image:
        return np.asarray(image)


def read_coco(file):
    coco, masks = COCO(file), {}
    for image in coco.imgs.values():
        mask = masks[image["file_name"]] = np.zeros((image["height"], image["width"]), np.uint8)
        for region in coco.imgToAnns[image["id"]]:
            assert codec.toBbox(region["segmentation"]).tolist() == region["bbox"]
            assert codec.area(region["segmentation"]) == region["area"]
            with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
                mask += coco.annToMask(region) * np.uint8(region["category_id"])
    return coco, masks


def test_png_masks_have_the_images_size_and_pair_with_them(store, tmp_path):
    assert export(store, tmp_path, "png").images == len(IDS)
    for stem, ids in zip(STEMS, IDS.values(), strict=True):
        np.testing.assert_array_equal(read(tmp_path / f"{stem}.png"), ids)
    for name in IDS:
        assert only_mask(tmp_path, name).file == f"{STEMS[list(IDS).index(name)]}.png"


def test_coco_regions_boxes_and_scores(store, tmp_path):
    coco, masks = read_coco(export(store, tmp_path, "coco").path)
    assert masks.keys() == IDS.keys() and coco.cats == {1: {"id": 1, "name": "built"}}
    for name, ids in IDS.items():
        np.testing.assert_array_equal(masks[name], ids)
    scores = [region["score"] for region in coco.anns.values()]
    assert scores == pytest.approx([1 / (1 + np.exp(-4))] * len(scores), abs=1e-4)
    back = only_mask(tmp_path / "annotations.json", "a.bmp")
    np.testing.assert_array_equal(class_ids(back, (70, 90)), IDS["a.bmp"])


def test_tables(store, tmp_path):
    table = pd.read_parquet(export(store, tmp_path, "parquet").path).set_index("name")
    assert len(table) == len(IDS) + 1 and set(table["model"]) == {store.recipe["model"]}
    assert table.loc["broken.jpg", "status"] == "failed" and table.loc["broken.jpg", "reason"]
    assert table.loc["broken.jpg", ["share_built", "confidence"]].isna().all()
    assert table.loc["a.bmp", ["height", "width"]].tolist() == [70, 90]
    assert table.loc["a.bmp", "share_built"] == IDS["a.bmp"][::16, ::16].mean()
    text = pd.read_csv(export(store, tmp_path, "csv").path)
    assert text["name"].tolist() == ["'=1+1.png", *table.index[1:]]
    np.testing.assert_allclose(text["share_built"], table["share_built"], atol=1e-6)


def test_limits_by_score_and_count(store, tmp_path):
    table = pd.read_parquet(export(store, tmp_path, "parquet", top=3).path)
    assert table["name"][0] == "full.png" and len(table) == 3
    assert table["share_built"].is_monotonic_decreasing
    export(store, tmp_path / "wild", "png", min_score=0.99, class_name="wild")
    assert [file.name for file in (tmp_path / "wild").glob("*.png")] == ["=1+1.png"]
    large = read_coco(export(store, tmp_path, "coco", min_area=600).path)[0].anns.values()
    assert large and min(region["area"] for region in large) >= 600
    assert not read_coco(export(store, tmp_path, "coco", min_region_score=0.99).path)[0].anns


@pytest.mark.parametrize("format", FORMATS)
def test_a_limit_that_leaves_nothing(store, tmp_path, format):
    assert export(store, tmp_path, format, min_score=2).images == 0


def test_a_threshold_changes_labels_and_shares(tmp_path):
    levels = np.array([[20, 60, 80, 120]], np.uint8).repeat(16, 0).repeat(16, 1)
    store = labelled(save(tmp_path / "images", "a.png", levels))
    for threshold, expected in [(None, [0, 0, 1, 1]), (0.2, [0, 1, 1, 1]), (0.9, [0, 0, 0, 1])]:
        export(store, tmp_path, "png", threshold=threshold)
        assert read(tmp_path / "a.png")[0, ::16].tolist() == expected
        table = pd.read_csv(export(store, tmp_path, "csv", threshold=threshold).path)
        assert table["share_built"][0] == np.mean(expected)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_exports_are_upright(tmp_path, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    store = labelled(save(tmp_path / "images", "a.png", grey(random_ids(3, (48, 80))), exif=exif))
    with Image.open(tmp_path / "images/a.png") as image:
        upright = np.asarray(ImageOps.exif_transpose(image))
    export(store, tmp_path, "png")
    np.testing.assert_array_equal(grey(read(tmp_path / "a.png")), upright)
    export(store, tmp_path, "overlay")
    tint = 0.65 * 120 + 0.35 * class_colours(2)[1]
    expected = np.where(upright[8::16, 8::16, None] > 20, tint, 20)
    np.testing.assert_allclose(read(tmp_path / "a.overlay.jpg")[8::16, 8::16], expected, atol=12)


@pytest.mark.parametrize("crs", [rasterio.CRS.from_epsg(32616), CUSTOM])
@pytest.mark.parametrize(("site", "piece_by_piece"), [(16, False), (16, True), (1, True)])
def test_tiled_rasters(tmp_path, monkeypatch, crs, site, piece_by_piece):
    monkeypatch.setattr("dask_structures.jobs.label.TILE", 128)
    if piece_by_piece:
        monkeypatch.setattr(pieces, "_SITES_IN_ONE_PIECE", 0)
        monkeypatch.setattr(mask_files, "_PIXELS_IN_MEMORY", 0)
    ids = random_ids(4, (750, 1000), 3, 32) if site > 1 else random_ids(4, (150, 200), 3, 5)
    levels = grey(ids)
    ids[32:48, 64:96], levels[32:48, 64:96] = 255, 0
    images = save_raster(tmp_path / "images", "a.tif", levels, crs, TURNED)
    store = labelled(images, ("sea", "land", "town"), site)
    assert len(store.table) >= 4
    for format in ("png", "geotiff", "geojson", "coco", "parquet"):
        export(store, tmp_path, format)
    export(store, tmp_path, "overlay", longest_side=100)

    np.testing.assert_array_equal(read(tmp_path / "a.png"), ids)
    assert read(tmp_path / "a.overlay.jpg").shape == (75, 100, 3)
    with rasterio.open(tmp_path / "a.tif") as raster:
        assert (raster.crs, raster.transform, raster.nodata) == (crs, TURNED, 255)
        np.testing.assert_array_equal(raster.read(1), ids)
    layer = json.loads((tmp_path / "a.geojson").read_text())
    assert rasterio.CRS.from_user_input(layer["crs"]["properties"]["name"]) == crs
    shapes = [
        (f["geometry"], store.classes.index(f["properties"]["class"])) for f in layer["features"]
    ]
    np.testing.assert_array_equal(rasterize(shapes, ids.shape, 255, transform=TURNED), ids)
    masks = read_coco(tmp_path / "annotations.json")[1]
    np.testing.assert_array_equal(masks["a.tif"], np.where(ids == 255, 0, ids))
    sites = ids[::site, ::site]
    share = pd.read_parquet(tmp_path / "labels.parquet")["share_town"].item()
    assert share == pytest.approx((sites == 2).sum() / (sites != 255).sum())
    back = only_mask(tmp_path / "a.geojson")
    place = store.table.header(0).georeference
    read_back = class_ids(back, ids.shape, place, classes=store.classes, outside="ignore")
    np.testing.assert_array_equal(read_back, ids)


def test_a_model_that_shrinks_still_exports_at_the_images_size(tmp_path):
    ids = random_ids(5, (120, 200), site=40)
    store = labelled(save(tmp_path / "images", "a.png", grey(ids)), intake=Intake(80))
    export(store, tmp_path, "png")
    np.testing.assert_array_equal(read(tmp_path / "a.png"), ids)
    np.testing.assert_array_equal(read_coco(export(store, tmp_path, "coco").path)[1]["a.png"], ids)


def test_photos_have_no_geojson_but_a_plain_tiff(store, tmp_path):
    done = export(store, tmp_path, "geojson")
    assert done.images == 0 and "not georeferenced" in done.failures[0][1]
    export(store, tmp_path, "geotiff")
    np.testing.assert_array_equal(read(tmp_path / "a.bmp.tif"), IDS["a.bmp"])


@pytest.mark.parametrize("format", ["png", "geotiff", "csv"])
def test_exporting_twice_to_another_file_system(store, tmp_path, format):
    url = f"memory://{tmp_path.name}"
    for folder in (url, url, tmp_path):
        export(store, folder, format)
    for file in tmp_path.rglob("[!.]*.*"):
        remote = f"{url}/{file.relative_to(tmp_path)}"
        assert fsspec.filesystem("memory").cat_file(remote) == file.read_bytes()


def test_only_our_own_unchanged_files_are_replaced(tmp_path):
    images, out = save(tmp_path / "images", "a.png", grey(IDS["a.png"])), tmp_path / "out"
    store = labelled(images)
    export(store, out)
    export(store, out)
    with pytest.raises(StructuresError, match="--overwrite"):
        export(labelled(images, ("x", "y"), name="other"), out)
    (out / "a.png").write_text("retouched")
    with pytest.raises(StructuresError, match=r"a\.png.*--overwrite"):
        export(store, out)
    assert (out / "a.png").read_text() == "retouched"
    export(store, out, overwrite=True)
    np.testing.assert_array_equal(read(out / "a.png"), IDS["a.png"])
    with pytest.raises(StructuresError, match="one of the images"):
        export(store, images, overwrite=True)


def test_overlays_of_images_that_changed_went_or_moved(tmp_path):
    for name in "abc":
        images = save(tmp_path / "images", f"{name}.png", grey(IDS["a.png"]))
    store = labelled(images)
    save(images, "a.png", grey(IDS["a.bmp"]))
    (images / "b.png").unlink()
    done = export(store, tmp_path / "out", "overlay")
    reasons = dict(done.failures)
    assert done.images == 1 and "changed" in reasons["a.png"] and "not exist" in reasons["b.png"]
    moved = save(images.rename(tmp_path / "moved"), "b.png", grey(IDS["a.png"]))
    with pytest.raises(StructuresError, match="--source"):
        export(store, tmp_path / "out", "overlay")
    done = export(store, tmp_path / "out", "overlay", source=moved)
    assert done.images == 2 and "size has changed" in done.failures[0][1]


def test_an_unfinished_store_is_exported_only_on_request(store, tmp_path):
    unfinished = Snapshot(store.store, store.attributes | {"complete": False, "table": None})
    with pytest.raises(StructuresError, match="--unfinished"):
        export(unfinished, tmp_path)
    assert export(unfinished, tmp_path, unfinished=True).images == len(IDS)
