"""Run a dask-structures command on workers that Slurm starts, under a key made for this run.

python deploy/slurm/run.py --jobs 4 label photos labels.zarr
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import dask.config
import yaml
from dask_jobqueue import SLURMCluster
from distributed.security import Security

HERE = Path(__file__).resolve().parent


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--jobs", type=int, default=4, help="how many worker jobs to submit")
    parser.add_argument("command", nargs=argparse.REMAINDER, help="such as: retrain JOB.toml")
    arguments = parser.parse_args()
    dask.config.update_defaults(yaml.safe_load((HERE / "jobqueue.yaml").read_text()))
    # Workers read the key from the home folder, which the nodes share.
    with tempfile.TemporaryDirectory(prefix=".dask-structures-", dir=Path.home()) as secrets:
        subprocess.run(["sh", HERE.parent / "make-secrets.sh", secrets], check=True)
        key = f"{secrets}/cluster.pem"
        with start_cluster(key) as cluster:
            cluster.scale(jobs=arguments.jobs)
            print(f"Dashboard, on this node only: {cluster.dashboard_link}", file=sys.stderr)
            environment = os.environ | {
                "DASK_SCHEDULER_ADDRESS": cluster.scheduler_address,
                "DASK_DISTRIBUTED__COMM__TLS__CA_FILE": key,
                "DASK_DISTRIBUTED__COMM__TLS__CLIENT__CERT": key,
                "DASK_DISTRIBUTED__COMM__TLS__CLIENT__KEY": key,
            }
            command = [sys.executable, "-m", "dask_structures", *arguments.command]
            return subprocess.run(command, env=environment).returncode


def start_cluster(key: str) -> SLURMCluster:
    roles = ("scheduler", "worker", "client")
    files = {f"tls_{role}_{part}": key for role in roles for part in ("cert", "key")}
    return SLURMCluster(
        security=Security(require_encryption=True, tls_ca_file=key, **files),
        scheduler_options=dask.config.get("jobqueue.slurm.scheduler-options")
        | {"dashboard_address": "127.0.0.1:0"},
        worker_extra_args=[
            *dask.config.get("jobqueue.slurm.worker-extra-args"),
            *("--no-dashboard", "--dashboard-address", "127.0.0.1:0"),
        ],
    )


if __name__ == "__main__":
    sys.exit(main())
