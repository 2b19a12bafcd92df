from dataclasses import dataclass

import numpy as np
import pytest
import sklearn.base
from PIL import Image

import dask_structures as dst
from dask_structures.jobs import dispatch, fit_mixtures, training_set
from dask_structures.jobs.cluster import local_cluster
from dask_structures.jobs.features import FeatureMaker
from dask_structures.jobs.runner import using_threads
from dask_structures.model.grid import Grid
from tests.helpers import assert_same_labels, read
from tests.shared_data import DATA, needs_data


@pytest.fixture
def small_groups(monkeypatch):
    monkeypatch.setattr(training_set, "_GROUP_SITES", (1000, 1000))


def fit(towns, preset="manmade-paper", **options):
    return dst.StructureClassifier(preset).fit(towns / "images", towns / "masks", **options)


def test_models_and_labels_do_not_depend_on_the_workers(towns, tmp_path, small_groups, monkeypatch):
    results = []
    for workers, per_task in (
        (using_threads(1), 12),
        (using_threads(2), 5),
        (local_cluster(3, None), 1),
    ):
        monkeypatch.setattr(dispatch, "MOST_IMAGES", per_task)
        with workers:
            for preset in "manmade-paper", "manmade":
                folder = tmp_path / f"{preset}-{per_task}"
                fit(towns, preset).save(folder / "model")
                labels = dst.label(towns / "images", folder / "labels.zarr", folder / "model")
                results.append(((folder / "model/model.json").read_text(), labels))
    for (model, labels), (first_model, first_labels) in zip(
        results[2:], results[:2] * 2, strict=True
    ):
        assert model == first_model
        assert_same_labels(labels, first_labels)


def test_distributed_em_never_lowers_a_likelihood(towns, small_groups):
    history = fit(towns).model_.provenance["history"]
    for steps in np.array(history["tree"]), np.array(history["mixtures"]):
        assert len(steps) > 2 and (steps[-1] > steps[0]).all()
        assert np.diff(steps, axis=0).min() > -1e-6


def test_an_interrupted_fit_resumes_to_the_same_model(towns, tmp_path, monkeypatch):
    monkeypatch.setattr(training_set, "_WORTH_SAVING_SECONDS", 0)
    calls, summarise = [], fit_mixtures._summarise

    def counted(*args):
        calls.append(1)
        if len(calls) == limit:
            raise KeyboardInterrupt
        return summarise(*args)

    monkeypatch.setattr(fit_mixtures, "_summarise", counted)
    limit = None
    whole, steps = fit(towns), len(calls)
    limit = steps + 4
    with pytest.raises(KeyboardInterrupt):
        fit(towns, cache=tmp_path / "cache")
    resumed = fit(towns, cache=tmp_path / "cache")
    assert len(calls) == 2 * steps + 1 and resumed.summary_.made == 0
    assert resumed.model_id_ == whole.model_id_


def test_a_changed_mask_or_class_map_is_a_change(own_towns, tmp_path):
    cache = tmp_path / "cache"
    fit(own_towns, cache=cache)
    mask = own_towns / "masks/town-003.png"
    Image.fromarray(1 - read(mask)).save(mask)
    (own_towns / "masks/town-004.png").unlink()
    corrected = fit(own_towns, cache=cache)
    assert (corrected.summary_.made, corrected.summary_.without_mask) == (1, 1)
    assert corrected.model_id_ == fit(own_towns).model_id_
    swapped = dst.open_images(own_towns / "images", own_towns / "masks", classes="built=1,rest=0")
    assert dst.StructureClassifier("manmade-paper").fit(swapped, cache=cache).summary_.made == 11


@dst.register_stage("test-brightness")
@dataclass(frozen=True)
class Brightness:
    site: int = 16
    reach: int = 0

    def __call__(self, image):
        starts = [np.arange(0, length, self.site) for length in image.shape[:2]]
        peaks = np.maximum.reduceat(
            np.maximum.reduceat(np.atleast_3d(image), starts[0]), starts[1], 1
        )
        return peaks.transpose(2, 0, 1).astype(np.float32)


def test_a_users_extractor_trains_three_classes_from_arrays_and_is_saved(tmp_path):
    rng = np.random.default_rng(0)
    masks = rng.integers(3, size=(6, 4, 5)).astype(np.uint8).repeat(16, 1).repeat(16, 2)
    images = (80 * masks + rng.integers(40, size=masks.shape)).astype(np.uint8)
    model = dst.StructureClassifier("manmade-paper", features=Brightness()).fit(images, masks)
    model.save(tmp_path / "model")
    loaded = dst.load_model(tmp_path / "model")
    assert loaded.get_params() == model.get_params() == sklearn.base.clone(loaded).get_params()
    assert dst.evaluate(dst.label(images, tmp_path / "labels", loaded), masks).accuracy == 1


@pytest.mark.parametrize("code", range(8))
def test_every_view_keeps_features_with_their_sites(code):
    rng = np.random.default_rng(code)
    pixels = rng.integers(256, size=(40, 70, 3), dtype=np.uint8) // rng.integers(
        1, 99, (40, 70, 1), np.uint8
    )
    chosen = rng.random(Grid((0, 0), (40, 70), 16).shape) < 0.7
    found = FeatureMaker(Brightness(), None, None, ())._features(
        pixels[:32, :64], chosen[:2, :4], code
    )
    np.testing.assert_array_equal(found, Brightness()(pixels)[:, :2, :4][:, chosen[:2, :4]])
    assert FeatureMaker(Brightness(), None, None, ())._features(pixels, chosen, code).shape == (
        3,
        chosen.sum(),
    )


@needs_data
def test_the_papers_model_on_the_papers_photos(tmp_path):
    corel, figures = DATA / "corel", {}
    model = fit(corel / "train")
    for prior in True, False:
        labels = dst.label(corel / "test/images", tmp_path / f"{prior}.zarr", model, prior=prior)
        found = dst.evaluate(labels, corel / "test/masks").of_class()
        figures[prior] = found["forgiving_false_positives_at_detection"], found["average_precision"]
    assert figures[True][0] <= 4.5 and figures[True][1] >= 0.78
    assert figures[True][0] < figures[False][0] and figures[True][1] > figures[False][1]


def test_what_a_late_task_left_of_a_deleted_cache_is_no_obstacle(towns, tmp_path):
    (tmp_path / "cache/parts/0123").mkdir(parents=True)
    assert fit(towns, cache=tmp_path / "cache").summary_.made == 12
