# Whoever has the GPUs keeps them.
partitions:
  - name: default
    queues:
      - name: root
        submitacl: "*"
        queues:
          - name: research
          - name: product
