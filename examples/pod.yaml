# The least it takes: name the scheduler. The pod lands in the queue of its namespace, root.default.
apiVersion: v1
kind: Pod
metadata:
  name: hello
spec:
  schedulerName: yunikorn
  restartPolicy: Never
  containers:
    - name: main
      image: busybox:1.37
      command: [sleep, "600"]
      resources:
        requests: {cpu: 100m, memory: 64Mi}
