# yaml-language-server: $schema=../../docs/queues.schema.json
# Fills one node's GPUs before starting on the next, which keeps whole nodes free for large jobs.
partitions:
  - name: default
    nodesortpolicy:
      type: binpacking
      resourceweights: {nvidia.com/gpu: 10, vcore: 1, memory: 1}
    queues:
      - name: root
        submitacl: "*"
        queues:
          - name: pretraining
            resources:
              guaranteed: {nvidia.com/gpu: 48}
          - name: experiments
            properties:
              application.sort.policy: fair
            resources:
              guaranteed: {nvidia.com/gpu: 16}
              max: {nvidia.com/gpu: 40}
          - name: default
            resources:
              # Zero forbids, as long as some other amount beside it is not zero.
              max: {nvidia.com/gpu: 0, vcore: 200}
