import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

import dask_structures as dst
from tests.helpers import assert_same_labels, read

PAPER = "--preset", "manmade-paper", "--classes", "natural,man-made"


@pytest.mark.parametrize("how", ["--threads", "--processes"])
def test_train_label_evaluate(cli, towns, tmp_path, town_labels, how):
    model, store, masks = tmp_path / "model", tmp_path / "labels.zarr", ("--masks", towns / "masks")
    said = cli("train", towns / "images", model, *masks, *PAPER, how).output
    assert "natural = 0; man-made = 1" in said and "on 12 images" in said
    assert [path.name for path in tmp_path.iterdir()] == ["model"]
    assert (
        "Labelled 12 images" in cli("label", towns / "images", store, "--model", model, how).output
    )
    assert_same_labels(dst.open_labels(store), town_labels)
    figures = json.loads(cli("evaluate", store, *masks, "--json", how).stdout)
    assert figures == dst.evaluate(town_labels, towns / "masks").to_dict()
    assert (
        np.sum(figures["confusion"])
        == sum(row["sites"] for row in figures["per_image"])
        == 12 * 384
    )
    assert f"accuracy {figures['accuracy']:.3f}" in cli("evaluate", store, *masks).stdout


def test_the_scheduler_comes_from_the_environment(cli, cluster, towns, tmp_path, monkeypatch):
    monkeypatch.setenv("DASK_SCHEDULER_ADDRESS", cluster.scheduler.address)
    cli("label", towns / "images", tmp_path / "labels.zarr")
    scheduler = cluster.cluster.scheduler
    assert (
        "label" in scheduler.task_prefixes
        or ("label",) in scheduler.extensions["spans"].spans_search_by_name
    )


def wrong_size(towns):
    Image.fromarray(np.zeros((30, 30), np.uint8)).save(towns / "masks/town-004.png")


def one_class(towns):
    for mask in (towns / "masks").iterdir():
        Image.fromarray(read(mask) * 0).save(mask)


def one_pixel(towns):
    one_class(towns)
    Image.fromarray(np.eye(256, 384, dtype=np.uint8)).save(towns / "masks/town-004.png")


def no_images(towns):
    for image in (towns / "images").iterdir():
        image.rename(image.with_suffix(".doc"))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda towns: shutil.rmtree(towns / "images"), "images does not exist"),
        (lambda towns: shutil.rmtree(towns / "masks"), "masks does not exist"),
        (no_images, "no images in"),
        (wrong_size, "town-004.png: the mask has the wrong size, 30x30"),
        (one_class, "class 'man-made' has no examples"),
        (one_pixel, "class 'man-made' has no examples: it is the majority of no site"),
    ],
)
def test_bad_input_gets_one_line(cli, own_towns, tmp_path, spoil, message):
    spoil(own_towns)
    result = cli(
        "train",
        own_towns / "images",
        tmp_path / "model",
        "--masks",
        own_towns / "masks",
        *PAPER,
        code=1,
    )
    (line,) = result.stderr.splitlines()
    assert line.startswith("Error: ") and message in line
    assert [path.name for path in tmp_path.iterdir()] == ["towns"]


def test_unreadable_images_are_listed_and_the_rest_labelled(cli, own_towns, tmp_path):
    (own_towns / "images/\x1b[2Jempty\n.jpg").touch()
    result = cli("label", own_towns / "images", tmp_path / "labels.zarr", code=3)
    assert "Labelled 12 images" in result.stdout
    assert "1 image failed:\n  \\x1b[2Jempty\\n.jpg: the file is empty" in result.stderr


def test_a_large_photo_gets_its_small_copys_regions(cli, towns, tmp_path):
    with Image.open(towns / "images/town-000.jpg") as small:
        small.resize((4224, 2816), Image.Resampling.LANCZOS).save(tmp_path / "large.jpg")
    assert "1 image shrunk" in cli("label", tmp_path / "large.jpg", tmp_path / "labels.zarr").output
    large = dst.open_labels(tmp_path / "labels.zarr")["large.jpg"]
    expected = dst.load_model("manmade").predict(read(towns / "images/town-000.jpg"))
    assert (large.label.values == expected.label.values).mean() > 0.95
    np.testing.assert_allclose(large.x + 0.5, (expected.x + 0.5) * 11)


def test_another_model_is_replaced_only_when_asked(cli, towns, tmp_path):
    command = "train", towns / "images", tmp_path / "model", "--masks", towns / "masks", *PAPER
    cli(*command)
    cli(*command)
    first = dst.load_model(tmp_path / "model").model_id_
    assert "--overwrite" in cli(*command, "--seed", 1, code=1).output
    assert dst.load_model(tmp_path / "model").model_id_ == first
    cli(*command, "--seed", 1, "--overwrite")
    assert dst.load_model(tmp_path / "model").model_id_ != first
    assert (
        "not a model"
        in cli("train", command[1], towns / "masks", *command[3:], "--overwrite", code=1).output
    )


def test_a_dry_run_predicts_the_store_and_writes_nothing(cli, towns, tmp_path):
    said = cli("label", towns / "images", tmp_path / "labels.zarr", "--dry-run").output
    assert "To do: 12 images" in said and "40.50 kiB" in said and "memory per worker" in said
    cli("ingest", towns / "images", tmp_path / "corpus.zarr", "--dry-run")
    cli("train", towns / "images", tmp_path / "model", "--masks", towns / "masks", "--dry-run")
    assert list(tmp_path.iterdir()) == []


def test_the_demo(cli, tmp_path):
    assert "12 images scored" in cli("demo", tmp_path / "demo").output
    overlays = [path for path in (tmp_path / "demo/overlays").rglob("[!.]*") if path.is_file()]
    assert len(overlays) == 12 + 2 + 2 and all(read(path).ndim == 3 for path in overlays)
    assert "not a demo's folder" in cli("demo", tmp_path, code=1).output


def modules_after(code, *arguments):
    script = f"import sys; from dask_structures.cli import main; {code}; print(*sys.modules)"
    return set(
        subprocess.check_output([sys.executable, "-c", script, *arguments], text=True).split()
    )


def test_start_up_imports_only_what_it_needs(towns, tmp_path):
    assert not modules_after("pass") & {"numpy", "dask"}
    loaded = modules_after(
        "main(standalone_mode=False)", "label", towns / "images", tmp_path / "out"
    )
    assert "numba" in loaded
    assert not loaded & {"sklearn", "xarray", "pandas", "distributed", "matplotlib", "torch"}
