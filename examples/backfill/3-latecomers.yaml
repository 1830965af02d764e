# Both fit the idle node. `short` will have gone before `big` is due, so it starts at once. `long` waits for `big`.
apiVersion: v1
kind: Pod
metadata:
  name: long
  labels:
    applicationId: long
spec:
  schedulerName: yunikorn
  restartPolicy: Never
  activeDeadlineSeconds: 600
  containers:
    - name: main
      image: busybox:1.37
      command: [sleep, "5"]
      resources:
        requests: {cpu: "2", memory: 1Gi}
---
apiVersion: v1
kind: Pod
metadata:
  name: short
  labels:
    applicationId: short
spec:
  schedulerName: yunikorn
  restartPolicy: Never
  activeDeadlineSeconds: 10
  containers:
    - name: main
      image: busybox:1.37
      command: [sleep, "5"]
      resources:
        requests: {cpu: "2", memory: 1Gi}
