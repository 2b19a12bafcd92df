from contextlib import ExitStack

import pytest

from tests.deploy.machines import Machines


@pytest.fixture(scope="module")
def machines(tmp_path_factory):
    with ExitStack() as exits:
        yield Machines(tmp_path_factory.mktemp("machines"), exits)
