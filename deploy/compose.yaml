# A cluster on one machine. Run make-secrets.sh first; see docs/deploy.md.
name: dask-structures

x-common: &common
  image: dask-structures
  pull_policy: never
  user: ${STRUCTURES_USER:-1000:1000}
  init: true
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  tmpfs: [/tmp]
  secrets: [cluster.pem]
  environment: &tls
    DASK_CONFIG: /etc/dask-tls.yaml

x-member: &member
  <<: *common
  depends_on: [scheduler]
  environment: &connection
    <<: *tls
    DASK_SCHEDULER_ADDRESS: tls://scheduler:8786
  volumes:
    - ${STRUCTURES_DATA:-./data}:/data

services:
  scheduler:
    <<: *common
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    command: dask scheduler --host 0.0.0.0 --port 8786 --protocol tls --dashboard-address 0.0.0.0:8787
    ports: ["127.0.0.1:8787:8787"]
    restart: unless-stopped

  worker:
    <<: *member
    command: dask worker --nthreads 2 --memory-limit 4GB --no-dashboard --dashboard-address 127.0.0.1:0
    deploy:
      replicas: 2
    restart: unless-stopped

  # docker compose run --rm cli label photos labels.zarr
  cli:
    <<: *member
    profiles: [cli]
    entrypoint: dask-structures

  notebook:
    <<: *member
    profiles: [notebook]
    command: jupyter lab --no-browser --ip 0.0.0.0 --port 8888
    environment:
      <<: *connection
      JUPYTER_TOKEN_FILE: /run/secrets/jupyter-token
    secrets: [cluster.pem, jupyter-token]
    ports: ["127.0.0.1:8888:8888"]

secrets:
  cluster.pem:
    file: ./secrets/cluster.pem
  jupyter-token:
    file: ./secrets/jupyter-token
