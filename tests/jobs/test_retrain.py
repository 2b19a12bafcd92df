import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import pytest
from PIL import Image

import dask_structures as dst
from dask_structures.api.demo import render_corpus
from dask_structures.errors import StructuresError
from dask_structures.io import journal
from dask_structures.io.registry import Registry
from dask_structures.jobs import retrain as retraining
from tests.jobs.retraining import JOB, Project

LENIENT = "[gate]\ntolerance = 0.2\n"


@pytest.fixture(scope="module")
def pool(tmp_path_factory):
    render_corpus(folder := tmp_path_factory.mktemp("pool"), 20)
    return folder


@pytest.fixture
def fresh(pool, tmp_path):
    return Project(tmp_path / "project", pool, 15)


@pytest.fixture(scope="module")
def first_registry(pool, tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("first"), pool, 15)
    assert project.retrain().outcome == "promoted"
    return project.folder / "registry"


@pytest.fixture
def project(fresh, first_registry):
    """With one promoted version."""
    shutil.copytree(first_registry, fresh.folder / "registry")
    return fresh


def records(project):
    return [json.loads(f.read_text()) for f in sorted((project.folder / "registry/runs").iterdir())]


def test_new_corrected_and_withdrawn_labels_are_picked_up(fresh, cli):
    fresh.configure(LENIENT)
    assert "Promoted version 1" in cli("retrain", fresh.job).output
    cli("retrain", fresh.job, code=4)
    corrected, withdrawn = fresh.side("training")[:2]
    fresh.add(15, 16)
    with Image.open(fresh.mask(corrected)) as mask:
        mask.putpixel((0, 0), 1)
        mask.save(fresh.mask(corrected))
    fresh.mask(withdrawn).unlink()
    cli("retrain", fresh.job)

    assert [record["outcome"] for record in records(fresh)] == [
        "promoted",
        "nothing new",
        "promoted",
    ]
    counts = records(fresh)[-1]["images"]
    assert [counts[key] for key in ("new", "changed", "withdrawn", "cached")] == [2, 1, 1, 10]
    # Caches and history change nothing in the model.
    listed = fresh.folder / "images/training.txt"
    listed.write_text("\n".join(fresh.side("training")))
    corpus = dst.open_images(listed, fresh.folder / "masks", classes="natural,man-made")
    direct = dst.StructureClassifier("manmade-paper").fit(corpus)
    assert dst.load_model(fresh.folder / "registry").model_id_ == direct.model_id_


def test_scores_are_those_of_evaluate(project, cli):
    listed, store = project.folder / "images/holdout.txt", project.folder / "labels.zarr"
    listed.write_text("\n".join(project.side("holdout")))
    cli("label", listed, store, "--model", project.folder / "registry")
    figures, version = dst.evaluate(store, project.folder / "masks"), project.history.current
    assert figures.model == version.model
    assert version.scores["mean_iou"] == figures.mean_iou
    assert version.scores["average_precision"] == figures.of_class()["average_precision"]


def test_files_that_were_only_touched_are_nothing_new(project, monkeypatch):
    for file in [*project.folder.glob("images/*"), *project.folder.glob("masks/*")]:
        os.utime(file)
    monkeypatch.delattr(retraining, "Training")
    assert project.retrain().outcome == "nothing new"


def test_shuffled_labels_are_rejected_once(project, cli):
    before = project.history.current
    files = {file: file.read_bytes() for file in project.folder.glob("registry/models/*/*")}
    project.shuffle_masks(project.side("training"))
    assert "of version 1" in cli("retrain", project.job, code=5).output
    cli("retrain", project.job, code=4)
    assert project.history.current == before
    assert [version.outcome for version in project.history.versions] == ["promoted", "rejected"]
    assert all(file.read_bytes() == content for file, content in files.items())


def test_a_first_version_must_beat_chance(fresh):
    fresh.shuffle_masks(sorted(os.listdir(fresh.folder / "images")))
    record = fresh.retrain()
    assert (record.outcome, record.current) == ("rejected", None)
    assert "chance" in record.reasons[0]
    with pytest.raises(StructuresError, match="promoted no model"):
        dst.load_model(fresh.folder / "registry")


def test_corrected_holdout_labels_rescore_the_earlier_version(project):
    stored = project.history.current.scores["mean_iou"]
    project.invert_masks(project.side("holdout")[:1])
    record = project.retrain()
    assert record.scores == record.best_earlier["scores"]
    assert record.scores["mean_iou"] < stored - 0.1


def test_the_best_version_is_the_bar_and_not_the_last(project):
    training = project.side("training")
    project.configure("[gate]\ntolerance = 1\nmin_skill = 0\n")
    project.invert_masks(training[:3])
    worse = project.retrain()
    assert worse.outcome == "promoted"
    assert worse.scores["mean_iou"] < worse.best_earlier["scores"]["mean_iou"] - 0.02

    project.configure("[gate]\ntolerance = 0.02\nmin_skill = 0\n")
    record = project.retrain()
    assert (record.outcome, record.best_earlier["version"]) == ("rejected", 1)


