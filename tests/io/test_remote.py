"""Remote sources: a real S3 server, and a web server whose faults can be chosen."""

import io
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
import tifffile
from PIL import Image

from dask_structures.errors import BadImage, StructuresError
from dask_structures.io import fetching
from dask_structures.io.images import Selection, read_images
from dask_structures.io.listing import list_images
from dask_structures.io.location import Location
from dask_structures.model.grid import Window
from tests.io.samples import UTM, write_raster

LARGE = np.random.default_rng(0).integers(0, 256, (4096, 4096), np.uint8)


def png(level):
    file = io.BytesIO()
    Image.new("L", (4, 4), level).save(file, "PNG")
    return file.getvalue()


def levels(root, names, sizes):
    return [
        str(reader) if isinstance(reader, BadImage) else reader.read().pixels[0, 0]
        for reader in read_images(root, names, sizes)
    ]


@pytest.fixture(scope="module")
def large_raster(tmp_path_factory):
    path = tmp_path_factory.mktemp("large") / "a.tif"
    return write_raster(path, LARGE, tiled=True, **UTM).read_bytes()


class Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.do_GET(with_body=False)

    def do_GET(self, with_body=True):
        server = self.server
        server.before_answer()
        content = server.files.get(self.path.partition("?")[0][1:])
        if server.fault or content is None:
            return self.send_error(server.fault or 404)
        first, _, last = self.headers.get("Range", "bytes=0-").removeprefix("bytes=").partition("-")
        content = content[int(first) : int(last) + 1 if last else None]
        self.send_response(206 if "Range" in self.headers else 200)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        if with_body:
            server.sent.append(len(content))
            self.wfile.write(content)

    def log_message(self, *arguments):
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 128


@pytest.fixture
def web():
    with Server(("127.0.0.1", 0), Handler) as server:
        server.files, server.sent, server.fault, server.before_answer = {}, [], None, lambda: None
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def holding_the_first(count):
    """Answers none of the first requests until `count` are waiting, and fails if they never are."""
    places, together = threading.Semaphore(count), threading.Barrier(count, timeout=20)
    return lambda: places.acquire(blocking=False) and together.wait()


def test_reads_overlap_and_keep_their_order(web):
    web.files = {f"{level}.png": png(level) for level in range(48)}
    web.before_answer = holding_the_first(16)
    sizes = [len(content) for content in web.files.values()]
    assert levels(Location.of(web.url), list(web.files), sizes) == list(range(48))


def test_reading_ahead_is_bounded_in_bytes(web, monkeypatch):
    monkeypatch.setattr(fetching, "_BYTES_AHEAD", 3 * len(png(0)))
    web.files = {"a.png": png(0)}
    readers = read_images(Location.of(web.url), ["a.png"] * 40, [len(png(0))] * 40)
    next(readers)
    time.sleep(0.1)
    assert 1 <= len(web.sent) <= 3


def test_a_list_of_urls_shares_its_signature_without_showing_it(web, tmp_path):
    web.files = {"x/a.png": png(1), "x/y/b.png": png(2)}
    urls = [f"{web.url}/{name}?sig=secret" for name in [*web.files, "x/gone.png"]]
    (tmp_path / "urls.txt").write_text("\n".join(urls))
    listing = list_images(Location.of(tmp_path / "urls.txt"))
    assert (str(listing.root), listing.names) == (f"{web.url}/x/", ["a.png", "gone.png", "y/b.png"])
    assert levels(listing.root, listing.names, listing.sizes) == [1, "the file does not exist", 2]


@pytest.mark.parametrize("status", [403, 429, 503])
@pytest.mark.parametrize("name", ["a.png", "a.tif"])
def test_a_refusal_is_never_held_against_a_file(web, large_raster, name, status):
    web.files, web.fault = {"a.png": png(0), "a.tif": large_raster}, status
    with pytest.raises(OSError, match=str(status)) as caught:
        levels(Location.of(f"{web.url}?sig=secret"), [name], [len(web.files[name])])
    assert "secret" not in str(caught.value)
    with pytest.raises(StructuresError, match=f"cannot list {web.url}/{name}: status {status}$"):
        list_images(Location.of(f"{web.url}/{name}?sig=secret"))


