"""Every command, with its source and its store in buckets that no one key can both reach."""

import pytest

import dask_structures as dst
from tests.helpers import assert_same_labels


def flags(side, bucket, **changes):
    options = bucket.storage_options | changes
    return [part for item in options.items() for part in (f"--{side}-option", "=".join(item))]


@pytest.fixture
def remote(s3, towns, tmp_path):
    """The towns' URL, and one for this test's results."""
    folder = tmp_path.name
    source = s3.source.location / folder
    for file in towns.glob("*/*"):
        source.fs.pipe_file((source / f"{file.parent.name}/{file.name}").path, file.read_bytes())
    return source.url, f"{s3.store.url}/{folder}"


def assert_no_secret(s3, results, said):
    fs = s3.store.location.fs
    fs.invalidate_cache()
    contents = [fs.cat_file(path) for path in fs.find(results)]
    assert len(contents) > 10
    assert not any(b"dummy-" in content for content in [*contents, said.encode()])


def test_the_commands(s3, remote, cli, town_labels):
    source, results = remote
    store = flags("store", s3.store)
    both, masks = flags("source", s3.source) + store, ("--masks", f"{source}/masks")
    model, labels, said = f"{results}/model", f"{results}/labels.zarr", []

    def run(*arguments):
        said.append(cli(*arguments).output)
        return said[-1]

    def label():
        return run("label", f"{source}/images", labels, "--model", model, *both)

    run("ingest", f"{source}/images", f"{results}/corpus.zarr", *masks, *both)
    settings = "--preset", "manmade-paper", "--classes", "natural,man-made"
    run("train", f"{source}/images", model, *masks, *settings, *both)
    assert "Labelled 12 images" in label()
    assert_same_labels(
        dst.open_labels(labels, storage_options=s3.store.storage_options), town_labels
    )
    assert "12 images scored" in run("evaluate", labels, *masks, *both)
    exported = run("export", labels, f"{results}/overlays", "--format", "overlay", *both)
    assert "Exported 12 images" in exported

    assert "Labelled 0 images" in label()
    fs = s3.source.location.fs
    fs.pipe_file(f"{source}/images/town-000.jpg", fs.cat_file(f"{source}/images/town-001.jpg"))
    fs.rm_file(f"{source}/images/town-002.jpg")
    assert "Labelled 1 image " in label()
    assert "vanished from the source: 1 image" in run("prune", labels, *store)
    pruned = dst.open_labels(labels, storage_options=s3.store.storage_options)
    assert len(pruned.table) == 11
    assert pruned["town-000.jpg"].identical(town_labels["town-001.jpg"])
    assert_no_secret(s3, results, "".join(said))


def test_the_functions(s3, remote, town_model, town_labels, caplog):
    source, results = remote
    theirs, ours = ({"storage_options": b.storage_options} for b in (s3.source, s3.store))
    files = dst.open_images(
        f"{source}/images", f"{source}/masks", classes="natural,man-made", **theirs
    )
    corpus = dst.ingest(files, f"{results}/corpus.zarr", **ours)
    model = dst.StructureClassifier("manmade-paper").fit(corpus, cache=f"{results}/cache", **ours)
    assert model.model_id_ == town_model.model_id_
    model.save(f"{results}/model", **ours)
    labels = dst.label(corpus, f"{results}/labels.zarr", f"{results}/model", **ours)
    assert_same_labels(labels, town_labels)
    assert dst.evaluate(labels, f"{source}/masks", **theirs).confusion.sum() == 12 * 384
    assert dst.export(labels, f"{results}/masks", **ours).images == 12
    assert_no_secret(s3, results, f"{caplog.text} {files!r} {corpus!r} {labels!r}")


@pytest.mark.parametrize("side", ["source", "store"])
@pytest.mark.parametrize("fault", ["secret", "bucket"])
def test_no_access_is_one_line_and_no_result(s3, remote, cli, side, fault):
    source, results = remote
    urls = {"source": f"{source}/images", "store": f"{results}/labels.zarr"}
    options = {"source": flags("source", s3.source), "store": flags("store", s3.store)}
    if fault == "secret":
        options[side] = flags(side, getattr(s3, side), secret="dummy-wrong")
    else:
        urls[side] = "s3://absent/x"
    said = cli("label", *urls.values(), *options["source"], *options["store"], code=1).output
    assert len(said.splitlines()) == 1
    assert urls[side] in said
    assert "dummy-" not in said
    s3.store.location.fs.invalidate_cache()
    assert not s3.store.location.fs.find(results)
