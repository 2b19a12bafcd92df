import numpy as np
import pytest
import xarray as xr
from PIL import Image

import dask_structures as dst
import dask_structures.accessor
from dask_structures.io.location import Location
from dask_structures.jobs.prune import prune_store
from tests.helpers import assert_same_labels, read


@pytest.fixture
def mixed(own_towns):
    images = own_towns / "images"
    photo = read(images / "town-000.jpg")
    alpha = np.where(np.arange(384) < 100, 0, 255).astype(np.uint8) * np.ones((256, 1), np.uint8)
    Image.fromarray(photo[:100, :77]).save(images / "small.png")
    Image.fromarray(photo[..., 1].astype(np.uint16) * 257).save(images / "deep.png")
    Image.fromarray(np.dstack([photo, alpha])).save(images / "town-005 cut out.png")
    (images / "empty.jpg").touch()
    return own_towns


def test_a_corpus_stands_for_its_files(mixed, tmp_path, town_model):
    corpus = dst.ingest(mixed / "images", tmp_path / "corpus.zarr", mixed / "masks")
    direct = dst.label(mixed / "images", tmp_path / "direct.zarr", town_model)
    labels = dst.label(corpus, tmp_path / "labels.zarr", town_model)
    assert_same_labels(labels, direct)
    assert labels.failures == direct.failures == {"empty.jpg": "the file is empty"}
    assert (labels["town-005 cut out.png"].label[:, :6] == dst.UNLABELLED).all()

    named = dst.open_images(tmp_path / "corpus.zarr", classes="natural,man-made")
    assert dst.StructureClassifier("manmade-paper").fit(named).model_id_ == town_model.model_id_
    scores = dst.evaluate(labels, tmp_path / "corpus.zarr").to_dict()
    assert scores == dst.evaluate(direct, mixed / "masks").to_dict()
    assert scores["images"] == {"scored": 12, "failed": 1, "without_mask": 3, "vanished": 0}


def test_the_accessor_labels_a_whole_corpus_of_mixed_sizes(mixed, tmp_path, town_model):
    corpus = dst.ingest(mixed / "images", tmp_path / "corpus.zarr")
    direct = dst.label(corpus, tmp_path / "labels.zarr", town_model)
    with pytest.raises(dst.StructuresError, match="to_datatree"):
        corpus.to_xarray()
    stacks = [
        node.to_dataset()
        for node in corpus.to_datatree().structures.label(town_model).compute().leaves
    ]
    found = {
        name: stack.sel(image=name, drop=True) for stack in stacks for name in stack.image.values
    }
    assert_same_labels(dict(sorted(found.items())), direct)


def test_plain_xarray_opens_a_part(towns, tmp_path):
    dst.ingest(towns / "images/town-000.jpg", tmp_path / "corpus.zarr", towns / "masks")
    (part,) = (tmp_path / "corpus.zarr/parts").glob("*/")
    stored = xr.open_zarr(part, consolidated=False)
    assert stored.pixels.dims == ("image", "y", "x", "channel")
    np.testing.assert_array_equal(stored.pixels[0], read(towns / "images/town-000.jpg"))
    np.testing.assert_array_equal(stored.mask[0], read(towns / "masks/town-000.png"))


def test_a_corpus_follows_its_images_and_masks(own_towns, tmp_path, cli):
    command = (
        "ingest",
        own_towns / "images",
        tmp_path / "corpus.zarr",
        "--masks",
        own_towns / "masks",
    )
    cli(*command)
    Image.fromarray(np.zeros((16, 24), np.uint8)).save(own_towns / "masks/town-002.png")
    (own_towns / "images/town-001.jpg").unlink()
    said = cli(*command).output
    assert (
        "Ingested 1 image " in said and "10 images done before" in said and "1 image gone" in said
    )
    prune_store(Location.of(tmp_path / "corpus.zarr"))
    stack = dst.open_images(tmp_path / "corpus.zarr").to_xarray()
    files = sorted((own_towns / "images").iterdir())
    assert stack.image.values.tolist() == [file.name for file in files]
    np.testing.assert_array_equal(stack, [read(file) for file in files])
