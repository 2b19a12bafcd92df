import shutil
from pathlib import Path

import numpy as np
import pytest

import dask_structures as dst
from dask_structures.api.labels import LabelStore
from dask_structures.io.results import Snapshot
from dask_structures.io.table import COLUMNS, FAILED, Table
from dask_structures.jobs import gallery
from dask_structures.jobs import label as labelling
from tests.jobs.graded import grey, labelled, random_ids, save, save_raster
from tests.report import pages
from tests.report.pages import is_orange, section, text


def report(labels, folder, *masks, **options):
    file = dst.write_report(labels, folder / "report.html", *masks, **options)
    return pages.parse(Path(file).read_text("utf-8"))


def store(images, *args, **options):
    return LabelStore(labelled(images, *args, **options))


@pytest.fixture(scope="module")
def page(stripes):
    labels, folder = stripes
    return report(labels, folder, folder / "masks")


def test_counts_shares_failures_and_provenance(page, stripes):
    labels, folder = stripes
    assert text(section(page, "overview")).startswith("16 labelled 3 failed 0.524 megapixels")
    assert "images a second" in text(section(page, "overview"))
    assert "wild 53.1% built 46.9%" in text(page)
    listed = [text(group) for group in section(page, "failures").iter("details")]
    assert listed[0] == "2 images the file is empty empty-1.png empty-2.png"
    assert listed[1] == f"1 image {labels.failures['text.png']} text.png"
    told = pages.facts(section(page, "provenance"))
    assert told["Model id"] == labels.snapshot.recipe["model"]
    assert told["Images"] == str(folder / "images")


def test_galleries_show_the_right_images_with_their_own_labels(page):
    most = section(page, "gallery-1")
    assert pages.names(most) == [f"{built:02d}.png" for built in range(15, 3, -1)]
    for built, picture in zip(range(15, 3, -1), pages.pictures(most), strict=True):
        assert is_orange(picture[64, 8::16]).tolist() == [True] * built + [False] * (16 - built)
    assert pages.names(section(page, "gallery-2"))[0] == "03.png"


def test_scores_and_the_worst_image(page, stripes):
    scores = dst.evaluate(stripes[0], stripes[1] / "masks")
    assert "0.938 accuracy" in text(section(page, "scores"))
    built = scores.of_class("built")
    assert pages.rows(section(page, "scores"))[1][:4] == [
        *("built", f"{built['sites']:,}"),
        *(f"{built[figure]:.3f}" for figure in ("recall", "precision")),
    ]
    plots = [image.get("alt") for image in section(page, "scores").iter("img")]
    assert plots == ["Confusion", "Calibration", "ROC", "Precision and recall"]
    assert pages.names(section(page, "worst")) == ["05.png"]
    mask, model = (is_orange(p[64, 8::16]) for p in pages.pictures(section(page, "worst")))
    assert model.tolist() == (~mask).tolist() == [True] * 5 + [False] * 11


def test_the_table_lists_every_labelled_image(page):
    table = {row[0]: row[2:] for row in pages.rows(section(page, "table"))}
    assert list(table) == [f"{built:02d}.png" for built in range(15, -1, -1)]
    assert table["04.png"] == ["100.0%", "75.0%", "25.0%", "256", "128"]
    assert table["05.png"][0] == "0.0%"


def test_nothing_comes_from_outside(page):
    addresses = [tag.get(key) for tag in page.iter() for key in ("src", "href") if tag.get(key)]
    assert len(addresses) > 30
    assert all(address.startswith(("data:", "#")) for address in addresses)
    assert all(section(page, to[1:]) is not None for to in addresses if to.startswith("#"))


def test_a_threshold_changes_shares_and_pictures(stripes, tmp_path):
    page = report(stripes[0], tmp_path, threshold=0.3)
    assert "built is wherever its probability is 0.3 or more" in text(page)
    assert {row[0]: row[3] for row in pages.rows(section(page, "table"))}["03.png"] == "68.8%"
    assert is_orange(pages.pictures(section(page, "gallery-2"))[0][64, 200])


