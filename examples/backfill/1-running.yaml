# `old` takes 8 of the 12 CPUs of the sandbox's ordinary nodes, until its Job's deadline ends it after a minute.
# This file replaces the sandbox's queues. `kubectl delete -f` on this folder brings the default ones back within about 30 s.
# The order of arrival matters, so apply the files one at a time:
#
#   kubectl apply -f examples/backfill/1-running.yaml
#   kubectl apply -f examples/backfill/2-gang.yaml
#   kubectl apply -f examples/backfill/3-latecomers.yaml
#   moorage apps
#   moorage explain long
apiVersion: v1
kind: ConfigMap
metadata:
  name: yunikorn-configs
  namespace: yunikorn
data:
  queues.yaml: |
    partitions:
      - name: default
        queues:
          - name: root
            submitacl: "*"
            queues:
              - name: default
                properties:
                  moorage.backfill: arrival
---
apiVersion: batch/v1
kind: Job
metadata:
  name: old
spec:
  activeDeadlineSeconds: 60
  completions: 2
  parallelism: 2
  template:
    metadata:
      labels:
        applicationId: old
    spec:
      schedulerName: yunikorn
      restartPolicy: Never
      containers:
        - name: main
          image: busybox:1.37
          command: [sleep, "3600"]
          resources:
            requests: {cpu: "4", memory: 4Gi}
