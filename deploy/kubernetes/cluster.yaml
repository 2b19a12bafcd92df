# A cluster for the Dask operator. It needs two secrets; see docs/deploy.md.
apiVersion: kubernetes.dask.org/v1
kind: DaskCluster
metadata:
  name: structures
spec:
  scheduler:
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        fsGroup: 1000
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: scheduler
          image: registry.example.com/dask-structures:0.1.0
          command: [dask, scheduler]
          args: [--host, 0.0.0.0, --port, "8786", --protocol, tls, --dashboard-address, "0.0.0.0:8787"]
          ports:
            - {name: tcp-comm, containerPort: 8786}
            - {name: http-dashboard, containerPort: 8787}
          readinessProbe:
            httpGet: {port: http-dashboard, path: /health}
          resources:
            requests: {cpu: 500m, memory: 1Gi}
          env:
            - {name: DASK_CONFIG, value: /etc/dask-tls.yaml}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tls, mountPath: /run/secrets/cluster.pem, subPath: cluster.pem, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: tls, secret: {secretName: structures-tls}}
        - {name: tmp, emptyDir: {}}
    service:
      type: ClusterIP
      selector:
        dask.org/cluster-name: structures
        dask.org/component: scheduler
      ports:
        - {name: tcp-comm, protocol: TCP, port: 8786, targetPort: tcp-comm}
        - {name: http-dashboard, protocol: TCP, port: 8787, targetPort: http-dashboard}
  worker:
    replicas: 4
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        fsGroup: 1000
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: worker
          image: registry.example.com/dask-structures:0.1.0
          command: [dask, worker]
          args:
            - --name=$(DASK_WORKER_NAME)
            - --nthreads=2
            - --memory-limit=4GB
            - --no-dashboard
            - --dashboard-address=127.0.0.1:0
          resources:
            requests: {cpu: "2", memory: 4Gi}
            limits: {memory: 4Gi}
          env:
            - {name: DASK_CONFIG, value: /etc/dask-tls.yaml}
            # The operator would give an address without TLS.
            - {name: DASK_SCHEDULER_ADDRESS, value: "tls://structures-scheduler:8786"}
          envFrom:
            - secretRef: {name: structures-storage}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tls, mountPath: /run/secrets/cluster.pem, subPath: cluster.pem, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: tls, secret: {secretName: structures-tls}}
        - {name: tmp, emptyDir: {}}
---
# The dashboard has no login. Only the operator, which asks it before it removes workers, and
# `kubectl port-forward` get through.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: structures
spec:
  podSelector:
    matchLabels: {dask.org/cluster-name: structures}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {dask.org/cluster-name: structures}
    - from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: structures-client}
      ports: [{port: 8786}]
    - from:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: dask-operator}
          podSelector:
            matchLabels: {app.kubernetes.io/name: dask-kubernetes-operator}
      ports: [{port: 8786}, {port: 8787}]
