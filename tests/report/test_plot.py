import matplotlib.pyplot as plt
import numpy as np
import pytest
import xarray as xr
from matplotlib.colors import to_hex
from PIL import Image

import dask_structures as dst
from dask_structures.api.labels import LabelStore
from dask_structures.io.exports.overlay import class_colours
from dask_structures.jobs import label as labelling
from dask_structures.model.intake import Intake
from tests.jobs.graded import grey, labelled, random_ids, save, save_raster
from tests.report.pages import is_orange


def on_screen(ax, y, x):
    """The colours that the figure shows at these places in the image."""
    ax.figure.canvas.draw()
    screen = np.asarray(ax.figure.canvas.buffer_rgba())[::-1, :, :3]
    across, up = ax.transData.transform(np.c_[np.ravel(x), np.ravel(y)]).astype(int).T
    return screen[up, across].reshape(*np.shape(y), 3)


def legend(ax):
    ax.figure.canvas.draw()
    return [entry.get_text() for entry in ax.get_legend().get_texts()]


def shows(ax, labels):
    y, x = np.meshgrid(labels.y, labels.x, indexing="ij")
    return (is_orange(on_screen(ax, y, x)) == labels.label.values).all()


@pytest.fixture(scope="module")
def scores(stripes):
    return dst.evaluate(stripes[0], stripes[1] / "masks")


@pytest.mark.parametrize(
    ("size", "side"), [((100, 150), None), ((20, 9), None), ((400, 620), 155)], ids=str
)
def test_maps_put_each_site_in_its_place(tmp_path, size, side):
    pixels = grey(random_ids(2, size, site=64 if side else 16))
    labels = LabelStore(labelled(save(tmp_path / "in", "a.png", pixels), intake=Intake(side)))
    labels = labels["a.png"]
    assert labels.label.any()
    for image in pixels, Image.fromarray(pixels), tmp_path / "in/a.png":
        ax = dst.plot.overlay(image, labels)
        assert shows(ax, labels)
    assert legend(ax) == ["built"]
    for ax in dst.plot.class_map(labels), dst.plot.posterior(pixels, labels):
        assert np.allclose(ax.axis(), np.subtract((0, size[1], size[0], 0), 0.5))
    y, x = np.meshgrid(labels.y, labels.x, indexing="ij")
    assert (on_screen(dst.plot.class_map(labels), y, x) == class_colours(2)[labels.label]).all()
    seen = on_screen(dst.plot.posterior(pixels, labels), y, x).astype(int)
    assert ((seen[..., 0] - seen[..., 1] > 80) == labels.label.values).all()


@pytest.mark.parametrize("site", [1, 16])
def test_a_tiled_raster_whole_and_in_part(tmp_path, monkeypatch, site):
    monkeypatch.setattr(labelling, "TILE", 1024)
    ids = random_ids(0, (1100, 2000), site=64)
    save_raster(tmp_path / "in", "a.tif", grey(ids), "EPSG:32633", (2, 0, 9, 0, -2, 9))
    labels = LabelStore(labelled(tmp_path / "in", site=site, probabilities=True))["a.tif"]
    assert labels.label.chunks
    part = labels.sel(y=slice(640, 1100), x=slice(832, 1279))
    for shown, top, left in (labels, 0, 0), (part, 640, 832):
        y, x = np.mgrid[top + 32 : shown.y[-1].item() : 64, left + 32 : shown.x[-1].item() : 64]
        expected = ids[y.astype(int), x.astype(int)]
        for ax in dst.plot.overlay(tmp_path / "in/a.tif", shown), dst.plot.class_map(shown):
            assert (is_orange(on_screen(ax, y, x)) == expected).all()
            assert max(ax.images[0].get_array().shape) <= 1600
    under = dst.plot.posterior(tmp_path / "in/a.tif", part).images[0].get_array()
    assert (under == grey(ids)[640:, 832:1280]).all()


def test_maps_refuse_what_does_not_fit(stripes):
    labels, image = stripes[0]["04.png"], np.zeros((128, 256), np.uint8)
    for draw, message in [
        (lambda: dst.plot.overlay(image.T, labels), "128 x 256 pixels"),
        (lambda: dst.plot.overlay(stripes[1] / "images", labels), "19 images"),
        (lambda: dst.plot.overlay(stripes[1] / "images/text.png", labels), "text.png"),
        (lambda: dst.plot.class_map(stripes[0]), "one image's labels"),
        (lambda: dst.plot.class_map(labels.isel(x=slice(3, 5))), "three sites"),
        (lambda: dst.plot.posterior(image, labels.drop_vars("probability")), "no probabilities"),
        (lambda: dst.plot.posterior(image, labels, "tame"), "no class 'tame'"),
    ]:
        with pytest.raises(dst.StructuresError, match=message):
            draw()


