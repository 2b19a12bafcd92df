import sys

import dask_structures as dst
from tests.deploy.machines import DEPLOY, finish, outside_environment, running

# Stand-ins for Slurm, which run the job script that dask-jobqueue writes.
SBATCH = """#!/bin/sh
cp "$1" "$HOME/job.sh"
bash "$HOME/job.sh" > "$HOME/job.log" 2>&1 &
echo "Submitted batch job $!"
"""
SCANCEL = '#!/bin/sh\nkill "$1"\n'


def test_a_command_runs_on_a_submitted_job(own_towns, town_model, town_labels, tmp_path):
    (home := tmp_path / "home").mkdir()
    for name, script in {"sbatch": SBATCH, "scancel": SCANCEL}.items():
        (home / name).write_text(script)
        (home / name).chmod(0o755)
    environment = outside_environment(home)
    environment["PATH"] = f"{home}:{environment['PATH']}"
    environment |= {"DASK_JOBQUEUE__SLURM__INTERFACE": "lo", "DASK_JOBQUEUE__SLURM__PROCESSES": "1"}
    town_model.save(own_towns / "model")
    command = [sys.executable, DEPLOY / "slurm/run.py", "--jobs", "1"]
    command += ["label", "images", "out.zarr", "--model", "model"]
    with running(command, tmp_path / "log", cwd=own_towns, env=environment) as process:
        assert "only: http://127.0.0.1:" in finish(process)

    labels = dst.open_labels(own_towns / "out.zarr")
    assert len(labels) == 12 and all(labels[name].equals(town_labels[name]) for name in labels)
    script = (home / "job.sh").read_text()
    assert "#SBATCH --cpus-per-task=8" in script and "MEMORY__PAUSE=False" in script
    assert "Registered to:      tls://127.0.0.1" in (home / "job.log").read_text()
    assert not list(home.rglob("cluster.pem"))
