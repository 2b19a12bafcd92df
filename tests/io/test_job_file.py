import re

import pytest

from dask_structures.errors import StructuresError
from dask_structures.io.job_file import JobFile
from dask_structures.io.location import Location

JOB = """registry = "../modèles"
[data]
images = 'photos\\2024'
masks = "s3://bucket/masks"
classes = { natural = [0, "2-4"], man-made = 5 }
[source_options]
profile = "labels"
anon = false
"""


def read(folder, content, **source_options):
    (folder / "job.toml").write_bytes(content if isinstance(content, bytes) else content.encode())
    file = JobFile(Location.of(folder / "job.toml"), source_options, {})
    return file.registry(), file.job()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_paths_are_relative_to_a_file_that_windows_saved(tmp_path, encoding):
    registry, job = read(tmp_path, JOB.replace("\n", "\r\n").encode(encoding), anon=True)
    assert registry == Location.of(tmp_path.parent / "modèles")
    assert job.data.images.url == str(tmp_path / "photos/2024")
    assert job.data.masks == Location("s3://bucket/masks", {"profile": "labels", "anon": True})
    assert job.encoding.members[-2:] == (("4", "natural"), ("5", "man-made"))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (JOB + "[gate]\ntolerence = 0.1", "gate.tolerence: did you mean tolerance?"),
        (JOB + "[gates]", "gates: did you mean gate?"),
        (JOB + "[train]\ntolerance = 0.1", "train.tolerance: it belongs under [gate]"),
        (JOB.replace("registry", "registy"), "registy: did you mean registry?"),
        (JOB + "[gate]\ntolerance = '0.1'", "gate.tolerance must be a number"),
        (JOB + "[gate]\ntolerance = nan", "gate.tolerance must be a number"),
        (JOB + "[gate]\nmetric = 'f1'", "gate.metric must be one of mean_iou"),
        (JOB + "[gate.floors]\nroad = 0.5", "gate.floors.road must be a table of recall"),
        (JOB + "[gate.floors]\nroad.recal = 0.5", "gate.floors.road.recal: did you mean"),
        (JOB + "[train]\nseed = true", "train.seed must be a whole number"),
        (JOB + "[train]\noverhead = 'no'", "train.overhead must be true or false"),
        (JOB + "[holdout]\nshare = 20", "holdout.share must be a number between 0 and 1"),
        (JOB + "[holdout]\nshare = 0.2\nimages = 'a'", "not both"),
        (JOB + "[holdout]\nmasks = 'a'", "holdout.images is missing"),
        (JOB + '[holdout]\nimages = "data\\test"', "holdout.images must be a path"),
        (JOB + '[holdout]\nimages = "C:\\images"', "write / for \\"),
        (JOB.encode("cp1252"), "save it as UTF-8"),
    ],
    ids=lambda value: value if len(value) < 60 else "",
)
def test_a_mistake_is_named(tmp_path, content, message):
    with pytest.raises(StructuresError, match=rf"job\.toml.*{re.escape(message)}"):
        read(tmp_path, content)