def test_galleries(stripes):
    labels = stripes[0]
    axes = dst.plot.gallery(labels, top=2)
    assert [ax.get_title() for ax in axes] == ["15.png\n93.8% built", "14.png\n87.5% built"]
    assert dst.plot.gallery(labels, by="uncertainty", top=1)[0].get_title().startswith("03.png")
    own = plt.subplots(2, 2)[1]
    axes = dst.plot.gallery(stripes[1] / "labels.zarr", ["09.png", "02.png"], axes=own)
    assert list(axes) == list(own[0])
    assert [is_orange(ax.images[0].get_array()[64, 8::16]).sum() for ax in axes] == [9, 2]
    for options, message in [
        ({"names": ["text.png"]}, "no labels for text.png"),
        ({"by": "size"}, "structure or uncertainty"),
        ({"axes": own}, "needs 8 axes"),
    ]:
        with pytest.raises(dst.StructuresError, match=message):
            dst.plot.gallery(labels, **options)


def test_the_distribution_counts_each_image_once(stripes):
    heights = [bar.get_height() for bar in dst.plot.distribution(stripes[0]).patches]
    assert heights == np.histogram(np.arange(16) / 16, 20, (0, 1))[0].tolist()


def test_curves_enclose_their_scores(scores):
    figures, own = scores.of_class("built"), plt.subplots()[1]
    assert dst.plot.roc(scores, ax=own) is own
    x, y = own.lines[1].get_data()
    assert np.trapezoid(y, x) == pytest.approx(figures["roc_auc"])
    assert own.lines[2].get_xydata().tolist() == [[40 / 1040, figures["recall"]]]
    assert to_hex(own.lines[1].get_color()) == "#e69f00"

    ax = dst.plot.precision_recall(scores)
    x, y = ax.lines[0].get_data()
    assert np.diff(x) @ y[1:] == pytest.approx(figures["average_precision"])
    assert legend(ax) == [f"built, AP {figures['average_precision']:.3f}"]


def test_confusion_and_calibration(scores):
    cells = [cell.get_text() for cell in dst.plot.confusion(scores).texts]
    assert cells == [f"{share:.1%}" for share in (1000 / 1040, 40 / 1040, 88 / 1008, 920 / 1008)]
    ax = dst.plot.calibration(scores)
    weights = np.array([bar.get_height() for bar in ax.patches])
    sure, right = ax.lines[1].get_data()
    assert abs(sure - right) @ weights[weights > 0] == pytest.approx(scores.calibration_error)


def test_curves_need_probabilities(stripes):
    labels = LabelStore(labelled(stripes[1] / "images", name="bare", probabilities=False))
    scores = dst.evaluate(labels, stripes[1] / "masks")
    for plot in dst.plot.roc, dst.plot.precision_recall, dst.plot.calibration:
        with pytest.raises(dst.StructuresError, match="--probabilities"):
            plot(scores)


def test_transitions_run_from_the_root_down(town_model):
    shown = [ax.images[0].get_array() for ax in dst.plot.transitions(town_model)]
    assert np.array_equal(shown, town_model.model_.tree.transitions[::-1])
    with pytest.raises(dst.StructuresError, match="no quad-tree"):
        dst.plot.transitions("local")


def test_convergence(town_model):
    ax, history = dst.plot.convergence(town_model), town_model.model_.provenance["history"]
    assert legend(ax) == ["mixture of natural", "mixture of man-made", "quad-tree"]
    assert ax.lines[2].get_ydata()[-1] == history["tree"][-1] - history["tree"][0]
    mixture = dst.GaussianMixture(2).fit(np.random.default_rng(0).normal(size=(200, 2)))
    assert len(dst.plot.convergence(mixture).lines[0].get_xdata()) == mixture.n_iter_
    with pytest.raises(dst.StructuresError, match="by EM"):
        dst.plot.convergence("local")


def test_the_triangle_places_each_class():
    random, ids = np.random.default_rng(0), np.arange(3, dtype=np.uint8).repeat(2000)
    values = np.concatenate([random.dirichlet(1 + 17 * corner, 2000) for corner in np.eye(3)])
    values[0], ids[1] = np.nan, dst.UNLABELLED
    confidence, ids = xr.DataArray(values.reshape(60, 100, 3)), ids.reshape(60, 100)
    ax = dst.plot.triangle(confidence, ids, ["flat", "$\\edge$", "_corner"])
    assert [name.strip() for name in legend(ax)] == ["flat", r"\$\edge\$", "_corner"]
    corners = np.array([note.xy for note in ax.texts[:3]])
    means = np.concatenate([line.get_xydata() for line in ax.lines])
    assert np.allclose(means, (0.05 + 0.85 * np.eye(3)) @ corners, atol=0.01)
    half, nine_tenths = ax.collections[3].get_paths()[::-1]
    inside = [region.contains_points(values[2000:4000] @ corners) for region in (half, nine_tenths)]
    assert 0.5 < inside[0].mean() < 0.7 and 0.9 < inside[1].mean() < 0.98
    assert dst.plot.triangle(confidence).collections[0].get_array().sum() == 5999
    with pytest.raises(dst.StructuresError, match="a label for each"):
        dst.plot.triangle(confidence, ids[:4])


def test_the_triangle_of_a_blank_image():
    image = np.zeros((40, 40), np.uint8)
    labels = dst.load_model("local").predict(image)
    assert legend(dst.plot.triangle(dst.intrinsic_dimensionality(image), labels)) == ["homogeneous"]
