"""`kill -9` a worker or the client at seeded moments, rerun, and compare with an undisturbed run.

python -m benchmarks.kill_rounds --rounds 50
"""

import argparse
import hashlib
import itertools
import os
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import dask_structures as dst
from benchmarks.measure import COMMAND, link_files
from dask_structures.api.demo import render_corpus
from dask_structures.io.images import Selection
from dask_structures.io.ingested import open_ingested
from dask_structures.io.location import Location
from dask_structures.jobs.cluster import local_cluster

COMMANDS = ("label", "ingest", "train", "retrain")
VICTIMS = ("worker", "client", "client on threads")
_JOB = """registry = "out"
[data]
images = "../towns/images"
masks = "../towns/masks"
[train]
preset = "manmade-paper"
"""


def prepare(root: Path) -> dict[str, list[str]]:
    """Make the inputs. Each command runs in a folder of its own below `root`, and writes `out`."""
    render_corpus(root / "towns", 30)
    for name, kind, count in (
        ("many", "images", 3000),
        ("images", "images", 400),
        ("masks", "masks", 400),
    ):
        link_files(sorted((root / "towns" / kind).iterdir()), root / name, count)
    return {
        "label": ["label", "../many", "out", "--model", "manmade-paper"],
        "ingest": ["ingest", "../images", "out", "--masks", "../masks"],
        "train": ["train", "../images", "out", "--masks", "../masks", "--preset", "manmade-paper"],
        "retrain": ["retrain", "job.toml"],
    }


def content(command: str, out: Path) -> object:
    """Everything that a user can read of the result."""
    if command == "train":
        return (out / "model.json").read_text(), dst.load_model(out).model_id_
    if command == "retrain":
        return dst.open_registry(out).history(), dst.load_model(out).model_id_
    digest = hashlib.blake2b()
    if command == "ingest":
        corpus = open_ingested(Location.of(out), Selection())
        for reader, mask in zip(corpus.readers(), corpus.own_masks(), strict=True):
            digest.update(reader.read().pixels.tobytes() + mask.raw(None)[0].tobytes())
        return corpus.names, digest.hexdigest()
    labels = dst.open_labels(out)
    for label, probability in labels.snapshot.reader()(labels.snapshot.table):
        digest.update(label.tobytes() + probability.tobytes())
    return labels.complete, labels.table.to_csv(), digest.hexdigest()


def start(arguments: list[str], root: Path) -> tuple[subprocess.Popen, Path]:
    """Start a command in a new folder, and return once it has begun to write."""
    folder = Path(tempfile.mkdtemp(dir=root))
    (folder / "job.toml").write_text(_JOB)
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = subprocess.Popen([*COMMAND, *arguments], cwd=folder, **quiet)
    while process.poll() is None and not list(folder.glob("out*")):
        time.sleep(0.005)
    return process, folder


def kill_rounds(root: Path, count: int, seed: int) -> Iterator[tuple[str, bool]]:
    """Yield each round's description, and whether its result equals the undisturbed one."""
    rng, commands, references = np.random.default_rng(seed), prepare(root), {}
    with local_cluster(2, None) as client:
        for round_number in range(count):
            command, victim = COMMANDS[round_number % 4], VICTIMS[round_number % 3]
            how = (
                ["--threads"] if "threads" in victim else ["--scheduler", client.scheduler.address]
            )
            arguments = [*commands[command], *how]
            if command not in references:
                process, folder = start(arguments, root)
                began = time.monotonic()
                assert process.wait() == 0
                references[command] = time.monotonic() - began, content(command, folder / "out")
            duration, expected = references[command]
            client.wait_for_workers(2)
            # A kill that comes too late proves nothing, so that round is drawn again, earlier.
            for attempt in itertools.count():
                moment = rng.uniform(0, duration / 2**attempt)
                workers = sorted(client.run(os.getpid).values())
                process, folder = start(arguments, root)
                time.sleep(moment)
                if process.poll() is None:
                    break
            os.kill(int(rng.choice(workers)) if victim == "worker" else process.pid, signal.SIGKILL)
            survived = process.wait() == 0 or victim != "worker"
            rerun = subprocess.run([*COMMAND, *arguments], cwd=folder, capture_output=True)
            finished = rerun.returncode in (0, 4 * (command == "retrain"))
            same = survived and finished and content(command, folder / "out") == expected
            yield f"{command}: {victim} killed after {moment:.2f} s", same


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    given, equal = parser.parse_args(), 0
    with tempfile.TemporaryDirectory() as scratch:
        for description, same in kill_rounds(Path(scratch), given.rounds, given.seed):
            print(description, "equal" if same else "DIFFERENT", flush=True)
            equal += same
    print(f"{equal} of {given.rounds} rounds equal the undisturbed run, bit for bit")
    raise SystemExit(equal < given.rounds)


if __name__ == "__main__":
    main()
