"""Label photos from an S3 server on loopback, with and without latency, beside fetching them.

    python -m benchmarks.remote ../shared/data/corel/test/images

It needs SeaweedFS's `weed` on PATH. Both runs go through the same proxy.
"""

import argparse
import asyncio
import tempfile
import threading
from contextlib import suppress
from itertools import cycle, islice
from pathlib import Path

import dask_structures as dst
from benchmarks.measure import seconds, verdict
from tests.s3 import S3, Bucket, serve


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


def both_seconds(s3: S3, delay: float, names: list[str], store: Path) -> tuple[float, float]:
    """To label the objects, and for s3fs merely to fetch them."""
    endpoint = start_proxy(int(s3.endpoint.rpartition(":")[2]), delay)
    source = Bucket(s3.source.url, s3.source.storage_options | {"endpoint_url": endpoint})
    corpus = dst.open_images(source.url, storage_options=source.storage_options)
    labelling = seconds(lambda: dst.label(corpus, store, "manmade-paper"))
    starts, ends = [0] * len(names), [None] * len(names)  # which spares a request for each size
    fs = source.location.fs
    return labelling, seconds(lambda: fs.cat_ranges(names, starts, ends, batch_size=64))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path)
    parser.add_argument("--images", type=int, default=4000)
    parser.add_argument("--latency", type=float, default=0.03, metavar="SECONDS")
    args = parser.parse_args()
    files = enumerate(islice(cycle(sorted(args.photos.iterdir())), args.images))
    with tempfile.TemporaryDirectory() as scratch, serve(Path(scratch)) as s3:
        objects = {f"source/{number:07}{file.suffix}": file.read_bytes() for number, file in files}
        s3.source.location.fs.pipe(objects, batch_size=16)
        dst.label(args.photos, Path(scratch, "warm.zarr"), "manmade-paper")
        for delay in 0, args.latency:
            ours, floor = both_seconds(s3, delay, list(objects), Path(scratch, f"{delay}.zarr"))
            verdict(f"label with {delay * 1000:g} ms: {ours:.1f} s, against fetching", ours / floor)


if __name__ == "__main__":
    main()
