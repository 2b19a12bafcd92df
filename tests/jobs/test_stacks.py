"""Arrays of images, as sources and as masks, stand for the files that they hold."""

import pickle

import numpy as np
import pytest
import rasterio
import xarray as xr
import zarr

import dask_structures as dst
from dask_structures.jobs import label as labelling
from tests.helpers import assert_same_labels, read

DIMS = "image", "y", "x", "channel"


@pytest.fixture(scope="module")
def stacks(towns):
    """`pixels` and `mask`, with the names out of order."""
    files = [sorted((towns / folder).iterdir()) for folder in ("images", "masks")]
    pixels, mask = (np.stack(list(map(read, folder))) for folder in files)
    variables = {"pixels": (DIMS, pixels), "mask": (DIMS[:3], mask)}
    dataset = xr.Dataset(variables, {"image": np.array([file.name for file in files[0]], object)})
    return dataset.isel(image=np.arange(12) * 5 % 12)


@pytest.fixture
def store(tmp_path):
    return tmp_path / "labels.zarr"


def save(dataset, path, **options):
    dataset.to_zarr(path, consolidated=False, **options)
    return path


def assert_same_in_order(found, expected):
    assert_same_labels(dict(zip(expected, found.values(), strict=True)), expected)


@pytest.mark.parametrize(
    "options", [{"zarr_format": 2}, {"zarr_format": 3}, {"shards": (10, 256, 384, 3)}]
)
def test_a_plain_zarr_array(stacks, tmp_path, store, town_model, town_labels, options):
    pixels = stacks.pixels.sortby("image").values
    zarr.create_array(tmp_path / "stack", data=pixels, chunks=(5, 128, 384, 3), **options)
    labels = dst.label(tmp_path / "stack", store, town_model)
    assert next(iter(labels)) == "000000"
    assert_same_in_order(labels, town_labels)


@pytest.mark.parametrize("zarr_format", [2, 3])
def test_a_group_from_xarray(stacks, tmp_path, store, towns, town_model, cli, zarr_format):
    turned = stacks.transpose("channel", "image", "y", "x").chunk(image=5)
    group = save(turned, tmp_path / "group.zarr", zarr_format=zarr_format)
    assert f"name one, as in {group}/mask" in cli("label", group, store, code=1).output
    model, masks = tmp_path / "model", ("--masks", group / "mask")
    settings = "--preset", "manmade-paper", "--classes", "natural,man-made"
    cli("train", group / "pixels", model, *masks, *settings)
    assert dst.load_model(model).model_id_ == town_model.model_id_
    cli("label", group / "pixels", store, "--model", model)
    scores = [cli("evaluate", store, "--masks", m).stdout for m in (masks[1], towns / "masks")]
    assert scores[0] == scores[1]
    cli("export", store, tmp_path / "out", "--format", "overlay", "--top", 1)


def test_only_appended_and_rewritten_chunks_are_redone(
    stacks, tmp_path, store, town_model, town_labels
):
    images = stacks[["pixels"]].assign_coords(sun=(("y", "x"), np.zeros((256, 384))))
    group = save(images.isel(image=slice(8)).chunk(image=4), tmp_path / "group.zarr")
    assert dst.label(group, store, town_model).summary.made == 8
    assert dst.label(group, store, town_model).summary.made == 0
    save(images.isel(image=slice(8, None)), group, append_dim="image")
    labels = dst.label(group, store, town_model)
    assert labels.summary.made == 4
    assert_same_labels(labels, town_labels)

    zarr.open_array(group / "pixels")[1] = 0
    (group / "pixels/c/2/0/0/0").write_bytes(b"damaged")
    labels = dst.label(group, store, town_model)
    assert (labels.summary.made, labels.summary.unchanged) == (4, 4)
    assert sorted(labels.failures) == sorted(stacks.image.values[8:])


