import json

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from dask_structures.errors import StructuresError
from dask_structures.io.masks import open_masks
from dask_structures.jobs.export import export
from dask_structures.jobs.review import review
from dask_structures.model.encoding import EncodingOptions, settle_encoding
from dask_structures.model.grid import Grid
from tests.io.masks.helpers import only_mask
from tests.jobs.graded import grey, labelled, random_ids, save

SIZE = (64, 90)
IDS = random_ids(0, SIZE)


@pytest.fixture
def store(tmp_path):
    for name, doubt in {"sure": 0, "unsure": 45, "fair": 30}.items():
        save(
            tmp_path / "images", f"{name}.png", np.where(IDS, 120 - doubt, 20 + doubt).astype("u1")
        )
    return labelled(tmp_path / "images")


def edit(file, **changes):
    file.write_text(json.dumps(json.loads(file.read_text()) | changes))


def test_the_least_certain_come_first_each_with_its_picture(store, tmp_path):
    queue = review(store, tmp_path / "queue", 2)
    assert queue.names == ["unsure.png", "fair.png"]
    assert queue.scores == pytest.approx(1 / (1 + np.exp([0.4, 1.6])), abs=1e-4)
    listed = pd.read_csv(tmp_path / "queue/queue.csv")
    assert listed["file"].tolist() == ["unsure.json", "fair.json"]
    document = json.loads((tmp_path / "queue/unsure.json").read_text())
    with Image.open(tmp_path / "queue" / document["imagePath"]) as picture:
        assert picture.size == (document["imageWidth"], document["imageHeight"]) == SIZE[::-1]


def test_predictions_are_labels_only_once_confirmed(store, tmp_path):
    review(store, tmp_path / "queue", 2)
    edit(tmp_path / "queue/fair.json", flags={"confirmed": True})
    fair, sure, unsure = open_masks(tmp_path / "queue").pair(["fair.png", "sure.png", "unsure.png"])
    survey = fair.survey() + unsure.survey()
    assert sure is None and "ticked 'confirmed': 1" in survey.notes()[0]
    grid = Grid(SIZE, SIZE, 1)
    for encoding in (store.encoding, settle_encoding(survey, EncodingOptions())):
        encoding.check(survey)
        assert encoding.classes == ("wild", "built")
        np.testing.assert_array_equal(fair.sites(encoding, None, grid), IDS)
        assert (unsure.sites(encoding, None, grid) == 255).all()
    edit(tmp_path / "queue/unsure.json", flags={})
    assert (unsure.sites(store.encoding, None, grid) == 255).all()


def test_a_persons_work_is_kept(store, tmp_path):
    file = tmp_path / "queue/unsure.json"
    review(store, file.parent, 1)
    edit(file, shapes=[])
    with pytest.raises(StructuresError, match=r"unsure\.json"):
        review(store, file.parent, 1)
    edit(file, flags={"confirmed": True})
    assert review(store, file.parent, 1, overwrite=True).names == ["fair.png"]
    export(store, file.parent, "labelme", overwrite=True)
    assert json.loads(file.read_text())["shapes"] == []


@pytest.mark.parametrize("seed", range(8))
def test_regions_within_regions_survive_labelme(tmp_path, seed):
    classes = ("a", "b", "c")[: 2 + seed % 2]
    ids = random_ids(seed, (50, 70), len(classes), site=2)
    rgba = np.dstack([grey(ids)] * 3 + [np.full_like(ids, 255)])
    ids[20:24, 30:36], rgba[20:24, 30:36, 3] = 255, 0
    store = labelled(save(tmp_path / "images", "a.png", rgba), classes, site=1)
    export(store, tmp_path / "out", "labelme")
    edit(tmp_path / "out/a.json", flags={"confirmed": True})
    mask = only_mask(tmp_path / "out", "a.png")
    np.testing.assert_array_equal(
        mask.sites(store.encoding, None, Grid(ids.shape, ids.shape, 1)), ids
    )


def test_masks_that_the_model_confidently_disputes_come_first(store, tmp_path):
    wrong = IDS.copy()
    wrong[:16] = 1 - wrong[:16]
    for name, mask in {"sure": wrong, "fair": IDS, "unsure": wrong}.items():
        masks = save(tmp_path / "masks", f"{name}.png", mask)
    queue = review(store, tmp_path / "errors", masks=masks)
    assert (queue.by, queue.names) == ("errors", ["sure.png", "unsure.png"])
    assert queue.scores == pytest.approx(np.tanh([2, 0.2]) / 4, abs=1e-4)
    (masks / "fair.png").unlink()
    assert review(store, tmp_path / "new", masks=masks, by="uncertainty").names == ["fair.png"]


def test_uncertainty_needs_probabilities(tmp_path):
    store = labelled(save(tmp_path / "images", "a.png", grey(IDS)), probabilities=False)
    with pytest.raises(StructuresError, match="--probabilities"):
        review(store, tmp_path / "queue")
