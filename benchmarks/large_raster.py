"""Label one very large GeoTIFF with little memory, beside merely reading it on as many cores.

    python -m benchmarks.large_raster /tmp/rasters
    python -m benchmarks.large_raster /tmp/rasters --side 16000 --dtype uint16

The raster is RGB in deflated tiles of rendered towns, 3 GB at the default size. Peak memory is the
kernel's own high-water mark of each process, so this needs Linux.
"""

import argparse
import tempfile
import time
import zlib
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from pathlib import Path

import numpy as np
import rasterio
import tifffile

from benchmarks.measure import run, verdict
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
    floor = read_all(path, args.side, args.workers)
    verdict(f"rasterio reads {path.name}, {path.stat().st_size / 1e9:.1f} GB", floor, unit="s")
    limits = "--workers", args.workers, "--memory-limit", "1GB"
    for model in args.models:
        with tempfile.TemporaryDirectory(dir=args.scratch) as folder:
            done = run("label", path, folder, "--model", model, "--scale", "native", *limits)
        verdict(f"label --model {model}: {done.seconds:.1f} s", done.seconds / floor)
        verdict("  a worker's peak", done.worker_megabytes, most=1000, unit="MB")
        verdict("  the client's peak", done.client_megabytes, unit="MB")


if __name__ == "__main__":
    main()
