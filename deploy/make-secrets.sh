#!/bin/sh
# Usage: make-secrets.sh [FOLDER]
# Makes cluster.pem, the key and certificate that all of one cluster's processes share, and
# jupyter-token. The folder is private; its files are readable, for a container's user.
set -eu
folder=${1:-$(dirname "$0")/secrets}
mkdir -p "$folder"
chmod 700 "$folder"
cd "$folder"
openssl ecparam -genkey -name prime256v1 -noout -out key.pem
openssl req -x509 -new -key key.pem -days 3650 -subj /CN=dask-structures -out certificate.pem
cat key.pem certificate.pem > cluster.pem
rm key.pem certificate.pem
printf %s "$(openssl rand -hex 24)" > jupyter-token
chmod 644 cluster.pem jupyter-token
