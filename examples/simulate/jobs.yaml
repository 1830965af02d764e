# Research fills the cluster, and then the product team comes. The last Job asks for more than any node has.
#
#   moorage simulate cluster.yaml jobs.yaml --queues first-come.yaml --queues guaranteed.yaml
apiVersion: batch/v1
kind: Job
metadata:
  name: sweep
  annotations:
    moorage/run-time: 3h
spec:
  parallelism: 8
  template:
    metadata:
      labels: {applicationId: sweep, queue: root.research}
      annotations: {yunikorn.apache.org/user.info: '{"user": "ada"}'}
    spec:
      schedulerName: yunikorn
      restartPolicy: Never
      containers:
        - name: main
          image: busybox:1.37
          resources:
            limits: {cpu: "4", nvidia.com/gpu: "1"}
---
apiVersion: scheduling.x-k8s.io/v1alpha1
kind: PodGroup
metadata:
  name: retrain
spec:
  minMember: 2
---
apiVersion: batch/v1
kind: Job
metadata:
  name: retrain
  annotations:
    moorage/run-time: 1h
    moorage/submit-after: 30m
spec:
  parallelism: 2
  template:
    metadata:
      labels: {applicationId: retrain, queue: root.product, scheduling.x-k8s.io/pod-group: retrain}
      annotations: {yunikorn.apache.org/user.info: '{"user": "grace"}'}
    spec:
      schedulerName: yunikorn
      restartPolicy: Never
      containers:
        - name: main
          image: busybox:1.37
          resources:
            limits: {cpu: "4", nvidia.com/gpu: "2"}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: evaluate
  annotations:
    moorage/run-time: 20m
    moorage/submit-after: 2h
spec:
  parallelism: 2
  template:
    metadata:
      labels: {applicationId: evaluate, queue: root.product}
      annotations: {yunikorn.apache.org/user.info: '{"user": "linus"}'}
    spec:
      schedulerName: yunikorn
      restartPolicy: Never
      containers:
        - name: main
          image: busybox:1.37
          resources:
            limits: {cpu: "4", nvidia.com/gpu: "1"}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: too-wide
  annotations:
    moorage/run-time: 1h
spec:
  parallelism: 1
  template:
    metadata:
      labels: {applicationId: too-wide, queue: root.research}
      annotations: {yunikorn.apache.org/user.info: '{"user": "ada"}'}
    spec:
      schedulerName: yunikorn
      restartPolicy: Never
      containers:
        - name: main
          image: busybox:1.37
          resources:
            limits: {cpu: "4", nvidia.com/gpu: "8"}
