import subprocess
import sys
import time

import pytest
from distributed.utils import open_port

import dask_structures as dst
from benchmarks.kill_rounds import kill_rounds
from benchmarks.measure import link_files
from tests.helpers import COMMAND


def test_a_rerun_after_kill_9_equals_an_undisturbed_run(tmp_path):
    rounds = dict(kill_rounds(tmp_path, 6, seed=1))
    assert len(rounds) == 6 and all(rounds.values()), rounds


def test_a_killed_scheduler_gives_one_line_and_a_clean_resume(towns, tmp_path, cli, monkeypatch):
    monkeypatch.setenv("DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT", "20s")
    link_files(sorted((towns / "images").iterdir()), tmp_path / "images", 8000)
    port, dask = open_port("127.0.0.1"), [sys.executable, "-m", "dask"]
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    command = ["label", tmp_path / "images", tmp_path / "labels.zarr", "--model", "manmade-paper"]
    address, quiet = f"tcp://127.0.0.1:{port}", {"stderr": subprocess.DEVNULL}
    scheduler = subprocess.Popen([*dask, "scheduler", "--port", str(port), *local], **quiet)
    worker = subprocess.Popen(
        [*dask, "worker", address, "--no-nanny", "--nthreads", "1", *local], **quiet
    )
    run = subprocess.Popen(
        [*COMMAND, *command, "--scheduler", address], stderr=subprocess.PIPE, text=True
    )
    try:
        while len(list(tmp_path.glob("labels.zarr/done/*.json"))) < 3:
            assert run.poll() is None
            time.sleep(0.02)
        scheduler.kill()
        said = run.communicate(timeout=120)[1]
    finally:
        for process in scheduler, worker, run:
            process.kill()
            process.wait()
    assert run.returncode == 1 and "Traceback" not in said
    assert said.splitlines()[-1].startswith("Error: the cluster failed")
    with pytest.warns(UserWarning, match="unfinished"):
        dst.open_labels(tmp_path / "labels.zarr")
    assert "done before" in cli(*command, "--threads").output
    assert len(dst.open_labels(tmp_path / "labels.zarr")) == 8000