def test_a_floor_rejects_until_it_is_lowered(fresh):
    fresh.configure("[gate.floors]\nman-made = { precision = 0.999 }\n")
    assert "precision of man-made" in fresh.retrain().reasons[0]
    fresh.configure("[gate.floors]\nman-made = { precision = 0.3 }\n")
    assert fresh.retrain().outcome == "promoted"
    fresh.configure("[gate.floors]\nmanmade = { precision = 0.3 }\n")
    with pytest.raises(StructuresError, match=r"gate\.floors\.manmade"):
        fresh.retrain()


def test_a_registry_keeps_its_classes(project):
    project.job.write_text(JOB.replace('"man-made"]', '"man-made", "water"]'))
    with pytest.raises(StructuresError, match=r"no class 'water'.*another registry"):
        project.retrain()


def test_copies_of_the_holdout_stay_out_of_training(project):
    held, training = project.side("holdout"), project.side("training")
    images = project.folder / "images"
    (images / held[0]).rename(images / "renamed.jpg")
    project.mask(held[0]).rename(project.mask("renamed"))
    with Image.open(images / held[1]) as image:
        image.save(images / "converted.png")
    shutil.copy(project.mask(held[1]), project.mask("converted"))
    assert project.retrain().outcome == "nothing new"
    assert project.side("training") == training
    assert {"renamed.jpg", "converted.png"} < set(project.side("holdout"))


def test_a_holdout_of_its_own_is_kept_apart(fresh):
    fresh.add(14, 17, 18, 19, to="test")
    fresh.configure('[holdout]\nimages = "test/images"\nmasks = "test/masks"\n')
    assert fresh.retrain().images["kept_apart"] == 1
    assert "town-014.jpg" not in fresh.side("training")
    fresh.add(0, to="test")
    assert fresh.retrain().outcome == "nothing new"
    assert "town-000.jpg" not in fresh.side("holdout")
    for number in 17, 18:
        (fresh.folder / f"test/images/town-{number:03d}.jpg").unlink()
    with pytest.raises(StructuresError, match=r"2 of 4 labelled images .* vanished"):
        fresh.retrain()


@pytest.mark.parametrize("kind", ["images", "masks"])
def test_a_source_that_has_mostly_vanished_fails_each_time(project, cli, kind):
    for file in sorted((project.folder / kind).iterdir())[:9]:
        file.unlink()
    for _ in range(2):
        assert "gate.max_vanished" in cli("retrain", project.job, code=1).output
    assert records(project)[-1]["outcome"] == "failed"
    assert len(project.history.versions) == 1


def test_unreadable_images_fail_the_run_unless_allowed(project, cli):
    name = project.side("training")[0]
    (project.folder / "images" / name).write_bytes(b"not a picture")
    cli("retrain", project.job, code=1)
    assert name in records(project)[-1]["reasons"][0]
    project.configure(LENIENT + "max_unreadable = 0.1\n")
    assert name in cli("retrain", project.job).stderr
    assert [path.endswith(name) for path in records(project)[-1]["unreadable"]] == [True]


def test_a_rollback_holds_until_it_is_released(project, cli):
    registry = project.folder / "registry"
    project.configure(LENIENT)
    project.add(15)
    cli("retrain", project.job)
    for _ in range(2):
        assert "Version 1 is current" in cli("registry", "rollback", registry).output
    assert dst.load_model(registry).model_id_ == project.history.version(1).model
    cli("registry", "release", registry)
    project.configure("[gate]\ntolerance = 0.3\n")
    assert "rolled back" in cli("retrain", project.job, code=4).output

    cli("registry", "rollback", registry, 1)
    project.add(16)
    assert "Held" in cli("retrain", project.job, code=5).output
    assert "current, held" in cli("registry", "list", registry).output
    cli("registry", "release", registry)
    cli("retrain", project.job)
    listing = json.loads(cli("registry", "list", registry, "--json").stdout)
    assert [v["state"] for v in listing["versions"]] == ["superseded", "rolled back", "current"]
    assert "no version 7" in cli("registry", "rollback", registry, 7, code=1).output


def test_a_rollback_during_training_is_not_overruled(project, monkeypatch):
    keep_model = Registry.keep_model

    def roll_back_first(registry, model):
        registry.rollback(1)
        keep_model(registry, model)

    monkeypatch.setattr(Registry, "keep_model", roll_back_first)
    project.configure(LENIENT)
    project.add(15)
    assert project.retrain().outcome == "held"
    assert len(project.history.versions) == 1


def test_two_runs_at_once_make_one_version(fresh, first_registry):
    with ThreadPoolExecutor(2) as threads:
        runs = [threads.submit(fresh.retrain) for _ in range(2)]
    assert "promoted" in [run.result().outcome for run in runs if not run.exception()]
    assert all("another" in str(run.exception()) for run in runs if run.exception())
    assert fresh.history == dst.open_registry(first_registry).history()


