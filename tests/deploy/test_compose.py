import json
import shutil
import socket
import ssl
import subprocess
import urllib.error
import urllib.request
from importlib.resources import files

import jsonschema
import pytest

import dask_structures as dst
from tests.deploy.machines import DEPLOY, DOCKERFILE, documents, finish, listening

(COMPOSE,) = documents("compose.yaml")
SERVICES = COMPOSE["services"]


def start(machines, name, *arguments, secrets=None, cwd=None):
    service, folder = SERVICES[name], secrets or machines.secrets
    mounts = {
        f"/run/secrets/{secret}": (folder.parent / COMPOSE["secrets"][secret]["file"]).read_text()
        for secret in service["secrets"]
    }
    command = service.get("command") or [service["entrypoint"], *arguments]
    return machines.start(command, service.get("environment", {}), mounts, cwd)


@pytest.fixture(scope="module")
def scheduler(machines):
    machines.wait_for(8786, process := start(machines, "scheduler"))
    return process


def test_it_fits_the_compose_specification():
    schema = files("check_jsonschema") / "builtin_schemas/vendor/compose-spec.json"
    jsonschema.validate(COMPOSE, json.loads(schema.read_text("utf-8")))


def test_ports_are_published_on_loopback_only_and_nobody_is_root():
    published = [port for service in SERVICES.values() for port in service.get("ports", [])]
    assert published and all(port.startswith("127.0.0.1:") for port in published)
    assert "\nUSER 1000" in DOCKERFILE
    assert all(service["user"].endswith(":-1000:1000}") for service in SERVICES.values())


def test_a_command_labels_on_the_cluster(machines, scheduler, own_towns, town_model, town_labels):
    worker = start(machines, "worker")
    town_model.save(own_towns / "model")
    finish(start(machines, "cli", "label", "images", "out.zarr", "--model=model", cwd=own_towns))
    labels = dst.open_labels(own_towns / "out.zarr")
    assert len(labels) == 12 and all(labels[name].equals(town_labels[name]) for name in labels)
    assert "Receive client connection" in scheduler.log.read_text()
    assert "Start worker at:      tls://" in worker.log.read_text()
    assert listening(worker) == {"127.0.0.1"}


def test_a_client_without_a_certificate_is_refused(machines, scheduler):
    def greeting(certificate):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        if certificate:
            context.load_cert_chain(certificate)
        plain = socket.create_connection(("127.0.0.1", machines.ports[8786]), 30)
        try:
            with context.wrap_socket(plain) as connection:
                return connection.recv(1)
        except (ssl.SSLError, ConnectionError):
            return b""

    assert greeting(machines.secrets / "cluster.pem")
    assert not greeting(None)


def test_the_key_of_another_cluster_gives_one_line(machines, scheduler, towns, tmp_path):
    subprocess.run([DEPLOY / "make-secrets.sh", other := tmp_path / "secrets"], check=True)
    command = start(machines, "cli", "label", f"{towns}/images", "out.zarr", secrets=other)
    (line,) = finish(command, code=1).splitlines()
    assert "cannot reach a Dask scheduler at tls://" in line


@pytest.mark.skipif(not shutil.which("jupyter-lab"), reason="JupyterLab is not installed")
def test_the_notebook_asks_for_its_token(machines):
    machines.wait_for(8888, start(machines, "notebook"))
    url = f"http://127.0.0.1:{machines.ports[8888]}/api/contents"
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with pytest.raises(urllib.error.HTTPError, match="403"):
        direct.open(url)
    token = (machines.secrets / "jupyter-token").read_text()
    assert direct.open(f"{url}?token={token}").status == 200
