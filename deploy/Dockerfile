# One image for scheduler, workers, commands and notebook. From the repository's root:
#   docker build -f deploy/Dockerfile -t dask-structures .
FROM python:3.12-slim

# rasterio's wheels link to libexpat, which slim images lack.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends libexpat1 \
    && rm -rf /var/lib/apt/lists/*

ARG EXTRAS=s3,heic
COPY . /src
RUN pip install --no-cache-dir "/src[notebook,${EXTRAS}]" \
    && useradd --uid 1000 --no-create-home structures \
    && install -d -o structures /data
# A cluster's members name this in DASK_CONFIG. A container on its own needs no key.
COPY deploy/dask-tls.yaml /etc/dask-tls.yaml

# Only /tmp need be writable, so any user id works, also on a read-only root.
ENV HOME=/tmp
ENV NUMBA_CACHE_DIR=/tmp/numba
ENV PYTHONUNBUFFERED=1
# Spares workers a page fault for every 4 kB of every image that they decode.
ENV MALLOC_MMAP_THRESHOLD_=2097152
ENV MALLOC_TOP_PAD_=4194304
# Tasks leave nothing to spill, so a worker that paused for lack of memory would never go on.
ENV DASK_DISTRIBUTED__WORKER__MEMORY__PAUSE=False
USER 1000:1000
WORKDIR /data
CMD ["dask-structures", "--help"]
