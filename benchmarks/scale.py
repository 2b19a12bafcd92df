"""Time and memory as the corpus grows, on linked Corel photos, with 1 GB per worker process.

python -m benchmarks.scale ../shared/data/corel label --images 1000000
python -m benchmarks.scale ../shared/data/corel train --images 100000
python -m benchmarks.scale ../shared/data/corel overheads --images 100000
"""

import argparse
import pickle
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil
from distributed import Client
from distributed.utils import open_port

import dask_structures as dst
from benchmarks.measure import CORES, Run, link_files, run, seconds, verdict
from dask_structures.io.location import Location
from dask_structures.io.model_lookup import find_model
from dask_structures.jobs import dispatch
from dask_structures.jobs.fill import Filling, RunOptions
from dask_structures.jobs.label import plan_labelling

LIMITED = "--memory-limit", "1GB"
_FETCH = """
import sys, time
start = time.perf_counter()
import dask_structures as dst
dst.open_labels(sys.argv[1])[sys.argv[2]].label.values
print(time.perf_counter() - start)
"""


def report(what: str, done: Run) -> None:
    verdict(what, done.seconds, unit="s")
    verdict("  the client's peak, with the scheduler", done.client_megabytes, most=1000, unit="MB")
    verdict("  a worker's peak", done.worker_megabytes, most=1000, unit="MB")


def link_set(corel: Path, folder: Path, count: int, kinds: tuple[str, ...] = ("images",)) -> Path:
    for kind in kinds:
        link_files(sorted((corel / "train" / kind).iterdir()), folder / kind, count)
    return folder


def label(corel: Path, scratch: Path, count: int) -> None:
    one = next((corel / "train/images").iterdir())
    run("label", one, scratch / "compiled", "--model", "manmade-paper")
    start_up = run("label", one, scratch / "compiled", "--model", "manmade-paper").seconds
    times = []
    for size in count // 10, count:
        folder = link_set(corel, scratch / str(size), size)
        command = "label", folder / "images", folder / "labels.zarr", "--model", "manmade-paper"
        done = run(*command, *LIMITED)
        assert f"Labelled {size:,} images" in done.output
        report(f"label {size:,} images", done)
        times.append(done.seconds)
        again = run(*command).seconds
        verdict(
            f"  an unchanged rerun, {again:.1f} s, start-up aside",
            (again - start_up) / done.seconds,
            most=0.1,
        )
    verdict("ten times the images take", times[1] / times[0], most=11)
    name = f"{count // 2000:04d}/{count // 2:07d}.jpg"
    fetch = subprocess.check_output([sys.executable, "-c", _FETCH, folder / "labels.zarr", name])
    verdict(
        "a new process imports, opens the store and fetches one image", float(fetch), 2, unit="s"
    )
    (folder / "images/0000/new.jpg").symlink_to(one.resolve())
    added = run(*command)
    assert "Labelled 1 image" in added.output
    verdict("adding one image", added.seconds, unit="s")
    verdict("  the client's peak", added.client_megabytes, most=1000, unit="MB")


def train(corel: Path, scratch: Path, count: int) -> None:
    def command(folder: Path, *how: str) -> Run:
        model = Path(tempfile.mkdtemp(dir=scratch), "model")
        masks = "--masks", folder / "masks"
        return run("train", folder / "images", model, *masks, "--preset", "manmade-paper", *how)

    command(corel / "train")
    verdict(
        "train manmade-paper on Corel's own 108 photos", command(corel / "train").seconds, unit="s"
    )
    tenth, whole = (
        link_set(corel, scratch / str(n), n, ("images", "masks")) for n in (count // 10, count)
    )
    one, two = (command(tenth, "--workers", workers).seconds for workers in "12")
    verdict(f"{count // 10:,} images: 2 threads, {two:.1f} s, against 1", one / two, least=1.8)
    small, large = command(tenth, *LIMITED), command(whole, *LIMITED)
    report(f"train on {count // 10:,} images", small)
    report(f"train on {count:,} images", large)
    verdict("ten times the images take", large.seconds / small.seconds, most=11)
    alone = command(whole, *LIMITED, "--workers", "1").seconds
    verdict(
        f"{CORES} processes against 1, which takes {alone:.0f} s",
        alone / large.seconds,
        least=0.9 * CORES,
    )


def overheads(corel: Path, scratch: Path, count: int) -> None:
    """CPU time of the client and of a scheduler in its own process, and the limits that follow."""
    folder, address = link_set(corel, scratch, count), f"tcp://127.0.0.1:{open_port('127.0.0.1')}"
    dask, quiet = [sys.executable, "-m", "dask"], {"stderr": subprocess.DEVNULL}
    local = ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    scheduler = psutil.Popen([*dask, "scheduler", "--host", address, *local], **quiet)
    worker = [
        *dask,
        "worker",
        address,
        "--host",
        "127.0.0.1",
        "--no-nanny",
        "--nthreads",
        "1",
        *local,
    ]
    workers = [psutil.Popen(worker, **quiet) for _ in range(CORES)]
    images, model = dst.open_images(folder / "images").list_images(), find_model("manmade-paper")

    def cpu() -> np.ndarray:
        used = [sum(process.cpu_times()[:2]) for process in (scheduler, *workers)]
        return np.array([time.process_time(), used[0], sum(used[1:])])

    def feed(n_images: int, per_task: int) -> tuple[int, np.ndarray, Filling]:
        """Tasks, and the CPU seconds of client, scheduler and workers while they ran."""
        dispatch.MOST_IMAGES, store = per_task, Location.of(tempfile.mkdtemp(dir=scratch))
        plan = plan_labelling(images.take(np.arange(n_images)), store, model, RunOptions())
        plan.announce()
        before = cpu()
        plan.dispatch("label")
        return len(plan.store.record_ids()), cpu() - before, plan

    try:
        with Client(address) as client:
            client.wait_for_workers(CORES)
            usual = dispatch.MOST_IMAGES
            feed(100, 1)
            n_small, small, _ = feed(2000, 1)
            _, large, plan = feed(count, usual)
    finally:
        for process in scheduler, *workers:
            process.kill()
    per_task, work_per_image = small / n_small, large[2] / count
    batch = np.arange(min(count, usual))
    longest = usual * work_per_image
    packing = seconds(lambda: pickle.dumps(images.take(batch)), 20)
    serial = seconds(dst.open_images(folder / "images").list_images) + seconds(plan.publish)
    verdict("the scheduler's CPU per task", per_task[1] * 1e3, unit="ms")
    verdict("the client's CPU per task, with its names", (per_task[0] + packing) * 1e3, unit="ms")
    verdict("a worker's CPU per image", work_per_image * 1e3, unit="ms")
    verdict("the client's listing and publishing, per image", serial / count * 1e6, unit="us")
    print(f"Estimates, for the longest tasks, of {longest:.1f} s:")
    verdict("  cores that the scheduler can feed", longest / per_task[1], least=1000, unit="")
    verdict(
        "  cores that the client can feed", longest / (per_task[0] + packing), least=1000, unit=""
    )
    verdict(
        "  cores at which listing and publishing are half a run",
        large[2] / serial,
        least=1000,
        unit="",
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corel", type=Path)
    parser.add_argument("job", choices=["label", "train", "overheads"])
    parser.add_argument("--images", type=int, default=100_000)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        globals()[given.job](given.corel, Path(scratch), given.images)


if __name__ == "__main__":
    main()
