"""Runs the manifests' containers as processes on loopback, each in a folder of its own.

Only what ties them to a container changes: addresses, ports, the user, and mounted files' paths.
"""

import os
import re
import shlex
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil
import pytest
import yaml

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"
DOCKERFILE = (DEPLOY / "Dockerfile").read_text()
_INHERITED = ("LANG", "LD_LIBRARY_PATH", "NUMBA_CACHE_DIR", "OMP_NUM_THREADS")


def documents(name):
    return list(yaml.safe_load_all((DEPLOY / name).read_text()))


def outside_environment(home):
    """None of this machine's Dask settings or credentials."""
    return {name: os.environ[name] for name in _INHERITED if name in os.environ} | {
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        "PYTHONPATH": str(ROOT),
        "HOME": str(home),
        "TMPDIR": str(home),
        "AWS_EC2_METADATA_DISABLED": "true",
    }


class Machines:
    def __init__(self, folder, exits):
        self.folder, self._exits, self._count = folder, exits, 0
        self.secrets = folder / "secrets"
        subprocess.run([DEPLOY / "make-secrets.sh", self.secrets], check=True)
        with ExitStack() as held:
            self.ports = {
                port: held.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1]
                for port in (8786, 8787, 8888)
            }
        self.replacements = {r"0\.0\.0\.0|(?<=://)[\w-]*scheduler\b": "127.0.0.1"}
        self.replacements |= {rf"\b{port}\b": str(free) for port, free in self.ports.items()}

    def start(self, command, environment, mounts, cwd=None):
        """`mounts` has the text of each file that the container gets, by its path there."""
        self._count += 1
        root = self.folder / f"machine-{self._count}"
        source, target = re.search(r"^COPY (\S+) (/etc/\S+)", DOCKERFILE, re.M).groups()
        mounts = {target: (ROOT / source).read_text(), **mounts}

        def here(text):
            for pattern, replacement in self.replacements.items():
                text = re.sub(pattern, replacement, text)
            return re.sub(r"/(run/secrets/|job/|etc/dask)", rf"{root}/\1", text)

        for path, text in mounts.items():
            (file := root / path.lstrip("/")).parent.mkdir(parents=True, exist_ok=True)
            file.write_text(text if "secrets" in path else here(text))
        (home := root / "tmp").mkdir()
        # The image's own NUMBA_CACHE_DIR is left out, or each process would compile anew.
        variables = outside_environment(home)
        variables |= {name: here(value) for name, value in environment.items()}
        words = shlex.split(command) if isinstance(command, str) else list(command)
        if words[:2] == ["dask", "worker"]:
            words += ["--host", "127.0.0.1"]
        if words[0] == "jupyter" and os.geteuid() == 0:  # unlike the image's user
            words += ["--allow-root"]
        return self._exits.enter_context(
            running(list(map(here, words)), root / "log", cwd=cwd or home, env=variables)
        )

    def wait_for(self, port, process):
        deadline = time.monotonic() + 120
        while process.poll() is None and time.monotonic() < deadline:
            with suppress(OSError), socket.create_connection(("127.0.0.1", self.ports[port]), 1):
                return
            time.sleep(0.1)
        pytest.fail(process.log.read_text())


@contextmanager
def running(command, log, **options):
    with open(log, "wb") as output:
        process = subprocess.Popen(
            command, stdout=output, stderr=output, start_new_session=True, **options
        )
    process.log = log
    try:
        yield process
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def finish(process, code=0):
    """What it printed."""
    assert process.wait(300) == code, process.log.read_text()
    return process.log.read_text()


def listening(process):
    """The addresses on which it and its children listen."""
    parent, found = psutil.Process(process.pid), set()
    for member in parent, *parent.children(recursive=True):
        with suppress(psutil.Error):
            found |= {c.laddr.ip for c in member.net_connections() if c.status == "LISTEN"}
    return found
