# Whoever lacks the cluster's key can neither connect nor listen in.
distributed:
  comm:
    require-encryption: true
    default-scheme: tls
    tls:
      ca-file: /run/secrets/cluster.pem
      scheduler:
        cert: /run/secrets/cluster.pem
      worker:
        cert: /run/secrets/cluster.pem
      client:
        cert: /run/secrets/cluster.pem
