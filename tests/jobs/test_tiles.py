"""A large raster gives the same results in tiles as whole, wherever tiles are used."""

import errno
import json
import threading
from dataclasses import replace

import numpy as np
import pytest
import rasterio
import tifffile
import xarray as xr
from PIL import Image

import dask_structures as dst
import dask_structures.accessor
from dask_structures.io.location import Location
from dask_structures.io.results import Snapshot
from dask_structures.io.store import FEATURES
from dask_structures.jobs import features, ingest, label
from dask_structures.jobs.runner import using_threads
from dask_structures.jobs.train import TrainSettings
from dask_structures.model.model import Model
from tests.helpers import read
from tests.io.samples import UTM, write_raster
from tests.shared_data import DATA, needs_data

SIZE = 1210, 1700
WHOLE = 1 << 14
TILED = {"tiled": True, "blockxsize": 128, "blockysize": 128}


@pytest.fixture(scope="module")
def county(towns):
    """Pixels and their mask: the towns side by side, cut so that the last blocks are partial."""

    def mosaic(folder):
        pieces = [read(file) for file in sorted((towns / folder).iterdir())]
        rows = [np.hstack([pieces[(5 * y + x) % 12] for x in range(5)]) for y in range(5)]
        return np.vstack(rows)[: SIZE[0], : SIZE[1]]

    return mosaic("images"), mosaic("masks")


def write(path, pixels, kind="plain"):
    """`gaps` take a whole tile, cross tiles' borders, and lie just beyond their halos."""
    path.parent.mkdir(exist_ok=True)
    if "deep" in kind:
        # So dim on the left that a tile there would pass for fewer bits.
        gain = np.where(np.arange(pixels.shape[1]) < pixels.shape[1] * 0.7, 3.0, 16.0)
        pixels = (pixels * gain[:, None] + 1).astype(np.uint16)
    if "gaps" not in kind:
        return write_raster(path, pixels, **UTM, **TILED)
    pixels = np.maximum(pixels, 1)
    pixels[:530, :560] = pixels[700:1030, 1000:1100] = pixels[1040:1100, 200:900] = 0
    return write_raster(path, pixels, nodata=0, **UTM, **TILED)


@pytest.fixture
def tiles(monkeypatch):
    def set_side(side):
        for job in label, ingest, features:
            monkeypatch.setattr(job, "TILE", side)

    return set_side


@pytest.fixture
def inferred(monkeypatch):
    """The shape of each picture that a model has been run on."""
    shapes, infer = [], Model.infer

    def noting(self, pixels, *args):
        shapes.append(pixels.shape[:2])
        return infer(self, pixels, *args)

    monkeypatch.setattr(Model, "infer", noting)
    return shapes


def assert_agree(found, expected):
    xr.testing.assert_allclose(found.probability, expected.probability, rtol=0, atol=1e-5)
    xr.testing.assert_equal(found.label, expected.label)


@pytest.mark.parametrize(
    ("model", "kind", "scale"),
    [
        ("manmade-paper", "plain", "native"),
        ("manmade-paper", "deep gaps", 1234),
        ("manmade", "deep gaps", "native"),
        ("manmade", "gaps", 1600),
        ("local", "deep gaps", "native"),
        ("local", "plain", 1234),
    ],
)
def test_tiles_agree_with_the_whole(county, tmp_path, tiles, model, kind, scale):
    raster = write(tmp_path / "county.tif", county[0], kind)
    found = {}
    for side in WHOLE, 512 if model != "local" else 1024:
        tiles(side)
        dst.label(raster, tmp_path / f"{side}.zarr", model, scale=scale, probabilities=True)
        found[side == WHOLE] = dst.open_labels(tmp_path / f"{side}.zarr")
    whole, tiled = found[True]["county.tif"], found[False]["county.tif"]
    assert whole.label.chunks is None
    assert min(map(len, tiled.label.chunks)) > 1
    assert_agree(tiled.compute(), whole)
    assert (whole.label[0, 0] == dst.UNLABELLED) == ("gaps" in kind)
    assert len(np.unique(whole.label[-30:])) > 1
    np.testing.assert_allclose(*(v.table.select_dtypes("number") for v in found.values()), 1e-5)


