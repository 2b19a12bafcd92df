import re

import jsonschema
import kubernetes_validate
import pytest
import yaml

import dask_structures as dst
from tests.deploy.machines import DEPLOY, ROOT, documents, finish

RESOURCES = [
    resource
    for file in sorted(DEPLOY.glob("kubernetes/*.yaml"))
    for resource in documents(f"kubernetes/{file.name}")
]
BY_NAME = {(resource["kind"], resource["metadata"]["name"]): resource for resource in RESOURCES}
CLUSTER = BY_NAME["DaskCluster", "structures"]
TEMPLATES = {
    name: BY_NAME["CronJob", f"structures-{name}"]["spec"]["jobTemplate"]["spec"]["template"]
    for name in ("retrain", "label")
}
PODS = {name: CLUSTER["spec"][name]["spec"] for name in ("scheduler", "worker")}
PODS |= {name: template["spec"] for name, template in TEMPLATES.items()}


def test_resources_fit_the_kubernetes_schemas():
    """The operator passes the pods and the service on as they are."""
    made = [("Pod", PODS["scheduler"]), ("Pod", PODS["worker"])]
    made += [("Service", CLUSTER["spec"]["scheduler"]["service"])]
    resources = [{"apiVersion": "v1", "kind": kind, "spec": spec} for kind, spec in made]
    for resource in resources + [resource for resource in RESOURCES if resource is not CLUSTER]:
        kubernetes_validate.validate(resource, "1.31", strict=True)


def test_the_cluster_fits_the_operators_schema():
    found = list(ROOT.glob(".venv-operator/dask_kubernetes/**/crds/daskcluster.yaml"))
    if not found:
        pytest.skip("run: pip install --no-deps --target .venv-operator dask-kubernetes")
    definition = yaml.load(found[0].read_text("utf-8"), yaml.CSafeLoader)["spec"]
    (version,) = definition["versions"]
    assert CLUSTER["apiVersion"] == f"{definition['group']}/{version['name']}"
    jsonschema.Draft4Validator(version["schema"]["openAPIV3Schema"]).validate(CLUSTER)


def test_the_network_policy_lets_the_jobs_in_but_not_to_the_dashboard():
    rules = BY_NAME["NetworkPolicy", "structures"]["spec"]["ingress"]
    assert all(rule["from"] for rule in rules)
    for template in TEMPLATES.values():
        peer = {"podSelector": {"matchLabels": template["metadata"]["labels"]}}
        assert [rule["ports"] for rule in rules if peer in rule["from"]] == [[{"port": 8786}]]


def test_the_cron_jobs_run_on_machines_that_share_only_s3(machines, s3, towns, tmp_path):
    bucket, keys = s3.store.location / "kubernetes", s3.store.storage_options
    for file in towns.glob("*/*"):
        bucket.fs.pipe_file((bucket / str(file.relative_to(towns))).path, file.read_bytes())
    machines.replacements |= {"s3://my-bucket": bucket.url, '"manmade"': '"manmade-paper"'}
    secrets = {
        "structures-tls": {"cluster.pem": (machines.secrets / "cluster.pem").read_text()},
        "structures-storage": {
            "AWS_ACCESS_KEY_ID": keys["key"],
            "AWS_SECRET_ACCESS_KEY": keys["secret"],
            "AWS_ENDPOINT_URL": s3.endpoint,
        },
    }
    machines.wait_for(8786, start(machines, PODS["scheduler"], secrets))
    first = start(machines, PODS["retrain"], secrets)
    workers = [start(machines, PODS["worker"], secrets, DASK_WORKER_NAME=name) for name in "ab"]
    assert "Promoted version 1" in finish(first)
    again, labelling = (start(machines, PODS[name], secrets) for name in ("retrain", "label"))
    assert "Nothing new" in finish(again)
    assert "Labelled 12 images" in finish(labelling)
    assert all("Registered to:" in worker.log.read_text() for worker in workers)

    remote = dst.open_labels(bucket / "labels.zarr")
    local = dst.label(towns / "images", tmp_path / "local.zarr", bucket / "registry")
    assert list(remote) == list(local) and all(remote[name].equals(local[name]) for name in local)
    # No store, cache or model was written to any machine, where another might have found it.
    assert not [*machines.folder.rglob("zarr.json"), *machines.folder.rglob("model.json")]


def start(machines, pod, secrets, **environment):
    """What the kubelet would do with the pod's one container."""
    (container,), volumes = pod["containers"], {volume["name"]: volume for volume in pod["volumes"]}
    for source in container.get("envFrom", []):
        environment |= secrets[source["secretRef"]["name"]]
    environment |= {variable["name"]: variable["value"] for variable in container.get("env", [])}
    mounts = {}
    for mount in container["volumeMounts"]:
        volume, path = volumes[mount["name"]], mount["mountPath"]
        if "secret" in volume:
            mounts[path] = secrets[volume["secret"]["secretName"]][mount["subPath"]]
        elif "configMap" in volume:
            held = BY_NAME["ConfigMap", volume["configMap"]["name"]]["data"]
            mounts |= {f"{path}/{name}": text for name, text in held.items()}
    words = container["command"] + container["args"]
    command = [re.sub(r"\$\((\w+)\)", lambda name: environment[name[1]], word) for word in words]
    return machines.start(command, environment, mounts)
