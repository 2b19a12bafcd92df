"""Workers that die or hang, storage that goes away, and clusters that cannot do the work."""

import signal
import subprocess
import threading
import time
from functools import partial

import dask
import psutil
import pytest
from distributed import Client, LocalCluster

import dask_structures as dst
from dask_structures.io.store import Store
from dask_structures.jobs import cluster as checks
from dask_structures.jobs import faults
from tests import helpers
from tests.helpers import COMMAND, CRASH, HANG, assert_same_labels, trapped, write_trap


def assert_towns_labelled(labels, town_labels):
    assert list(labels) == list(town_labels)
    for name, expected in town_labels.items():
        assert labels[name].equals(expected)


def test_an_image_that_crashes_its_worker_is_isolated(own_towns, tmp_path, town_model, town_labels):
    write_trap(own_towns / "images/town-005 crash.png", CRASH)
    with (
        dask.config.set({"distributed.scheduler.allowed-failures": 0}),
        checks.local_cluster(2, None),
    ):
        labels = dst.label(own_towns / "images", tmp_path / "labels.zarr", trapped(town_model))
    assert labels.failures == {"town-005 crash.png": "it crashes the worker that reads it"}
    assert_towns_labelled(labels, town_labels)


def test_an_image_that_hangs_is_given_up(own_towns, tmp_path, town_model, town_labels):
    write_trap(own_towns / "images/town-005 hang.png", HANG)
    labels = dst.label(
        own_towns / "images", tmp_path / "labels.zarr", trapped(town_model), image_timeout=2
    )
    helpers.release_hung.set()
    assert labels.failures == {"town-005 hang.png": "it took over 2 s, and was given up as hung"}
    assert_towns_labelled(labels, town_labels)


def test_a_store_that_is_briefly_away_is_waited_for(
    towns, tmp_path, town_model, town_labels, monkeypatch
):
    for method in "write_record", "write_table", "record_ids":
        outages, original = [1, 1], getattr(Store, method)

        def flaky(*args, outages=outages, original=original):
            if outages and outages.pop():
                raise ConnectionResetError
            return original(*args)

        monkeypatch.setattr(Store, method, flaky)
    monkeypatch.setattr(faults, "PAUSES", (0,) * 4)
    assert_same_labels(
        dst.label(towns / "images", tmp_path / "labels.zarr", town_model), town_labels
    )


def test_work_waits_for_a_first_worker(towns, tmp_path, town_model, town_labels):
    with (
        LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0") as empty,
        Client(empty),
    ):
        threading.Timer(0.5, empty.scale, [1]).start()
        labels = dst.label(towns / "images", tmp_path / "labels.zarr", town_model)
    assert_same_labels(labels, town_labels)


def test_workers_must_match_the_release_and_see_the_files(cluster, towns, tmp_path, town_model):
    def blind(root):
        from fsspec.implementations.local import LocalFileSystem as fs

        strip = fs._strip_protocol
        fs._strip_protocol = staticmethod(lambda path: strip(path).replace(root, "/nowhere"))

    def pose_as(version):
        __import__("dask_structures").__version__ = version

    def run():
        return dst.label(towns / "images", tmp_path / "labels.zarr", town_model)

    cluster.run(pose_as, "0.0.0")
    with pytest.raises(dst.StructuresError, match=r"has dask-structures 0\.0\.0"):
        run()
    cluster.run(pose_as, dst.__version__)
    for hidden in towns / "images", tmp_path / "labels.zarr":
        cluster.run(blind, str(hidden))
        with pytest.raises(dst.StructuresError, match=f"a worker cannot see {hidden}"):
            run()


def test_our_cluster_listens_on_loopback_only():
    for port in None, 0:
        with checks.local_cluster(1, port):
            processes = [psutil.Process(), *psutil.Process().children()]
            sockets = [
                s
                for p in processes
                if "python" in p.name() or p == processes[0]
                for s in p.net_connections()
            ]
            assert {s.laddr.ip for s in sockets if s.status == "LISTEN"} == {"127.0.0.1"}


@pytest.mark.parametrize("how", ["--threads", "--processes"])
def test_ctrl_c_stops_a_run_and_leaves_no_process(towns, tmp_path, how):
    (tmp_path / "images").mkdir()
    for index in range(20_000):
        (tmp_path / f"images/{index}.jpg").symlink_to(towns / "images/town-000.jpg")
    command = [*COMMAND, "label", "images", "labels.zarr", how]
    # Tests that a shell runs in the background would pass on its order to ignore Ctrl-C.
    listen = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    run = psutil.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True, preexec_fn=listen)
    while len(list(tmp_path.glob("labels.zarr/done/*.json"))) < 2:
        assert run.poll() is None
        time.sleep(0.02)
    children = run.children()
    run.send_signal(signal.SIGINT)
    said = run.communicate(timeout=60)[1]
    assert run.returncode == 130 and "Interrupted" in said and "Traceback" not in said
    alive = psutil.wait_procs(children, timeout=10)[1]
    assert [child for child in alive if child.status() != psutil.STATUS_ZOMBIE] == []
    with pytest.warns(UserWarning, match="unfinished"):
        assert 0 < len(dst.open_labels(tmp_path / "labels.zarr")) < 20_000
