# Label new images every morning, and all of them once another model has become current.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: structures-label
spec:
  schedule: "0 6 * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 3
      activeDeadlineSeconds: 72000
      podFailurePolicy:
        rules:
          # Some images failed, and the rest are labelled.
          - action: FailJob
            onExitCodes: {operator: In, values: [3]}
          - action: Ignore
            onPodConditions: [{type: DisruptionTarget, status: "True"}]
      template:
        metadata:
          labels: {app.kubernetes.io/name: structures-client}
        spec:
          restartPolicy: Never
          automountServiceAccountToken: false
          securityContext:
            runAsNonRoot: true
            runAsUser: 1000
            fsGroup: 1000
            seccompProfile: {type: RuntimeDefault}
          containers:
            - name: label
              image: registry.example.com/dask-structures:0.1.0
              command: [dask-structures, label]
              args:
                - s3://my-bucket/images
                - s3://my-bucket/labels.zarr
                - --model=s3://my-bucket/registry
                - --relabel
              resources:
                requests: {cpu: 500m, memory: 2Gi}
              env:
                - {name: DASK_CONFIG, value: /etc/dask-tls.yaml}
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
