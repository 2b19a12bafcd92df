import numpy as np
import pytest
from PIL import Image

import dask_structures as dst
from dask_structures.model.pixels.balanced import Balanced
from dask_structures.model.pixels.naive import NaiveLearner
from dask_structures.model.pixels.presets import CLASSES
from dask_structures.model.scenes.collage import render_collage
from tests.model.pixels import patterns
from tests.shared_data import DATA, needs_data

ANGLES = range(0, 360, 25)
CONTRASTS = [40, 80, 160, 255]


@pytest.fixture(scope="module")
def shipped():
    return dst.load_model("local")


@pytest.fixture(scope="module")
def collages(tmp_path_factory):
    root = tmp_path_factory.mktemp("collages")
    for seed in range(24):
        split = root / ("train" if seed < 16 else "test")
        for kind, pixels in zip(["images", "masks"], render_collage(seed, 160), strict=True):
            (split / kind).mkdir(parents=True, exist_ok=True)
            Image.fromarray(pixels).save(split / kind / f"{seed}.png")
    return root


def fit(preset, data):
    corpus = dst.open_images(data / "train/images", masks=data / "train/masks")
    return dst.StructureClassifier(preset).fit(corpus)


def score(model, data, store):
    """Mean recall, and the share of all pixels called junctions."""
    labels = dst.label(data / "test/images", store, model=model)
    recall = dst.evaluate(labels, masks=data / "test/masks").mean_recall
    return recall, labels.table["share_junction"].mean()


@pytest.mark.parametrize("contrast", CONTRASTS)
@pytest.mark.parametrize("shape", patterns.SHAPES)
def test_the_shipped_model_knows_ideal_shapes(shipped, shape, contrast):
    for angle in ANGLES:
        for subpixels in 1, 4:
            label = shipped.predict(patterns.quadrants(shape, angle, contrast, subpixels)).label
            assert label.values[patterns.CENTRE] == patterns.SHAPES[shape][0], (angle, subpixels)


@pytest.mark.parametrize("contrast", CONTRASTS)
def test_the_shipped_model_calls_noise_texture(shipped, contrast):
    label = shipped.predict(patterns.white_noise(0, contrast)).label.values
    assert np.mean(label == patterns.TEXTURE) > 0.95


@pytest.mark.parametrize("contrast", CONTRASTS)
def test_a_straight_edge_is_a_thin_line_between_flat_sides(shipped, contrast):
    for angle in ANGLES:
        label = shipped.predict(patterns.quadrants("edge", angle, contrast)).label.values
        counts = np.bincount(label[8:-8, 8:-8].ravel(), minlength=4)
        assert counts[patterns.JUNCTION] == 0
        assert counts[patterns.HOMOGENEOUS] > 0.8 * counts.sum()


def test_the_naive_classifier_takes_the_highest_confidence(collages):
    naive, (image, _) = fit("local-naive", collages), render_collage(99)
    confidences = dst.intrinsic_dimensionality(image).values
    result = naive.predict(image, probabilities=True)
    np.testing.assert_allclose(result.probability[..., :3], confidences, atol=1e-2)
    assert np.mean(result.label.values == confidences.argmax(axis=-1)) > 0.9999
    for shape in "flat", "edge", "X":
        label = naive.predict(patterns.quadrants(shape, 20, 200)).label.values
        assert label[patterns.CENTRE] == patterns.SHAPES[shape][0]


def test_the_naive_classifier_refuses_other_classes():
    with pytest.raises(dst.StructuresError, match="have 2 classes"):
        NaiveLearner().fit(np.zeros((3, 2), np.float32), np.arange(2), 2, 0)


def test_balancing_repeats_every_site_of_a_rare_class():
    class Echo:
        sample_size = 60

        def fit(self, features, labels, n_classes, seed):
            return features[0], labels

    labels = np.repeat([0, 1], [100, 3])
    sites, seen = Balanced(Echo()).fit(np.arange(103)[None], labels, 2, 0)
    np.testing.assert_array_equal(labels[sites], seen)
    assert len(set(sites[seen == 0])) == 30
    assert np.bincount(sites)[100:].tolist() == [10, 10, 10]


def test_more_context_labels_rendered_scenes_better(collages, tmp_path):
    recalls = []
    for preset in "local-central", "local-combined", "local":
        fit(preset, collages).save(tmp_path / preset)
        model = dst.load_model(tmp_path / preset)
        assert model.classes_ == CLASSES
        recalls.append(score(model, collages, tmp_path / f"{preset}.zarr")[0])
    assert 0.6 < recalls[0] < recalls[1] < recalls[2]


@needs_data
def test_local_beats_the_paper_on_photos(shipped, tmp_path):
    data = DATA / "bsds-local"
    for model, least in (fit("local", data), 0.91), (shipped, 0.85):
        recall, junctions = score(model, data, tmp_path / f"{least}.zarr")
        assert recall >= least
        assert junctions <= 0.04


@needs_data
def test_both_rings_beat_the_centre_on_photos(tmp_path):
    data = DATA / "bsds-local"
    central, mean, variance = (
        score(fit(f"local-{name}", data), data, tmp_path / f"{name}.zarr")[0]
        for name in ("central", "mean", "variance")
    )
    assert min(mean, variance) > central + 0.02
