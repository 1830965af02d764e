# `big` needs all three nodes at once. It is told that it should start when the deadline of `old` comes.
apiVersion: scheduling.x-k8s.io/v1alpha1
kind: PodGroup
metadata:
  name: big
spec:
  minMember: 3
---
apiVersion: batch/v1
kind: Job
metadata:
  name: big
spec:
  completions: 3
  parallelism: 3
  template:
    metadata:
      labels:
        applicationId: big
        scheduling.x-k8s.io/pod-group: big
    spec:
      schedulerName: yunikorn
      restartPolicy: Never
      containers:
        - name: main
          image: busybox:1.37
          command: [sleep, "5"]
          resources:
            requests: {cpu: "4", memory: 4Gi}
