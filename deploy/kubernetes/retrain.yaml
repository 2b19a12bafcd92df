# Retrain every night, on the cluster of cluster.yaml.
apiVersion: v1
kind: ConfigMap
metadata:
  name: structures-job
data:
  job.toml: |
    registry = "s3://my-bucket/registry"

    [data]
    images = "s3://my-bucket/images"
    masks = "s3://my-bucket/masks"
    classes = ["natural", "man-made"]

    [train]
    preset = "manmade"
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: structures-retrain
spec:
  schedule: "0 2 * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 3
      activeDeadlineSeconds: 72000
      podFailurePolicy:
        rules:
          # A rejection shows as a failed Job. Another try would only find nothing new.
          - action: FailJob
            onExitCodes: {operator: In, values: [5]}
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
            - name: retrain
              image: registry.example.com/dask-structures:0.1.0
              command: [sh, -c]
              args:
                - |
                  dask-structures retrain /job/job.toml
                  code=$?
                  [ $code -eq 4 ] || exit $code  # 4: nothing new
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
                - {name: job, mountPath: /job, readOnly: true}
          volumes:
            - {name: tls, secret: {secretName: structures-tls}}
            - {name: tmp, emptyDir: {}}
            - {name: job, configMap: {name: structures-job}}