class Killed(BaseException):
    pass


def test_a_run_that_ends_at_any_write_outside_the_caches_is_made_good(project, monkeypatch):
    """After the fatal write, no other succeeds: not even that of a record."""
    project.configure(LENIENT)
    project.add(15)
    registry, start = project.folder / "registry", project.folder / "start"
    shutil.copytree(registry, start, ignore=shutil.ignore_patterns("cache"))
    project.retrain()
    undisturbed = project.history

    def dying(write, writes, limit):
        def patched(source, target):
            if "/cache/" not in str(target) and next(writes) >= limit:
                raise Killed
            return write(source, target)

        return patched

    for limit in range(5):  # a model's two files, the data, the entry and the record
        for folder in "journal", "models", "data", "runs":
            shutil.rmtree(registry / folder)
            shutil.copytree(start / folder, registry / folder)
        with monkeypatch.context() as patch, pytest.raises(Killed):
            writes = count()
            patch.setattr(os, "replace", dying(os.replace, writes, limit))
            patch.setattr(journal, "_create", dying(journal._create, writes, limit))
            project.retrain()
        assert dst.load_model(registry).model_id_ == undisturbed.version(1 + (limit == 4)).model
        assert project.retrain().outcome == "promoted"
        assert project.history == undisturbed


def test_prune_keeps_versions_and_live_features(project, cli):
    registry, training = project.folder / "registry", project.side("training")
    project.shuffle_masks(training)
    project.retrain()
    history, labels = project.history, sorted(registry.glob("cache/labels-*"))
    cli("prune", registry, "--dry-run")
    assert sorted(registry.glob("cache/labels-*")) == labels
    cli("prune", registry)
    assert [store.name for store in registry.glob("cache/labels-*")] == [
        f"labels-{history.current.model}.zarr"
    ]
    assert project.history == history
    project.add(15)
    assert project.retrain().images["cached"] == len(training)


def test_an_ingested_corpus_brings_its_masks(fresh, first_registry):
    dst.ingest(fresh.folder / "images", fresh.folder / "corpus.zarr", fresh.folder / "masks")
    fresh.job.write_text(JOB.replace('"images"\nmasks = "masks"', '"corpus.zarr"'))
    fresh.retrain()
    assert fresh.history == dst.open_registry(first_registry).history()


def test_a_failure_is_recorded_wherever_that_is_possible(fresh, cli):
    fresh.configure("sede = 1\n")
    cli("retrain", fresh.job, "--record", copy := fresh.folder / "last.json", code=1)
    assert records(fresh) == [json.loads(copy.read_text())]
    assert "train.sede" in records(fresh)[0]["reasons"][0]

    fresh.job.write_text(JOB.replace('"registry"', '"images"'))
    cli("retrain", fresh.job, code=1)
    assert "not a dask-structures registry" in (fresh.folder / "job.toml.failed.json").read_text()
    assert len(os.listdir(fresh.folder / "images")) == 15


def test_a_record_drops_the_secrets_in_a_librarys_message(fresh, monkeypatch):
    def fail(*arguments):
        raise RuntimeError("no answer from 'https://me:hunter2@127.0.0.1/a.jpg?signature=abc'")

    monkeypatch.setattr(retraining.Examples, "of", fail)
    with pytest.raises(RuntimeError):
        fresh.retrain()
    assert records(fresh)[0]["reasons"] == [
        "RuntimeError: no answer from 'https://127.0.0.1/a.jpg'"
    ]


def test_a_registry_on_s3_holds_no_credentials(fresh, first_registry, s3, cli):
    for kind in "images", "masks":
        for file in (fresh.folder / kind).iterdir():
            place = s3.source.location / f"retrain/{kind}/{file.name}"
            place.fs.pipe_file(place.path, file.read_bytes())
    job = JOB.replace('"registry"', '"s3://store/retrain"') + "[source_options]\n"
    job += "".join(f'{key} = "{value}"\n' for key, value in s3.source.storage_options.items())
    for kind in "images", "masks":
        job = job.replace(f'"{kind}"', f'"s3://source/retrain/{kind}"')
    fresh.job.write_text(job)
    options = [f"--store-option={key}={value}" for key, value in s3.store.storage_options.items()]
    said = (
        cli("retrain", fresh.job, *options).output
        + cli("retrain", fresh.job, *options, code=4).output
    )

    registry = dst.open_registry("s3://store/retrain", storage_options=s3.store.storage_options)
    assert registry.history() == dst.open_registry(first_registry).history()
    cli("registry", "rollback", "s3://store/retrain", 1, *options)
    assert registry.history().held
    fs = registry.place.fs
    stored = b"".join(fs.cat_file(path) for path in fs.find(registry.place.path))
    assert b"dummy-" not in stored + said.encode()