def test_names_stay_text(tmp_path):
    names = ["<script>alert(1)<", "\"><img src=x onerror='a'>", "{{ 7 * 7 }} &amp; $x$", "写真\n‮1"]
    for name in names:
        save(tmp_path / "images", f"{name}.png", grey(random_ids(0, (32, 32))))
        save(tmp_path / "masks", f"{name}.png", random_ids(1, (32, 32)))
        (tmp_path / "images" / f"{name}.jpg.gif").touch()
    labels = store(tmp_path / "images", ("_$\\bad$ 山", "</style><u>"), name="<u>")
    page = report(labels, tmp_path, tmp_path / "masks")
    expected = sorted(f"{name}.png" for name in [*names[:3], "写真\\n\\u202e1"])
    assert sorted(row[0] for row in pages.rows(section(page, "table"))) == expected
    assert sorted(pages.names(section(page, "worst"))) == expected
    assert len(list(page.iter("script"))) == 1
    assert not list(page.iter("u"))
    assert all(set(image.attrib) == {"src", "alt"} for image in page.iter("img"))


def test_missing_changed_and_moved_images(tmp_path, caplog):
    ids, images = random_ids(0, (64, 96)), tmp_path / "images"
    for name in "abc":
        save(images, f"{name}.png", grey(ids))
    labels = store(images)
    moved = shutil.copytree(images, tmp_path / "moved")
    (images / "a.png").unlink()
    save(images, "b.png", grey(random_ids(1, (64, 96))), compress_level=0)

    def notes(**options):
        most = section(report(labels, tmp_path, **options), "gallery-1")
        for picture in pages.pictures(most):
            assert (is_orange(picture[8::16, 8::16]) == ids[::16, ::16]).all()
        return [text(card).partition("Without the image: ")[2] for card in most.iter("figure")]

    assert notes() == ["the file does not exist.", "it has changed since it was labelled.", ""]
    shutil.rmtree(images)
    assert notes() == ["the source is out of reach."] * 3
    assert "--source" in caplog.text
    assert notes(source=moved) == [""] * 3
    with pytest.raises(dst.StructuresError, match="nowhere"):
        notes(source=tmp_path / "nowhere")


def test_a_pixel_model_of_arrays(tmp_path):
    stack = np.zeros((2, 48, 64), np.uint8)
    stack[1, :, 32:] = 200
    labels = dst.label(stack, tmp_path / "labels.zarr", "local")
    page = report(labels, tmp_path, np.zeros_like(stack), source=stack)
    assert pages.names(section(page, "gallery-1")) == list(labels)[::-1]
    assert "not homogeneous" in text(section(page, "gallery-1"))
    assert section(page, "gallery-2") is None
    assert [image.get("alt") for image in section(page, "scores").iter("img")] == ["Confusion"]


def test_two_hundred_classes(tmp_path, monkeypatch):
    monkeypatch.setattr("tests.jobs.graded.STEP", 1)
    for name, count in ("plain", 1), ("varied", 200):
        ids = random_ids(0, (320, 320), count)
        save(tmp_path / "images", f"{name}.png", grey(ids))
        save(tmp_path / "masks", f"{name}.png", ids)
    labels = store(tmp_path / "images", tuple(f"kind {number}" for number in range(200)))
    page = report(labels, tmp_path, tmp_path / "masks")
    assert pages.names(section(page, "gallery-1")) == ["varied.png", "plain.png"]
    assert len(pages.rows(section(page, "scores"))) == 200
    assert len(pages.rows(section(page, "table"))[0]) < 20
    chosen = section(report(labels, tmp_path, class_name="kind 0"), "gallery-1")
    assert pages.names(chosen) == ["plain.png", "varied.png"]


@pytest.mark.parametrize(("site", "limit"), [(16, 10**9), (1, 10**9), (16, 10**5)])
def test_a_tiled_raster(tmp_path, monkeypatch, site, limit):
    monkeypatch.setattr(labelling, "TILE", 512)
    monkeypatch.setattr(gallery, "PIXEL_LIMIT", limit)
    ids = random_ids(0, (960, 1440), site=96)
    save_raster(tmp_path / "images", "map.tif", grey(ids), "EPSG:32633", (2, 0, 9, 0, -2, 9))
    save(tmp_path / "masks", "map.png", 1 - ids)
    labels = store(tmp_path / "images", site=site)
    assert len(labels.snapshot.table) > 4
    page = report(labels, tmp_path, tmp_path / "masks")
    assert text(section(page, "overview")).startswith("1 labelled 0 failed 1.4 megapixels")
    mask, model = (is_orange(p[16::32, 16::32]) for p in pages.pictures(section(page, "worst")))
    assert (model == ids[::96, ::96]).all()
    assert (mask != model).all()
    assert ("too large" in text(section(page, "worst"))) == (limit < ids.size)


