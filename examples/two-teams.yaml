# Two teams each want 30 CPUs, and the sandbox's ordinary nodes have 12. Each namespace has its own queue. The room that
# a finished pod leaves goes to the queue that has less, so whoever came first, both get half from the second wave.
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
  completions: 30
  parallelism: 30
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
  completions: 30
  parallelism: 30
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
