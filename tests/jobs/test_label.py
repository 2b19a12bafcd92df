import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import xarray as xr
from PIL import Image

import dask_structures as dst
from dask_structures.io.store import Store
from dask_structures.jobs import dispatch
from dask_structures.jobs.label import Labeller
from dask_structures.jobs.prune import prune_store
from tests.helpers import assert_same_labels, read


@pytest.fixture
def images(own_towns):
    return own_towns / "images"


@pytest.fixture
def store(tmp_path):
    return tmp_path / "labels.zarr"


@pytest.fixture
def labelled(monkeypatch):
    """Grows by one for each image that reaches the model."""
    calls, make = [], Labeller.make
    monkeypatch.setattr(Labeller, "make", lambda *args: calls.append(1) or make(*args))
    return calls


def cut_short(monkeypatch, after):
    """Make each image a task, and fill the disk after so many."""
    records, write = [], Store.write_record

    def write_record(self, rows):
        records.append(1)
        if len(records) > after:
            raise OSError(28, "No space left on device")
        return write(self, rows)

    monkeypatch.setattr(dispatch, "MOST_IMAGES", 1)
    monkeypatch.setattr(Store, "write_record", write_record)


def files_of(folder):
    return {file: file.stat().st_mtime_ns for file in folder.rglob("*") if file.is_file()}


def test_the_store_holds_what_predict_gives(towns, town_labels, town_model):
    assert len(town_labels) == 12 and "nothing.jpg" not in town_labels
    for name, stored in town_labels.items():
        xr.testing.assert_identical(stored, town_model.predict(read(towns / "images" / name)))
        row = town_labels.table.loc[name]
        assert row["share_man-made"] == pytest.approx(float(stored.label.mean()))
        assert row["confidence"] == pytest.approx(
            stored.probability.values.max(axis=2).mean(), 1e-5
        )


