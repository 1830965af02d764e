# Nine pods of 3 CPUs each. The sandbox's three ordinary nodes hold one each, so the Job runs in three waves.
apiVersion: batch/v1
kind: Job
metadata:
  name: waves
spec:
  completions: 9
  parallelism: 9
  template:
    metadata:
      labels:
        applicationId: waves
    spec:
      schedulerName: yunikorn
      restartPolicy: Never
      containers:
        - name: main
          image: busybox:1.37
          command: [sleep, "5"]
          resources:
            requests: {cpu: "3", memory: 1Gi}