def test_a_store_of_failures_only(tmp_path):
    (tmp_path / "images").mkdir()
    (tmp_path / "images/a.jpg").touch()
    page = report(store(tmp_path / "images"), tmp_path)
    assert text(section(page, "overview")).startswith("0 labelled 1 failed")
    assert not list(page.iter("img"))


def test_a_million_images_fit_in_ten_megabytes(tmp_path):
    """With pictures of noise, long names full of markup, and failures that all differ."""
    random, count = np.random.default_rng(0), 1_000_000
    for index in range(30):
        noise = random.integers(0, 2, (480, 480, 3), np.uint8) * 255
        save(tmp_path / "images", f"{index:02d}.bmp", noise)
        save(tmp_path / "masks", f"{index:02d}.png", random_ids(index, (480, 480)))
    real = labelled(tmp_path / "images")
    columns = {name: real.table[name][np.minimum(np.arange(count), 29)] for name in COLUMNS}
    columns["name"][30:] = [
        f"z{index:07d}" + "&" * 150 * (index < 9000) for index in range(30, count)
    ]
    columns["share"][30:], columns["confidence"][30:] = (0.99, 0.01), 0.999
    columns["status"][6000:8000] = FAILED
    columns["reason"][6000:8000] = [f"{index % 40}{'<' * 400}" for index in range(2000)]
    real.store.publish(real.attributes | {"table": real.store.write_table(Table(columns))})

    page = report(LabelStore(Snapshot.open(real.store.place)), tmp_path, tmp_path / "masks")
    assert 5e6 < (tmp_path / "report.html").stat().st_size < 10e6
    assert text(section(page, "overview")).startswith("998,000 labelled 2,000 failed")
    assert "of 998,000 images" in text(section(page, "images"))
    assert "1,000 images other reasons" in text(section(page, "failures"))
    assert len(pages.pictures(section(page, "worst"))) == 12


def test_only_a_report_is_replaced_unasked(stripes, tmp_path, cli):
    place, file = stripes[1] / "labels.zarr", tmp_path / "new/report.html"
    assert str(file) in cli("report", place, file).output
    first = file.read_bytes()
    cli("report", place, file, "--workers", 1)
    assert file.read_bytes() == first

    file.write_text("<!doctype html>\nmine")
    assert "--overwrite" in cli("report", place, file, code=1).output
    assert file.read_text().endswith("mine")
    assert "is a folder" in cli("report", place, tmp_path, "--overwrite", code=1).output
    cli("report", place, file, "--overwrite", "--masks", stripes[1] / "masks", "--class", "wild")
    assert "Most wild" in file.read_text("utf-8")


def test_an_unfinished_store_says_so(stripes, tmp_path):
    copy = shutil.copytree(stripes[1] / "labels.zarr", tmp_path / "labels.zarr")
    snapshot = dst.open_labels(copy).snapshot
    begun = {key: snapshot.attributes[key] for key in ("recipe", "source")}
    snapshot.store.publish(begun | {"table": None, "complete": False, "sample": None})
    with pytest.raises(dst.StructuresError, match="--unfinished"):
        report(copy, tmp_path)
    page = report(copy, tmp_path, unfinished=True)
    assert "is unfinished" in text(page.find(".//header"))
    assert "a second" not in text(section(page, "overview"))


def test_on_s3_and_without_secrets(stripes, s3):
    images, name = s3.source.location / "reported", "07.png"
    images.fs.pipe_file((images / name).path, (stripes[1] / "images" / name).read_bytes())
    labels = dst.label(images, s3.store.location / "reported.zarr")
    file = s3.store.location / "report.html"
    for _ in range(2):
        dst.write_report(labels, file, source_options=s3.source.storage_options)
    html = file.fs.cat_file(file.path).decode()
    assert pages.names(section(pages.parse(html), "gallery-1")) == [name]
    assert "Without the image" not in html
    assert "dummy-" not in html