@pytest.mark.parametrize("size", [(1, 1), (1, 700), (333, 2), (16, 16), (17, 40)])
def test_a_part_filled_block_is_a_site(size, tmp_path, store, town_model):
    Image.fromarray(np.random.default_rng(0).integers(256, size=size, dtype="u1")).save(
        tmp_path / "a.png"
    )
    result = dst.label(tmp_path / "a.png", store, town_model)["a.png"]
    assert result.label.dtype == np.uint8
    assert result.y.values.tolist() == [
        np.mean(range(size[0])[at : at + 16]) for at in range(0, size[0], 16)
    ]
    assert result.sizes["x"] == -(-size[1] // 16)
    np.testing.assert_allclose(result.probability.sum("category"), 1, 1e-6)


def test_plain_xarray_reads_the_store(town_labels):
    store = str(town_labels.snapshot.store.place)
    root = xr.open_zarr(store, consolidated=False)
    table = xr.open_zarr(f"{store}/tables/{root.attrs['table']}", consolidated=False).load()
    row = table.isel(row=int(np.flatnonzero(table["name"] == "town-007.jpg")[0]))
    part = xr.open_zarr(f"{store}/parts/{row['part'].item()}", consolidated=False)
    sites = part.isel(site=slice(int(row["offset"]), int(row["offset"] + row["length"])))
    assert sites["label"].dtype == np.uint8
    label = sites["label"].values.reshape(int(row["rows"]), int(row["columns"]))
    np.testing.assert_array_equal(label, town_labels["town-007.jpg"].label)


def test_an_unchanged_rerun_decodes_and_writes_nothing(images, store, town_model, labelled):
    dst.label(images, store, town_model)
    before = files_of(store)
    summary = dst.label(images, store, town_model).summary
    assert (summary.made, summary.unchanged, len(labelled)) == (0, 12, 12)
    assert files_of(store) == before


def test_only_new_changed_and_failed_images_are_done(images, store, tmp_path, town_model, labelled):
    (images / "broken.jpg").write_bytes((images / "town-000.jpg").read_bytes()[:5000])
    first = dst.label(images, store, town_model)
    assert list(first.failures) == ["broken.jpg"] and len(first) == 12
    with pytest.raises(KeyError, match="broken"):
        first["broken.jpg"]

    for name in "000 first.jpg", "broken.jpg", "town-005.jpg":
        shutil.copy(images / "town-001.jpg", images / name)
    (images / "town-009.jpg").unlink()
    labelled.clear()
    second = dst.label(images, store, town_model)
    assert (len(labelled), second.summary.unchanged, second.summary.vanished) == (3, 10, 1)
    assert second.table["status"].value_counts().to_dict()["ok"] == 13
    assert_same_labels(second, dst.label(images, tmp_path / "fresh.zarr", town_model))
    assert first["town-009.jpg"].label.shape == (16, 24)


def test_a_file_that_goes_bad_loses_its_old_result(images, store, town_model):
    dst.label(images, store, town_model)
    (images / "town-003.jpg").write_text("<html>Not found</html>")
    labels = dst.label(images, store, town_model)
    assert "town-003.jpg" not in labels and list(labels.failures) == ["town-003.jpg"]


def test_a_vanished_file_that_returns_is_not_redone(images, store, town_model, labelled, tmp_path):
    dst.label(images, store, town_model)
    (images / "town-002.jpg").rename(tmp_path / "away")
    assert "town-002.jpg" not in dst.label(images, store, town_model)
    (tmp_path / "away").rename(images / "town-002.jpg")
    assert "town-002.jpg" in dst.label(images, store, town_model)
    assert len(labelled) == 12


def test_a_changed_setting_is_a_change(images, store, town_model):
    assert (
        "probability"
        not in dst.label(images, store, town_model, probabilities=False)["town-000.jpg"]
    )
    assert "probability" in dst.label(images, store, town_model)["town-000.jpg"]


def test_a_full_disk_leaves_a_store_that_says_so_and_resumes(
    own_towns, images, store, town_model, town_labels, monkeypatch
):
    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        cut_short(patch, after=5)
        dst.label(images, store, town_model)
    with pytest.warns(UserWarning, match="unfinished"):
        partial = dst.open_labels(store)
    assert not partial.complete and 0 < len(partial) <= 5
    with pytest.raises(dst.StructuresError, match="unfinished"):
        dst.evaluate(store, own_towns / "masks")
    resumed = dst.label(images, store, town_model)
    assert resumed.complete and resumed.summary.unchanged >= len(partial)
    assert_same_labels(resumed, town_labels)


def test_another_model_needs_asking_and_the_store_stays_readable(
    images, store, town_model, town_labels, monkeypatch
):
    dst.label(images, store, town_model)
    with pytest.raises(dst.StructuresError, match="--relabel"):
        dst.label(images, store, town_model, prior=False)
    with monkeypatch.context() as patch, pytest.raises(OSError):
        cut_short(patch, after=5)
        dst.label(images, store, town_model, prior=False, relabel=True)
    assert_same_labels(dst.open_labels(store), town_labels)
    relabelled = dst.label(images, store, town_model, prior=False, relabel=True)
    expected = town_model.predict(read(images / "town-000.jpg"), prior=False)
    xr.testing.assert_identical(relabelled["town-000.jpg"], expected)
    assert set(relabelled.table["model"]) == {expected.attrs["model"]} != {town_model.model_id_}


def test_another_root_or_an_empty_one_stops_the_run(images, store, town_model, tmp_path):
    dst.label(images, store, town_model)
    before = files_of(store)
    moved = images.rename(tmp_path / "moved")
    images.mkdir()
    with pytest.raises(dst.StructuresError, match="no images"):
        dst.label(images, store, town_model)
    with pytest.raises(dst.StructuresError, match="--moved"):
        dst.label(moved, store, town_model)
    assert files_of(store) == before
    assert dst.label(moved, store, town_model, moved=True).summary.unchanged == 12


def test_what_is_not_a_label_store_is_left_alone(own_towns, images, town_model, tmp_path):
    dst.ingest(images, tmp_path / "corpus.zarr")
    xr.Dataset({"a": ("x", [1])}).to_zarr(tmp_path / "theirs.zarr", consolidated=False)
    before = files_of(tmp_path)
    for place in (
        images,
        images / "town-000.jpg",
        tmp_path / "corpus.zarr",
        tmp_path / "theirs.zarr",
    ):
        with pytest.raises(dst.StructuresError, match="not a dask-structures label store"):
            dst.label(images, place, town_model, relabel=True)
    assert files_of(tmp_path) == before


def test_a_sample_is_part_of_the_full_run(own_towns, images, store, town_model, town_labels):
    sample = dst.label(images, store, town_model, sample=4)
    assert len(sample) == 4 and not sample.complete
    assert dst.evaluate(store, own_towns / "masks").to_dict()["images"]["scored"] == 4
    full = dst.label(images, store, town_model)
    assert (full.summary.made, full.summary.unchanged) == (8, 4)
    assert_same_labels(full, town_labels)


@pytest.mark.parametrize("priors", [(True, True), (True, False)])
def test_of_two_runs_at_once_each_is_right_or_refused(images, store, town_model, priors):
    def run(prior):
        try:
            return dst.label(images, store, town_model, prior=prior).summary
        except dst.StructuresError:
            return None

    with ThreadPoolExecutor(2) as pool:
        finished = [
            prior for prior, summary in zip(priors, pool.map(run, priors), strict=True) if summary
        ]
    assert len(finished) == (2 if priors[0] == priors[1] else 1)
    labels = dst.label(images, store, town_model, prior=finished[0])
    for name in "town-000.jpg", "town-011.jpg":
        xr.testing.assert_identical(
            labels[name], town_model.predict(read(images / name), prior=finished[0])
        )


def test_a_threshold_changes_labels_without_relabelling(town_labels):
    strict = dst.open_labels(town_labels.snapshot.store.place, threshold=0.99)["town-000.jpg"]
    np.testing.assert_array_equal(strict.label, strict.probability.sel(category="man-made") >= 0.99)
    assert strict.label.sum() < town_labels["town-000.jpg"].label.sum()


def test_prune_deletes_only_what_is_vanished_or_superseded(images, store, town_model, tmp_path):
    dst.label(images, store, town_model, prior=False)
    dst.label(images, store, town_model, relabel=True)
    (images / "town-004.jpg").unlink()
    (images / "empty.jpg").touch()
    place = dst.label(images, store, town_model).snapshot.store.place
    before = files_of(store)
    assert prune_store(place, dry_run=True).vanished == 1 and files_of(store) == before

    assert prune_store(place).vanished == 1
    shapes = [
        json.loads(file.read_text())["shape"] for file in store.glob("parts/*/label/zarr.json")
    ]
    assert np.sum(shapes) == 11 * 16 * 24
    assert not any("town-004" in file.read_text() for file in store.glob("done/*"))
    assert len(list(store.glob("tables/*/zarr.json"))) == 1
    fresh = dst.label(images, tmp_path / "fresh.zarr", town_model)
    assert_same_labels(dst.open_labels(store), fresh)
    again = dst.label(images, store, town_model)
    assert (again.summary.made, again.summary.vanished, again.failures) == (0, 0, fresh.failures)
    assert_same_labels(again, fresh)


def test_a_store_of_failures_alone_takes_other_options(tmp_path, store, town_model):
    Image.fromarray(np.linspace(-900, 900, 4096, dtype="f").reshape(64, 64)).save(
        tmp_path / "a.tif"
    )
    assert "--intensity-range" in dst.label(tmp_path / "a.tif", store, town_model).failures["a.tif"]
    assert "a.tif" in dst.label(tmp_path / "a.tif", store, town_model, intensity_range=(-900, 900))