@pytest.mark.parametrize("zarr_format", [2, 3])
def test_packed_values_and_gaps(stacks, tmp_path, store, town_model, zarr_format):
    days = np.array(["2020-03-01", "2020-03-02T12:30"], "datetime64[ns]")
    two = stacks.isel(image=[0, 1]).rename(image="time").assign_coords(time=days)
    two = two.assign(pixels=two.pixels / 255).where(two.x >= 100)
    packing = {"dtype": "int16", "_FillValue": -9999}
    encoding = {"pixels": packing | {"scale_factor": 1e-4, "add_offset": 0.5}, "mask": packing}
    group = save(two, tmp_path / "group.zarr", zarr_format=zarr_format, encoding=encoding)
    labels = dst.label(group / "pixels", store, town_model)
    assert list(labels) == ["2020-03-01", "2020-03-02T12:30"]
    xr.testing.assert_identical(labels["2020-03-01"], town_model.predict(two.pixels[0]))
    assert (labels["2020-03-01"].label[:, :6] == dst.UNLABELLED).all()
    scores = [dst.evaluate(labels, masks).to_dict() for masks in (group / "mask", two.mask)]
    assert scores[0] == scores[1]


def test_a_map_keeps_its_place_and_is_tiled(stacks, tmp_path, store, town_model, monkeypatch):
    monkeypatch.setattr(labelling, "TILE", 512)
    pixels = np.hstack(stacks.pixels.values[:3, ..., [2, 1, 0, 0]])
    coordinates = {
        "y": 3_725_000 - 0.25 - np.arange(256) / 2,
        "x": 733_000 + 0.25 + np.arange(1152) / 2,
        "spatial_ref": ((), 0, {"crs_wkt": rasterio.CRS.from_epsg(32616).to_wkt()}),
    }
    variable = ("band", "y", "x"), pixels.transpose(2, 0, 1), {"grid_mapping": "spatial_ref"}
    group = save(xr.Dataset({"scene": variable}, coordinates), tmp_path / "map.zarr")
    with pytest.raises(dst.StructuresError, match="--bands"):
        dst.open_images(group)
    corpus = dst.open_images(group, bands=(3, 2, 1))
    assert "--scale native" in dst.label(corpus, store, "manmade-paper").failures["000000"]
    labels = dst.label(corpus, store, town_model)
    assert len(labels.snapshot.table) == 3
    expected = town_model.predict(pixels[..., 2::-1])
    xr.testing.assert_allclose(labels["000000"].compute(), expected, atol=1e-5)
    dst.export(labels, tmp_path / "out", "geotiff")
    with rasterio.open(next((tmp_path / "out").glob("*.tif"))) as raster:
        assert (raster.crs, raster.bounds) == ("EPSG:32616", (733000, 3724872, 733576, 3725000))


def test_numpy_arrays_are_known_by_content(stacks, store, town_model, town_labels):
    pixels = stacks.pixels.sortby("image").values.copy()
    assert_same_in_order(dst.label(pixels, store, town_model), town_labels)
    pixels[3] = pixels[4]
    assert dst.label(pixels.transpose(0, 3, 1, 2), store, town_model).summary.made == 1


def test_masks_in_memory(stacks, store, town_model, towns):
    pixels = np.ma.masked_array(stacks.pixels.values[:3].copy())
    pixels[0, :32] = np.ma.masked
    labels = dst.label(pixels, store, town_model)
    assert (labels["000000"].label[:2] == dst.UNLABELLED).all()
    blocks = stacks.mask.values[:3, 8::16, 8::16]
    assert dst.evaluate(labels, blocks).confusion.sum() == 3 * 384 - 48
    with pytest.raises(dst.StructuresError, match="the same coordinate"):
        dst.StructureClassifier("manmade-paper").fit(stacks.pixels, stacks.mask.values)


def test_a_task_gets_only_its_own_images(stacks):
    corpus = dst.open_images(stacks.pixels, stacks.mask)
    images = corpus.list_images()
    task = images.take(np.array([2, 7])), corpus.list_masks(images)[2]
    assert len(pickle.dumps(task)) < 2.5 * stacks.pixels[0].nbytes


def test_stacks_on_a_cluster(stacks, tmp_path, town_model, town_labels, cluster):
    group = save(stacks.chunk(image=5), tmp_path / "group.zarr")
    lazy = xr.open_zarr(group, consolidated=False)
    for number, source in enumerate([group / "pixels", stacks.pixels, lazy.pixels]):
        labels = dst.label(source, tmp_path / f"{number}.zarr", town_model)
        assert_same_labels(labels, town_labels)
    scores = [dst.evaluate(labels, m).to_dict() for m in (group / "mask", stacks.mask, lazy.mask)]
    assert scores[0] == scores[1] == scores[2]
