# A Spark job as spark-operator submits it with `batchScheduler: yunikorn`. Only the driver declares the task groups.
# It starts once placeholders (`tg-...`) hold room for it and for four executors. A real driver then creates the
# executors; here a Job stands in for it, and does so when you tell it to. Each executor takes a placeholder's room.
#
#   kubectl get pods -o wide --watch
#   kubectl patch job spark-pi-exec --patch '{"spec": {"suspend": false}}'
apiVersion: v1
kind: Pod
metadata:
  name: spark-pi-driver
  labels:
    spark-app-selector: spark-4f1c9e2b7a6d4c0e9b3a5d8f1e7c2a60
    spark-role: driver
    queue: root.default
  annotations:
    yunikorn.apache.org/task-group-name: spark-driver
    yunikorn.apache.org/task-groups: |
      [{"name": "spark-driver", "minMember": 1, "minResource": {"cpu": "1", "memory": "1408Mi"}},
       {"name": "spark-executor", "minMember": 4, "minResource": {"cpu": "2", "memory": "4505Mi"}}]
spec:
  schedulerName: yunikorn
  restartPolicy: Never
  containers:
    - name: spark-kubernetes-driver
      image: spark:4.0.0
      args: [driver]
      resources:
        requests: {cpu: "1", memory: 1408Mi}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: spark-pi-exec
spec:
  suspend: true
  completions: 4
  parallelism: 4
  template:
    metadata:
      labels:
        spark-app-selector: spark-4f1c9e2b7a6d4c0e9b3a5d8f1e7c2a60
        spark-role: executor
        queue: root.default
      annotations:
        yunikorn.apache.org/task-group-name: spark-executor
    spec:
      schedulerName: yunikorn
      restartPolicy: Never
      containers:
        - name: spark-kubernetes-executor
          image: spark:4.0.0
          command: [sleep, "5"]
          resources:
            requests: {cpu: "2", memory: 4505Mi}
