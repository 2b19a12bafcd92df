import os
import shutil

import pytest
from click.testing import CliRunner

import dask_structures as dst
from dask_structures.api.demo import render_corpus
from dask_structures.cli import main
from dask_structures.jobs.cluster import local_cluster
from tests.s3 import s3  # noqa: F401

os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
os.environ.pop("DASK_SCHEDULER_ADDRESS", None)


@pytest.fixture(scope="session")
def towns(tmp_path_factory):
    """A folder with `images/` and `masks/` of twelve rendered towns. Do not change it."""
    folder = tmp_path_factory.mktemp("towns")
    render_corpus(folder, 12)
    return folder


@pytest.fixture
def own_towns(towns, tmp_path):
    """A copy of `towns` to change."""
    return shutil.copytree(towns, tmp_path / "towns")


@pytest.fixture(scope="session")
def town_model(towns):
    corpus = dst.open_images(towns / "images", towns / "masks", classes="natural,man-made")
    return dst.StructureClassifier("manmade-paper").fit(corpus)


@pytest.fixture(scope="session")
def town_labels(towns, town_model, tmp_path_factory):
    """Do not change it."""
    return dst.label(towns / "images", tmp_path_factory.mktemp("labels") / "towns.zarr", town_model)


@pytest.fixture
def cluster():
    """The client of two worker processes."""
    with local_cluster(2, None) as client:
        yield client


@pytest.fixture
def cli():
    """Run a command in this process, and check its exit code."""

    def run(*arguments, code=0):
        result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == code, result.output
        return result

    return run
