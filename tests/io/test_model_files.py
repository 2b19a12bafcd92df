import json

import pytest

import dask_structures as dst


@pytest.fixture
def saved(town_model, tmp_path):
    town_model.save(tmp_path / "model")
    return tmp_path / "model"


def edit(folder, change):
    description = json.loads((folder / "model.json").read_text())
    change(description)
    (folder / "model.json").write_text(json.dumps(description))


def test_a_model_comes_back_whole(saved, town_model):
    loaded = dst.load_model(saved)
    assert loaded.model_id_ == town_model.model_id_
    assert loaded.classes_ == ("natural", "man-made")
    assert loaded.model_.provenance["images"] == 12


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            lambda d: d["model"]["features"].update({"$stage": "os.system"}),
            "stage named 'os.system'",
        ),
        (lambda d: d["model"].update(log_priors=[0, 0, 0]), "damaged"),
        (lambda d: d.update(arrays="../other.npz"), "damaged"),
        (lambda d: d.pop("model"), "damaged"),
        (lambda d: d.pop("format"), "not a dask-structures model"),
    ],
)
def test_an_altered_model_is_refused(saved, change, message):
    edit(saved, change)
    with pytest.raises(dst.StructuresError, match=message):
        dst.load_model(saved)


def test_half_a_file_of_arrays_is_refused(saved):
    (arrays,) = saved.glob("*.npz")
    arrays.write_bytes(arrays.read_bytes()[:1000])
    with pytest.raises(dst.StructuresError, match="damaged"):
        dst.load_model(saved)


def test_a_folder_with_a_shipped_name_is_ambiguous(town_model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    town_model.save("manmade")
    with pytest.raises(dst.StructuresError, match=r"\./manmade"):
        dst.load_model("manmade")
    assert dst.load_model("./manmade").model_id_ == town_model.model_id_