def test_a_tile_costs_only_what_it_needs(county, tmp_path, tiles, town_model, inferred):
    tiles(512)
    labels = dst.label(
        write(tmp_path / "county.tif", county[0], "gaps"), tmp_path / "labels.zarr", town_model
    )
    assert len(labels.snapshot.table) == 12
    assert len(inferred) == 11
    assert np.max(inferred) <= 512 + 2 * (town_model.model_.features.reach + 15)


def test_an_ingested_raster_stands_for_its_file(county, tmp_path, tiles):
    raster = write(tmp_path / "images/county.tif", county[0], "deep gaps")
    # Colours, which each tile numbers in the order that it meets them.
    colours = np.array([(0, 128, 0), (200, 0, 0)], np.uint8)[county[1]]
    masks = write(tmp_path / "masks/county.tif", colours).parent
    classes = "natural=#008000,man-made=#c80000"
    files = dst.open_images(raster, masks, classes=classes)

    tiles(WHOLE)
    whole = dst.label(raster, tmp_path / "whole.zarr", scale="native")
    tiles(608)
    corpus = dst.ingest(files, tmp_path / "corpus.zarr")
    labels = dst.label(corpus, tmp_path / "labels.zarr", scale="native")
    assert_agree(labels["county.tif"].compute(), whole["county.tif"])
    assert labels.snapshot.table.header(0) == whole.snapshot.table.header(0)

    pixels = corpus.to_xarray()
    assert pixels.data.numblocks == (1, 2, 3, 1)
    lazy = pixels.structures.label(scale="native").sel(image="county.tif", drop=True)
    assert_agree(lazy.compute(), whole["county.tif"])

    expected = dst.evaluate(whole, masks, classes=classes).to_dict()
    found = dst.evaluate(labels, tmp_path / "corpus.zarr", classes=classes).to_dict()
    assert found["per_image"] == expected["per_image"]
    models = [dst.StructureClassifier("manmade-paper").fit(source) for source in (corpus, files)]
    assert models[0].model_id_ == models[1].model_id_


def cached_sites(cache):
    """Every site's label and features, laid out as in the image."""
    snapshot = Snapshot.open(Location.of(cache), FEATURES)
    rows = snapshot.table.take(snapshot.table["length"] > 0)
    labels, values = (snapshot.store.read_rows(rows, name) for name in ("label", "features"))
    label = np.full(rows.grid(0).shape, dst.UNLABELLED)
    laid = np.zeros((*label.shape, *values[0].shape[1:]))
    for row in range(len(rows)):
        window = rows.window(row)
        label[window.slices] = labels[row].reshape(window[2:])
        laid[window.slices] = values[row].reshape(*window[2:], *laid.shape[2:])
    return label, laid[label != dst.UNLABELLED]


def test_training_sees_the_same_sites_in_tiles(county, tmp_path, tiles, monkeypatch):
    turned = replace(TrainSettings("manmade-paper").preset, views=(0, 3, 5))
    monkeypatch.setattr(TrainSettings, "preset", turned)
    raster = write(tmp_path / "images/county.tif", county[0], "deep gaps")
    masks = write(tmp_path / "masks/county.tif", county[1]).parent
    models, sites = [], []
    for side in WHOLE, 512:
        tiles(side)
        cache = tmp_path / f"{side}.cache"
        models.append(dst.StructureClassifier().fit(raster, masks, cache=cache).model_)
        sites.append(cached_sites(cache))
    for tiled, whole in zip(*sites, strict=True):
        np.testing.assert_allclose(tiled, whole, atol=1e-5)
    assert models[0].intake == models[1].intake
    np.testing.assert_allclose(models[0].tree.transitions, models[1].tree.transitions, atol=0.02)


def test_a_pixel_model_trains_on_tiles(county, tmp_path, tiles):
    raster = write(tmp_path / "images/county.tif", county[0], "gaps")
    sparse = np.full(SIZE, 255, np.uint8)
    sparse[::7, ::9] = county[1][::7, ::9]
    corpus = dst.open_images(
        raster, write(tmp_path / "masks/county.tif", sparse).parent, classes="natural,man-made"
    )
    cached = []
    for side in WHOLE, 512:
        tiles(side)
        dst.StructureClassifier("local-central").fit(corpus, cache=tmp_path / f"{side}.cache")
        snapshot = Snapshot.open(Location.of(tmp_path / f"{side}.cache"), FEATURES)
        rows = snapshot.table.take(snapshot.table["length"] > 0)
        cached.append(np.sort(np.concatenate(snapshot.store.read_rows(rows, "features")), axis=0))
    np.testing.assert_allclose(*cached, atol=1e-5)


