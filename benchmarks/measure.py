"""What the whole-command benchmarks share."""

import multiprocessing
import os
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil
from PIL import Image

CORES = len(os.sched_getaffinity(0))
COMMAND = [sys.executable, "-m", "dask_structures"]


class Run(NamedTuple):
    seconds: float
    client_megabytes: float
    worker_megabytes: float
    output: str


def link_files(files: Sequence[Path], folder: Path, count: int) -> list[Path]:
    """`count` links, a thousand to a folder, that go round the files. Each is read anew."""
    targets, links = [file.resolve() for file in files], []
    for index in range(count):
        target = targets[index % len(targets)]
        link = folder / f"{index // 1000:04d}/{index:07d}{target.suffix}"
        if index % 1000 == 0:
            link.parent.mkdir(parents=True)
        link.symlink_to(target)
        links.append(link)
    return links


def seconds(function: Callable[[], object], rounds: int = 1) -> float:
    """The best of some rounds."""
    times = []
    for _ in range(rounds):
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return min(times)


def _decode(file: str) -> None:
    np.asarray(Image.open(file))


def decode_seconds(files: Sequence[Path], cores: int = CORES) -> float:
    """What a process pool needs merely to decode the files, once it has started."""
    paths = list(map(str, files))
    with multiprocessing.Pool(cores) as pool:
        pool.map(_decode, paths[:cores], 1)
        return seconds(lambda: pool.map(_decode, paths, max(1, min(250, len(paths) // 16))))


def run(*arguments: object, codes: Sequence[int] = (0,)) -> Run:
    """Time a command, start-up included, and watch its processes' peak resident memory."""
    start, peaks = time.perf_counter(), {}
    command = [*COMMAND, *map(str, arguments)]
    process = psutil.Popen(command, stdout=subprocess.PIPE, text=True)
    while True:
        try:
            output = process.communicate(timeout=0.5)[0]
            break
        except subprocess.TimeoutExpired:
            peaks |= _peaks(process)
    took = time.perf_counter() - start
    if process.returncode not in codes:
        raise SystemExit(f"{' '.join(command)} exited with {process.returncode}")
    return Run(took, peaks.pop(process.pid, np.nan), max(peaks.values(), default=np.nan), output)


def _peaks(process: psutil.Process) -> dict[int, float]:
    peaks = {}
    try:
        for member in process, *process.children():
            for line in Path(f"/proc/{member.pid}/status").read_text().splitlines():
                if line.startswith("VmHWM"):
                    peaks[member.pid] = int(line.split()[1]) * 1024 / 1e6
    except (psutil.Error, OSError):
        pass
    return peaks


def verdict(
    what: str, value: float, most: float = np.inf, least: float = 0, unit: str = "x"
) -> None:
    target = f"at most {most:g}" if most < np.inf else f"at least {least:g}" if least else ""
    outcome = target and ("met" if least <= value <= most else "MISSED")
    print(f"{what:<66}{value:9.2f} {unit:<3}{target:<15}{outcome}".rstrip(), flush=True)
