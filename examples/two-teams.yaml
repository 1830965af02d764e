# Two teams each want all 12 CPUs of the sandbox's ordinary nodes. Each namespace has its own queue, and the room that
# a finished pod leaves goes to the queue that has less, so both settle at about half.
#
#   kubectl get pods --all-namespaces --field-selector status.phase=Running
apiVersion: v1
kind: Namespace
metadata:
  name: team-red
---
apiVersion: batch/v1
kind: Job
metadata:
  name: red
  namespace: team-red
spec:
  completions: 24
  parallelism: 12
  template:
    metadata:
      labels:
        applicationId: red
    spec:
      schedulerName: yunikorn
      restartPolicy: Never
      containers:
        - name: main
          image: busybox:1.37
          command: [sleep, "5"]
          resources:
            requests: {cpu: "1", memory: 1Gi}
---
apiVersion: v1
kind: Namespace
metadata:
  name: team-blue
---
apiVersion: batch/v1
kind: Job
metadata:
  name: blue
  namespace: team-blue
spec:
  completions: 24
  parallelism: 12
  template:
    metadata:
      labels:
        applicationId: blue
    spec:
      schedulerName: yunikorn
      restartPolicy: Never
      containers:
        - name: main
          image: busybox:1.37
          command: [sleep, "5"]
          resources:
            requests: {cpu: "1", memory: 1Gi}
