import json
import os
import pickle

import pytest

from dask_structures.errors import StructuresError
from dask_structures.io.location import Location


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("https://me:secret@host/a.jpg?sig=secret/1", "https://host/a.jpg"),
        ("https://secret@host/a.jpg?secret", "https://host/a.jpg"),
        ("ftp://me@mail:se/cret@host/a", "ftp://host/a"),
        ("ftp://me:se/cret@host/a@2x.png", "ftp://host/a@2x.png"),
        ("zip://photos::s3://key:secret@bucket/a.zip", "zip://photos::s3://bucket/a.zip"),
        ("http://host:8000/a@2x.png", "http://host:8000/a@2x.png"),
        ("s3://bucket/day=?/a?.jpg", "s3://bucket/day=?/a?.jpg"),
        ("abfs://container@account.net/a?sig=secret", "abfs://container@account.net/a"),
        ("/photos/me:a@b?c=d.jpg", "/photos/me:a@b?c=d.jpg"),
    ],
)
def test_prints_without_credentials(url, shown):
    location = Location.of(url, {"secret": "secret"})
    assert str(location) == shown
    assert "secret" not in repr(location)
    assert pickle.loads(pickle.dumps(location)) == location


@pytest.mark.parametrize(
    ("folder", "joined"),
    [
        ("/", "/a [1].jpg"),
        ("s3://bucket/x/", "s3://bucket/x/a [1].jpg"),
        ("https://host/x?sig=1", "https://host/x/a [1].jpg?sig=1"),
        ("zip://::s3://bucket/a.zip", "zip://a [1].jpg::s3://bucket/a.zip"),
    ],
)
def test_names_join_the_path(folder, joined):
    file = Location.of(folder) / "a [1].jpg"
    assert (file.url, file.name) == (joined, "a [1].jpg")
    assert file.parent / file.name == file


def test_local_paths_become_absolute(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    for place in ("a", "~/a", tmp_path / "a", f"file://{tmp_path}/a"):
        location = Location.of(place)
        assert location.is_local and location.path == str(tmp_path / "a")


def test_a_path_that_is_not_utf8_prints_as_text_that_leads_back():
    location = Location.of(os.fsdecode(b"/caf\xe9"))
    printed = json.dumps(str(location), ensure_ascii=False).encode()
    assert Location.of(json.loads(printed)) == location


def test_an_unknown_protocol_is_one_line():
    with pytest.raises(StructuresError, match="cannot open nope://host/a"):
        _ = Location.of("nope://me:secret@host/a").fs