def test_a_neighbour_in_the_next_tile_forgives(county, tmp_path, tiles, town_model):
    raster = write(tmp_path / "county.tif", county[0])
    truth = np.zeros((76, 107), np.uint8)
    truth[31::32] = truth[:, 32::32] = 1
    (tmp_path / "masks").mkdir()
    Image.fromarray(truth).save(tmp_path / "masks/county.png")
    scores = []
    for side in WHOLE, 512:
        tiles(side)
        labels = dst.label(raster, tmp_path / f"{side}.zarr", town_model)
        scores.append(dst.evaluate(labels, tmp_path / "masks").to_dict()["per_image"])
    assert scores[0] == scores[1]
    said = labels["county.tif"].label.values
    assert said[32].any()
    assert said[:, 31].any()


def test_a_raster_resumes_with_its_missing_tiles(county, tmp_path, tiles, town_model, monkeypatch):
    tiles(512)
    raster, made, make = write(tmp_path / "county.tif", county[0]), [], label.Labeller.make
    expected = dst.label(raster, tmp_path / "expected.zarr", town_model)
    disk_is_full = True

    def noting(self, reader, grid, tile, mask):
        if disk_is_full and tile.window.top:
            raise OSError(errno.ENOSPC, "No space left on device")
        made.append(tile.window)
        return make(self, reader, grid, tile, mask)

    monkeypatch.setattr(label.Labeller, "make", noting)
    with using_threads(1), pytest.raises(OSError, match="No space"):
        dst.label(raster, tmp_path / "labels.zarr", town_model)
    for thread in threading.enumerate():
        if thread.name.startswith("label"):
            thread.join()
    with pytest.warns(UserWarning, match="unfinished"):
        assert not dst.open_labels(tmp_path / "labels.zarr")
    assert len(made) == 4
    disk_is_full = False
    labels = dst.label(raster, tmp_path / "labels.zarr", town_model)
    assert len(made) == len(set(made)) == 12
    xr.testing.assert_identical(labels["county.tif"].compute(), expected["county.tif"].compute())


def test_one_damaged_tile_fails_the_image(county, tmp_path, tiles, cli):
    tiles(512)
    write(tmp_path / "images/good.tif", county[0][:600, :700])
    raster = write_raster(tmp_path / "images/bad.tif", county[0], compress="lzw", **TILED)
    with tifffile.TiffFile(raster) as tiff, open(raster, "r+b") as file:
        file.seek(tiff.pages[0].dataoffsets[-1])
        file.write(b"\xff" * 64)
    store = tmp_path / "labels.zarr"
    options = "--model", "manmade-paper", "--scale", "native"
    for _ in range(2):
        result = cli("label", tmp_path / "images", store, *options, code=3)
        assert "1 image failed:\n  bad.tif: the file is damaged" in result.output
        labels = dst.open_labels(store)
        assert list(labels) == ["good.tif"]
        assert labels.table.status.to_dict() == {"bad.tif": "failed", "good.tif": "ok"}


@needs_data
def test_a_satellite_scene_from_footprints_to_a_map(tmp_path, tiles, cli):
    tiles(512)
    scene, layer = DATA / "geotiff/pan-uint16.tif", DATA / "geotiff/pan-uint16.geojson"
    model, store = tmp_path / "model", tmp_path / "labels.zarr"
    cli("train", scene, model, "--masks", layer, "--preset", "manmade-paper")
    assert dst.load_model(model).model_.intake.pixel_size == 0.5
    cli("label", scene, store, "--model", model)
    assert len(dst.open_labels(store).snapshot.table) == 4
    scores = json.loads(cli("evaluate", store, "--masks", layer, "--json").stdout)
    assert scores["per_class"]["region"]["roc_auc"] > 0.8

    cli("export", store, tmp_path / "maps", "--format", "geotiff")
    label = dst.open_labels(store)[scene.name].label.values
    with rasterio.open(scene) as source, rasterio.open(tmp_path / "maps" / scene.name) as found:
        assert found.crs == source.crs
        centres = np.arange(len(label) - 1) * 16 + 8
        rows, columns = (axis.ravel() for axis in np.meshgrid(centres, centres, indexing="ij"))
        values = found.read(1)[
            rasterio.transform.rowcol(found.transform, *source.xy(rows, columns))
        ]
    np.testing.assert_array_equal(values, label[:-1, :-1].ravel())
