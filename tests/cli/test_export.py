import json

import numpy as np
import pytest
from click.testing import CliRunner
from distributed import Client

import dask_structures as dst
from dask_structures.cli import main
from dask_structures.cli.export import FORMATS as OFFERED
from dask_structures.jobs.export import FORMATS
from tests.jobs.graded import grey, labelled, random_ids, save

IDS = random_ids(0, (64, 90))


@pytest.fixture
def store(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save(tmp_path / "images", "a.png", grey(IDS))
    return labelled(save(tmp_path / "images", "b.png", grey(1 - IDS)))


def run(line):
    return CliRunner().invoke(main, line.split(), catch_exceptions=False)


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.glob("[!.]*")}


def test_the_command_offers_every_format():
    assert sorted(OFFERED) == sorted(FORMATS)


@pytest.mark.parametrize("format", ["png", "overlay", "coco", "labelme", "csv"])
def test_the_command_and_the_function_on_a_client_write_the_same(store, tmp_path, format):
    result = run(f"export labels.zarr command --format {format} --threshold 0.99 --top 1")
    assert result.exit_code == 0 and "Exported 1 image:" in result.output
    with Client(processes=False, dashboard_address=None):
        dst.export(dst.open_labels("labels.zarr", threshold=0.99), "function", format, top=1)
    assert contents(tmp_path / "function") == contents(tmp_path / "command") != {}


def test_images_that_cannot_be_exported_have_their_own_exit_code(store):
    result = run("export labels.zarr out --format geojson")
    assert result.exit_code == 3 and "a.png: it is not georeferenced" in result.output


def test_review_confirm_and_score(store, tmp_path):
    assert "Queued 2 images by uncertainty" in run("review labels.zarr queue").output
    assert run("evaluate labels.zarr --masks queue").exit_code == 1
    file = tmp_path / "queue/a.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | {"flags": {"confirmed": True}}))
    result = run("evaluate labels.zarr --masks queue")
    assert result.exit_code == 0 and "nobody has ticked 'confirmed': 1" in result.output


def test_review_takes_the_meaning_of_masks(store, tmp_path):
    for name in ("a.png", "b.png"):
        save(tmp_path / "masks", name, IDS * np.uint8(255))
    result = run("review labels.zarr queue --masks masks")
    assert result.exit_code == 1 and "only 0 and 255" in result.output
    result = run("review labels.zarr queue --masks masks --classes wild=0,built=255")
    assert "Queued 1 image by errors" in result.output and "b.png" in result.output
    queue = dst.review("labels.zarr", "queue", masks="masks", classes={"wild": 255, "built": 0})
    assert queue.names == ["a.png"]