def test_a_large_raster_is_read_by_range_and_faults_pass_through_gdal(web, large_raster, capfd):
    web.files = {"a.tif": large_raster}
    listing = list_images(Location.of(f"{web.url}/a.tif"))
    for reader in read_images(listing.root, listing.names, listing.sizes):
        assert reader.header.georeference.pixel_size == pytest.approx(0.5, rel=0.01)
        window = Window(2100, 300, 100, 300)
        np.testing.assert_array_equal(reader.read(None, window).pixels, LARGE[window.slices])
        assert sum(web.sent) < len(large_raster) / 3
        web.fault = 503
        with pytest.raises(Exception, match="503") as caught:
            reader.read(None, Window(3500, 0, 100, 100))
        assert not isinstance(caught.value, StructuresError)
    assert capfd.readouterr().err == ""


def test_the_requests_for_a_window_overlap(web, large_raster):
    web.files = {"a.tif": large_raster}
    for reader in read_images(Location.of(web.url), ["a.tif"], [len(large_raster)]):
        web.before_answer = holding_the_first(8)
        window = Window(1000, 0, 3000, 4096)
        np.testing.assert_array_equal(reader.read(None, window).pixels, LARGE[window.slices])
    assert sum(web.sent) <= len(large_raster)


def test_a_remote_page_can_be_chosen(web):
    file = io.BytesIO()
    tifffile.imwrite(file, np.stack([LARGE[:2048], LARGE[2048:]]), photometric="minisblack")
    web.files = {"a.tif": file.getvalue()}
    for reader in read_images(
        Location.of(web.url), ["a.tif"], [len(file.getvalue())], Selection(page=2)
    ):
        np.testing.assert_array_equal(reader.read().pixels, LARGE[2048:])


def test_a_truncated_remote_raster_is_a_bad_image(web, large_raster):
    web.files = {"a.tif": large_raster[: 12 << 20]}
    with pytest.raises(BadImage, match="truncated"):
        levels(Location.of(web.url), ["a.tif"], [12 << 20])


def test_s3_is_listed_and_read_with_its_own_credentials(s3, large_raster):
    root = s3.source.location / "reading [1]"
    files = {
        "a [1].png": png(1),
        "deep/café #1.PNG": png(2),
        "empty.jpg": b"",
        "z.tif": large_raster,
    }
    for name, content in (files | {"._a.png": b"x", "out.zarr/a.png": b"x"}).items():
        root.fs.pipe_file((root / name).path, content)
    listing = list_images(root)
    assert listing.names == list(files)
    expected = [1, 2, "the file is empty", LARGE[0, 0]]
    assert levels(listing.root, listing.names, listing.sizes) == expected
    assert levels(root, ["gone.png"], [9]) == ["the file does not exist"]
    assert (
        list_images(root / "*.png").names == list_images(root / "a [1].png").names == ["a [1].png"]
    )

    root.fs.pipe_file((root / "a [1].png").path, png(3))
    assert (list_images(root).stamps != listing.stamps).tolist() == [True, False, False, False]

    stranger = Location.of(root.url, s3.store.storage_options)
    with pytest.raises(StructuresError, match="cannot list s3://source/reading"):
        list_images(stranger)
    for name in ("a [1].png", "z.tif"):
        with pytest.raises(PermissionError):
            levels(stranger, [name], [len(files[name])])


def test_s3_says_when_there_is_nothing(s3):
    with pytest.raises(StructuresError, match="does not exist"):
        list_images(s3.source.location / "gone")


def test_s3_is_listed_beyond_its_first_page(s3):
    root = s3.source.location / "many"
    names = [f"{index:04}.jpg" for index in range(1010)]
    root.fs.pipe({(root / name).path: b"" for name in names})
    assert list_images(root).names == names
