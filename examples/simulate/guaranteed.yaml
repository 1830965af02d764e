# Each team is guaranteed half of the GPUs, and takes them back by preemption.
partitions:
  - name: default
    queues:
      - name: root
        submitacl: "*"
        queues:
          - name: research
            resources:
              guaranteed: {nvidia.com/gpu: 4}
          - name: product
            resources:
              guaranteed: {nvidia.com/gpu: 4}
