# The size of one worker job. Override it, and add your queue, account and interface, in
# ~/.config/dask/jobqueue.yaml.
jobqueue:
  slurm:
    name: dask-structures
    cores: 8
    processes: 4
    memory: 16GB
    walltime: "04:00:00"
    # Tasks leave nothing to spill, so a worker that paused for lack of memory would never go on.
    job-script-prologue: ["export DASK_DISTRIBUTED__WORKER__MEMORY__PAUSE=False"]
