import shutil

import numpy as np
import pytest
from IPython.core.formatters import DisplayFormatter

import dask_structures as dst
from dask_structures.report import displays
from tests.report import pages


def display(thing):
    """As a notebook asks for it."""
    return pages.parse(DisplayFormatter().format(thing)[0]["text/html"]).find("div")


def test_a_corpus_is_shown_from_its_listing(tmp_path):
    for name in "<u>.png", "b.JPG", "c.jpg":
        (tmp_path / name).write_bytes(bytes(500))
    corpus = dst.open_images(tmp_path)
    shutil.rmtree(tmp_path)
    assert pages.facts(display(corpus)) == {
        "Images": str(tmp_path),
        "Size": "1.5 kB",
        "Types": "2 .jpg, 1 .png",
        "Names": "<u>.png, b.JPG, c.jpg",
    }
    assert "9 images Images an array" in pages.text(display(dst.open_images(np.zeros((9, 8, 8)))))


def test_a_model(town_model):
    told = pages.facts(display(town_model))
    assert told["Model id"] == town_model.model_id_
    assert told["Trained on"] == "4,608 sites of 12 images"
    assert told["Stages"].endswith("1 quad-tree")
    assert "not fitted" in pages.text(display(dst.StructureClassifier(note="<u>")))
    assert pages.facts(display(dst.load_model("local")))["Sites"] == "pixels"


def test_a_store_is_shown_without_its_labels_or_if_large_its_table(stripes, tmp_path, monkeypatch):
    copy = shutil.copytree(stripes[1] / "labels.zarr", tmp_path / "labels.zarr")
    shutil.rmtree(copy / "parts")
    shown = display(dst.open_labels(copy))
    assert "16 images, 3 failed" in pages.text(shown)
    assert pages.facts(shown)["Classes"] == "wild 53.1% built 46.9%"
    told = pages.facts(display(dst.open_labels(copy, threshold=0.3)))
    assert (told["Classes"], told["Threshold"][:5]) == ("wild built", "built")

    monkeypatch.setattr(displays, "_MOST_COUNTED", 10)
    shutil.rmtree(copy / "tables")
    assert "16 images, 3 failed" in dst.open_labels(copy)._repr_html_()


def test_an_unfinished_store(stripes, tmp_path):
    copy = shutil.copytree(stripes[1] / "labels.zarr", tmp_path / "labels.zarr")
    snapshot = dst.open_labels(copy).snapshot
    snapshot.store.publish(snapshot.attributes | {"complete": False})
    with pytest.warns(UserWarning, match="unfinished"):
        assert "is unfinished" in pages.text(display(dst.open_labels(copy)))


def test_an_evaluation(stripes):
    shown = display(dst.evaluate(stripes[0], stripes[1] / "masks"))
    assert "16 images scored, 3 failed 0.938 accuracy" in pages.text(shown)
    assert pages.rows(shown)[1][:4] == ["built", "1,008", f"{920 / 1008:.3f}", f"{920 / 960:.3f}"]
