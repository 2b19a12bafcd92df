"""Label one very large GeoTIFF with little memory, beside merely reading it on as many cores.

    python -m benchmarks.large_raster /tmp/rasters
    python -m benchmarks.large_raster /tmp/rasters --side 16000 --dtype uint16

The raster is RGB in deflated tiles of rendered towns, 3 GB at the default size. Peak memory is the
kernel's own high-water mark of each process, so this needs Linux.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import time
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import product
from pathlib import Path

import numpy as np
import psutil
import rasterio
import tifffile

from dask_structures.io.rasters import allow_ungeoreferenced
from dask_structures.model.scenes.town import render_town

BLOCK, WINDOW, SCENES = 512, 2048, 16


def write_raster(path: Path, side: int, dtype: str) -> None:
    """Only a few tiles are compressed. The file repeats their bytes, and readers decode each."""
    rng, tiles = np.random.default_rng(0), []
    for seed in range(SCENES):
        pixels = render_town(seed, (BLOCK, BLOCK))[0].astype(dtype)
        if dtype == "uint16":  # 12 bits, as from a sensor
            pixels = pixels * 16 + rng.integers(16, size=pixels.shape, dtype=np.uint16)
        tiles.append(zlib.compress(pixels.tobytes()))
    chosen = rng.integers(SCENES, size=(-(-side // BLOCK)) ** 2)
    tifffile.imwrite(
        path,
        (tiles[index] for index in chosen),
        shape=(side, side, 3),
        dtype=dtype,
        tile=(BLOCK, BLOCK),
        compression="zlib",
        photometric="rgb",
        bigtiff=True,
    )
    with rasterio.open(path, "r+") as raster:
        raster.crs = "EPSG:32616"
        raster.transform = rasterio.Affine(0.5, 0, 500_000, 0, -0.5, 3_700_000)


def read_all(path: Path, side: int, workers: int) -> float:
    def read(corner: tuple[int, int]) -> None:
        with rasterio.open(path) as raster:
            raster.read(window=rasterio.windows.Window(*corner, WINDOW, WINDOW))

    start = time.perf_counter()
    with ThreadPoolExecutor(workers) as pool:
        list(pool.map(read, product(range(0, side, WINDOW), repeat=2)))
    return time.perf_counter() - start


def run_watched(command: list[str]) -> tuple[float, int, list[int]]:
    """Seconds, and the peak bytes of the client and of every worker that it ever had."""
    start, peaks = time.perf_counter(), {}
    client = psutil.Popen(command, stdout=subprocess.DEVNULL)
    while client.poll() is None:
        with suppress(psutil.Error, OSError):
            workers = [p for p in client.children(True) if "spawn_main" in " ".join(p.cmdline())]
            for process in client, *workers:
                status = Path(f"/proc/{process.pid}/status").read_text()
                if found := re.search(r"VmHWM:\s*(\d+)", status):
                    peaks[process.pid] = int(found[1]) * 1024
        time.sleep(0.2)
    if client.returncode:
        raise SystemExit(f"label ended with {client.returncode}")
    return time.perf_counter() - start, peaks.pop(client.pid), list(peaks.values())


def cpu_seconds() -> float:
    """Of this process and those that have ended below it."""
    return sum(os.times()[:4])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("--side", type=int, default=40_000)
    parser.add_argument("--dtype", choices=["uint8", "uint16"], default="uint8")
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--models", nargs="*", default=["manmade", "local"])
    args = parser.parse_args()
    allow_ungeoreferenced()
    args.scratch.mkdir(parents=True, exist_ok=True)
    path = args.scratch / f"{args.side}-{args.dtype}.tif"
    if not path.exists():
        write_raster(path, args.side, args.dtype)
    before = cpu_seconds()
    floor, floor_cpu = read_all(path, args.side, args.workers), cpu_seconds() - before
    print(f"{path.name}, {path.stat().st_size / 1e9:.1f} GB")
    print(f"rasterio's read: {floor:.1f} s, {floor_cpu:.1f} s of CPU")
    for model in args.models:
        before = cpu_seconds()
        with tempfile.TemporaryDirectory(dir=args.scratch) as folder:
            seconds, client, workers = run_watched(
                [
                    *(sys.executable, "-m", "dask_structures", "label", str(path)),
                    *(f"{folder}/labels.zarr", "--model", model, "--scale", "native"),
                    *("--workers", str(args.workers), "--memory-limit", "1GB"),
                ]
            )
        peaks = ", ".join(f"{peak / 1e6:.0f}" for peak in workers)
        cpu = cpu_seconds() - before
        print(
            f"{model}: {seconds:.1f} s ({seconds / floor:.2f} times the read), "
            f"{cpu:.1f} s of CPU ({cpu / floor_cpu:.2f} times); "
            f"peak MB of the workers {peaks}, of the client {client / 1e6:.0f}"
        )


if __name__ == "__main__":
    main()
