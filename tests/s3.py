"""A real S3 server on loopback: SeaweedFS, with two buckets that no one key can both reach."""

import json
import shutil
import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

import pytest

from dask_structures.io.location import Location

SERVICES = ("master", "volume", "filer", "s3")


class Bucket(NamedTuple):
    url: str
    storage_options: dict

    @property
    def location(self):
        return Location.of(self.url, self.storage_options)


class S3(NamedTuple):
    endpoint: str
    source: Bucket
    store: Bucket


@pytest.fixture(scope="session")
def s3(tmp_path_factory):
    if shutil.which("weed") is None:
        pytest.skip("SeaweedFS's `weed` is not on PATH")
    with serve(tmp_path_factory.mktemp("s3")) as server:
        yield server


@contextmanager
def serve(folder):
    identities = [_identity("admin", ["Admin", "Read", "Write", "List"])] + [
        _identity(name, [f"{action}:{name}" for action in ("Read", "Write", "List")])
        for name in ("source", "store")
    ]
    (folder / "identities.json").write_text(json.dumps({"identities": identities}))
    flags = [f"-{service}.port{kind}" for service in SERVICES for kind in ("", ".grpc")]
    ports = dict(zip(flags, _free_ports(len(flags)), strict=True))
    endpoint = f"http://127.0.0.1:{ports['-s3.port']}"
    command = [
        *("weed", "server", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1"),
        *("-master.telemetry=false", "-master.peers=none", "-master.volumeSizeLimitMB=64"),
        *("-s3", "-s3.port.iceberg=0", "-s3.config=identities.json"),
        *("-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock"),
        *("-volume.max=100", "-volume.preStopSeconds=0"),
        *(f"{flag}={port}" for flag, port in ports.items()),
    ]
    with pytest.MonkeyPatch.context() as patch, open(folder / "log", "wb") as log:
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        server = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)
        try:
            _wait_until_listening(server, ports["-s3.port"], folder / "log")
            admin = Location.of("s3://", _options("admin", endpoint)).fs
            buckets = []
            for name in ("source", "store"):
                admin.mkdir(name)
                _make_room(admin, name)
                buckets.append(Bucket(f"s3://{name}", _options(name, endpoint)))
            yield S3(endpoint, *buckets)
        finally:
            server.kill()
            server.wait()


def _make_room(fs, bucket):
    """A bucket's first writes wait for its volumes, and fail if many arrive at once."""
    fs.pipe_file(f"{bucket}/first", bytes(1 << 16))
    fs.rm_file(f"{bucket}/first")


def _identity(name, actions):
    keys = {"accessKey": f"dummy-{name}-key", "secretKey": f"dummy-{name}-secret"}
    return {"name": name, "credentials": [keys], "actions": actions}


def _options(name, endpoint):
    return {"key": f"dummy-{name}-key", "secret": f"dummy-{name}-secret", "endpoint_url": endpoint}


def _free_ports(count):
    with ExitStack() as stack:
        held = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [listener.getsockname()[1] for listener in held]


def _wait_until_listening(server, port, log):
    deadline = time.monotonic() + 60
    while server.poll() is None and time.monotonic() < deadline:
        try:
            socket.create_connection(("127.0.0.1", port), timeout=1).close()
            return
        except OSError:
            time.sleep(0.1)
    pytest.fail(f"SeaweedFS did not start:\n{log.read_text()[-2000:]}")
