"""Label photos from an S3 server on loopback, with and without added latency.

    python -m benchmarks.remote ../shared/data/corel/test/images --images 2000

It needs SeaweedFS's `weed` on PATH. Both runs go through the same proxy.
"""

import argparse
import asyncio
import tempfile
import threading
import time
from contextlib import suppress
from itertools import cycle, islice
from pathlib import Path

import dask_structures as dst
from tests.s3 import S3, serve


def start_proxy(port: int, delay: float) -> str:
    """The endpoint of a relay that holds each request back for `delay` seconds."""

    async def pump(reader: asyncio.StreamReader, writer: asyncio.StreamWriter, wait: float) -> None:
        with suppress(ConnectionError):
            while data := await reader.read(1 << 20):
                await asyncio.sleep(wait)
                writer.write(data)
                await writer.drain()
        writer.close()

    async def relay(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        answers, requests = await asyncio.open_connection("127.0.0.1", port)
        await asyncio.gather(pump(reader, requests, delay), pump(answers, writer, 0))

    loop = asyncio.new_event_loop()
    server = loop.run_until_complete(asyncio.start_server(relay, "127.0.0.1", 0))
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"


def label_seconds(s3: S3, delay: float, store: Path) -> float:
    endpoint = start_proxy(int(s3.endpoint.rpartition(":")[2]), delay)
    options = s3.source.storage_options | {"endpoint_url": endpoint}
    start = time.perf_counter()
    dst.label(dst.open_images(s3.source.url, storage_options=options), store, "manmade-paper")
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path)
    parser.add_argument("--images", type=int, default=2000)
    parser.add_argument("--latency", type=float, default=0.03, metavar="SECONDS")
    args = parser.parse_args()
    files = enumerate(islice(cycle(sorted(args.photos.iterdir())), args.images))
    with tempfile.TemporaryDirectory() as scratch, serve(Path(scratch)) as s3:
        objects = {f"source/{number:07}{file.suffix}": file.read_bytes() for number, file in files}
        s3.source.location.fs.pipe(objects, batch_size=16)
        dst.label(args.photos, Path(scratch, "warm.zarr"), "manmade-paper")
        near, far = (
            label_seconds(s3, delay, Path(scratch, f"{delay}.zarr")) for delay in (0, args.latency)
        )
    print(f"{args.images:,} images: {near:.1f} s without latency")
    print(f"with {args.latency * 1000:g} ms: {far:.1f} s, {far / near:.2f} times that")


if __name__ == "__main__":
    main()
