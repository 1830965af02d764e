# Two training Jobs, each of four pods that are useless apart. One names a PodGroup of the coscheduling plugin, and the
# other one of Volcano. The sandbox's ordinary nodes hold six such pods, so one Job runs whole and then the other does.
#
#   kubectl get pods -o wide --watch
#   kubectl get podgroups.scheduling.x-k8s.io,podgroups.scheduling.volcano.sh
apiVersion: scheduling.x-k8s.io/v1alpha1
kind: PodGroup
metadata:
  name: resnet
spec:
  minMember: 4
---
apiVersion: batch/v1
kind: Job
metadata:
  name: resnet
spec:
  completions: 4
  parallelism: 4
  template:
    metadata:
      labels:
        scheduling.x-k8s.io/pod-group: resnet
    spec:
      schedulerName: yunikorn
      restartPolicy: Never
      containers:
        - name: main
          image: busybox:1.37
          command: [sleep, "5"]
          resources:
            requests: {cpu: "2", memory: 4Gi}
---
apiVersion: scheduling.volcano.sh/v1beta1
kind: PodGroup
metadata:
  name: bert
spec:
  minMember: 4
---
apiVersion: batch/v1
kind: Job
metadata:
  name: bert
spec:
  completions: 4
  parallelism: 4
  template:
    metadata:
      annotations:
        scheduling.k8s.io/group-name: bert
    spec:
      schedulerName: yunikorn
      restartPolicy: Never
      containers:
        - name: main
          image: busybox:1.37
          command: [sleep, "5"]
          resources:
            requests: {cpu: "2", memory: 4Gi}
