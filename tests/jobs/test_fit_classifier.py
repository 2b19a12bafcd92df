"""The default preset through the real training path."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
from PIL import Image

import dask_structures as dst
from dask_structures.jobs.cluster import local_cluster
from dask_structures.jobs.runner import using_threads
from dask_structures.model.blocks.networks import BaggedNetworks
from dask_structures.model.blocks.paper import PaperFeatures
from dask_structures.model.presets import PRESETS
from tests.helpers import read
from tests.shared_data import DATA, needs_data


def use_learner(monkeypatch, learner):
    monkeypatch.setitem(PRESETS, "manmade", replace(PRESETS["manmade"], evidence=learner))


@pytest.fixture
def quick(monkeypatch):
    use_learner(monkeypatch, replace(PRESETS["manmade"].evidence, networks=2, steps=200))


def patchwork(count, classes=(0, 1, 2), seed=0):
    """Squares of stripes, of bars and of noise, with masks of one pixel per block."""
    rng = np.random.default_rng(seed)
    masks = np.array(
        [rng.permutation(np.resize(classes, 9)).reshape(3, 3) for _ in range(count)], "u1"
    )
    masks = masks.repeat(3, axis=1).repeat(3, axis=2)
    y, x = np.indices((144, 144))
    patterns = [60 * (x % 6 < 3), 60 * (y % 6 < 3), 0]
    images = np.choose(masks.repeat(16, axis=1).repeat(16, axis=2), patterns)
    return (images + rng.integers(60, 120, images.shape)).astype(np.uint8)[..., None], masks[
        ..., None
    ]


def accuracy(classifier, images, masks):
    return np.mean([classifier.predict(image).label for image in images] == masks.squeeze())


def test_the_model_does_not_depend_on_the_workers(towns, quick):
    def fit():
        return dst.StructureClassifier().fit(towns / "images", towns / "masks").model_id_

    with using_threads(1):
        alone = fit()
    with using_threads(3):
        assert fit() == alone
    with local_cluster(2, None):
        assert fit() == alone


@pytest.mark.parametrize("count", [1, 2, 3])
def test_a_few_images_are_enough(quick, count, caplog):
    classifier = dst.StructureClassifier().fit(*patchwork(count))
    assert accuracy(classifier, *patchwork(3, seed=1)) > 0.9
    assert ("Too few images" in caplog.text) == (count < 3)


def test_a_class_may_lie_in_one_image(quick):
    images, masks = map(np.concatenate, zip(patchwork(5, (0, 1)), patchwork(1), strict=True))
    classifier = dst.StructureClassifier().fit(images, masks)
    assert accuracy(classifier, *patchwork(3, seed=1)) > 0.85


def test_the_preset_takes_another_extractor(quick):
    classifier = dst.StructureClassifier(features=PaperFeatures()).fit(*patchwork(2))
    assert classifier.model_.evidence.hidden.shape[1] == 1 + 14
    assert accuracy(classifier, *patchwork(3, seed=1)) > 0.6


@dataclass(frozen=True)
class Memoriser(BaggedNetworks):
    networks: int = 1
    hidden: int = 64
    penalty: float = 1e-4


def test_calibration_sees_through_a_classifier_that_memorises(monkeypatch):
    use_learner(monkeypatch, Memoriser())
    rng = np.random.default_rng(0)
    images = rng.integers(256, size=(10, 160, 160), dtype=np.uint8)
    masks = rng.integers(2, size=(9, 10, 10), dtype=np.uint8)
    classifier = dst.StructureClassifier().fit(images[:9], masks)
    assert accuracy(classifier, images[:9], masks) > 0.75
    assert classifier.predict(images[9]).probability.max("category").mean() < 0.6


def test_overhead_models_have_no_up(quick):
    images, masks = patchwork(2, classes=(0, 2))
    masks, turned = masks // 2, images.swapaxes(1, 2).copy()
    upright, overhead = (
        dst.StructureClassifier(overhead=o).fit(images, masks) for o in (False, True)
    )
    assert accuracy(overhead, turned, masks.swapaxes(1, 2)) > 0.95
    assert accuracy(upright, turned, masks.swapaxes(1, 2)) < 0.9


@needs_data
def test_the_shipped_model_in_colour_and_in_grey(tmp_path):
    photos, masks = DATA / "corel/test/images", DATA / "corel/test/masks"
    (tmp_path / "grey").mkdir()
    for file in photos.iterdir():
        Image.fromarray(read(file)).convert("L").save(tmp_path / f"grey/{file.stem}.png")
    colour = dst.evaluate(dst.label(photos, tmp_path / "colour.zarr"), masks)
    grey = dst.evaluate(dst.label(tmp_path / "grey", tmp_path / "grey.zarr"), masks)
    assert colour.of_class()["average_precision"] >= 0.88
    assert colour.of_class()["forgiving_false_positives_at_detection"] < 1.46
    assert colour.calibration_error <= 0.03
    assert grey.of_class()["average_precision"] >= 0.86
