"""What users stored in format 1 opens whole, and a newer format is refused by name."""

import re
import shutil
from pathlib import Path

import numpy as np
import pytest

import dask_structures as dst
from tests.fixtures.store_format import PRESETS


@pytest.fixture
def kept(tmp_path):
    shutil.unpack_archive(Path(__file__).parent / "fixtures/format-1.zip", tmp_path)
    return tmp_path


@pytest.fixture
def expected(kept):
    with np.load(kept / "expected.npz") as arrays:
        return dict(arrays)


@pytest.mark.parametrize("preset", PRESETS)
def test_a_model_labels_as_it_did(kept, expected, preset):
    found = dst.load_model(kept / preset).predict(expected["images"], probabilities=True)
    assert found.category.values.tolist() == ["natural", "man-made"]
    # Another kind of CPU rounds otherwise.
    np.testing.assert_allclose(found.probability[:24, :24], expected[preset], atol=0.01)


def test_a_corpus_and_its_labels_read_as_they_did(kept, expected):
    stack = dst.open_images(kept / "corpus.zarr").to_xarray()
    np.testing.assert_array_equal(stack.sel(image="00.png"), expected["images"])
    labels = dst.open_labels(kept / "labels.zarr")
    np.testing.assert_array_equal(labels["00.png"].probability, expected["manmade-paper"])
    assert labels.failures == {"00 empty.png": "the file is empty"}
    built = expected["masks"].reshape(6, 16, 9, 16).mean(axis=(1, 3)) > 0.5
    assert dst.evaluate(labels, kept / "corpus.zarr").of_class()["sites"] == built.sum() > 0
    again = dst.label(
        kept / "corpus.zarr", kept / "labels.zarr", kept / "manmade-paper", moved=True
    )
    assert (again.summary.made, again.summary.unchanged) == (0, 1)


def test_a_registry_keeps_its_history_and_current_model(kept):
    history = dst.open_registry(kept / "registry").history()
    assert len(history.versions) == 1
    assert dst.load_model(kept / "registry").model_id_ == history.current.model


@pytest.mark.parametrize(
    ("name", "kind", "open_it"),
    [
        ("manmade", "model", dst.load_model),
        ("corpus.zarr", "corpus", dst.open_images),
        ("labels.zarr", "label store", dst.open_labels),
        ("registry", "registry", dst.load_model),
    ],
)
def test_a_newer_format_is_refused_by_name(kept, name, kind, open_it):
    for file in (kept / name).glob("*.json"):
        file.write_text(re.sub(r'"format_version": ?1', '"format_version": 2', file.read_text()))
    with pytest.raises(dst.StructuresError, match=f"a {kind} of format 2.*reads format 1"):
        open_it(kept / name)
