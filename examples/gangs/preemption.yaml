# `filler` borrows all 12 CPUs of the sandbox's ordinary nodes. Then start `report`, whose queue is guaranteed 4. After
# the queue's delay exactly four fillers are preempted, and their replacements wait until `report` has finished.
# This file replaces the sandbox's queues. `kubectl delete -f` on it brings the default ones back within about 30 s.
#
#   kubectl patch job report --patch '{"spec": {"suspend": false}}'
#   kubectl get pods -o wide --watch
#   kubectl get events --field-selector reason=Preempted
apiVersion: v1
kind: ConfigMap
metadata:
  name: yunikorn-configs
  namespace: yunikorn
data:
  queues.yaml: |
    partitions:
      - name: default
        placementrules:
          - name: provided
        queues:
          - name: root
            submitacl: "*"
            queues:
              - name: default
              - name: production
                resources:
                  guaranteed: {vcore: 4}
                properties:
                  preemption.delay: 2s
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: filler
spec:
  replicas: 12
  selector:
    matchLabels:
      applicationId: filler
  template:
    metadata:
      labels:
        applicationId: filler
        queue: root.default
      annotations:
        moorage/stop-for: 2s # In the sandbox, how long it takes to shut down.
    spec:
      schedulerName: yunikorn
      containers:
        - name: main
          image: registry.k8s.io/pause:3.7
          resources:
            requests: {cpu: "1", memory: 1Gi}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: report
spec:
  suspend: true
  completions: 2
  parallelism: 2
  template:
    metadata:
      labels:
        applicationId: report
        queue: root.production
    spec:
      schedulerName: yunikorn
      restartPolicy: Never
      containers:
        - name: main
          image: busybox:1.37
          command: [sleep, "5"]
          resources:
            requests: {cpu: "2", memory: 1Gi}
