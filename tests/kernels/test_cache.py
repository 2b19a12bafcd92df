"""Kernels in installs that cannot be written to, and in many processes at once."""

import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from contextlib import suppress
from pathlib import Path

import pytest
from distributed import Client, LocalCluster

import dask_structures as dst
from tests.helpers import read

NOBODY = 65534
# Each worker compiles another mix of signatures, so that they race for the cache's file names.
_WORKER = """
import sys, numpy as np
from dask_structures.kernels.shares import class_counts
kinds = np.roll(["u1", "i2", "i4", "f4"], int(sys.argv[1]))
print(*(class_counts(np.array([0, 1, 1, 2], kind), 3).tolist() for kind in kinds))
"""


@pytest.fixture
def install():
    with tempfile.TemporaryDirectory() as folder:
        without_cache = shutil.ignore_patterns("__pycache__")
        shutil.copytree(
            Path(dst.__file__).parent, Path(folder, "dask_structures"), ignore=without_cache
        )
        os.chmod(folder, 0o755)
        yield Path(folder)


def run_eight(install, script):
    workers = [
        subprocess.Popen(
            [sys.executable, "-c", script, str(index)],
            cwd=install,
            stdout=subprocess.PIPE,
            text=True,
        )
        for index in range(8)
    ]
    return {worker.communicate()[0].strip() for worker in workers}


def test_eight_processes_fill_one_cache_at_once(install):
    for _ in "filling", "reading":
        assert run_eight(install, _WORKER) == {" ".join(["[1, 2, 1]"] * 4)}
    assert len(list(install.rglob("shares.class_counts*.nbc"))) == 4


def test_an_edit_to_a_helper_recompiles_its_callers(install):
    script = (
        "import numpy as np; from dask_structures.kernels.posterior import softmax;"
        "print(softmax(np.float32([[0], [-1]]), np.float32([0, 0]))[0, 0])"
    )

    def run():
        return float(subprocess.check_output([sys.executable, "-c", script], cwd=install))

    assert run() == pytest.approx(0.731, abs=1e-3)
    helper = install / "dask_structures/kernels/elementary.py"
    helper.write_text(helper.read_text().replace("_LN2 = math.log(2)", "_LN2 = math.log(3)"))
    assert run() != pytest.approx(0.731, abs=1e-3)


def test_eight_homeless_workers_on_a_read_only_install(install, towns, town_model):
    for path in install, *install.rglob("*"):
        path.chmod(0o555)
    environment = {
        "PYTHONPATH": f"{install}:{sysconfig.get_path('purelib')}",
        "HOME": "/nonexistent",
    }
    user = {"user": NOBODY, "group": NOBODY, "extra_groups": []} if os.geteuid() == 0 else {}
    options = {"cwd": install, "env": environment, "stderr": subprocess.DEVNULL, **user}
    # Root's own Python may lie where nobody else can reach it.
    for python in sys.executable, "/usr/bin/python{}.{}".format(*sys.version_info):
        with suppress(OSError):
            if subprocess.run([python, "-c", "import numpy"], **options).returncode == 0:
                break
    else:
        pytest.skip("no other user can run this Python and its packages")

    def label(model, image):
        where = __import__("dask_structures").__file__
        return os.geteuid() != 0, where, model.infer(image).probability.tobytes()

    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=0, **local) as cluster, Client(cluster) as client:
        command = [python, "-m", "dask", "worker", cluster.scheduler_address, "--nthreads", "1"]
        command += [
            "--no-nanny",
            "--no-dashboard",
            "--host",
            "127.0.0.1",
            "--dashboard-address",
            "127.0.0.1:0",
        ]
        workers = [subprocess.Popen(command, **options) for _ in range(8)]
        try:
            client.wait_for_workers(8, timeout=120)
            arguments = town_model.model_, read(towns / "images/town-000.jpg")
            found = client.gather(
                [
                    client.submit(label, *arguments, workers=[one], pure=False)
                    for one in client.nthreads()
                ]
            )
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()
    expected = True, str(install / "dask_structures/__init__.py"), label(*arguments)[2]
    assert found == [expected] * 8
