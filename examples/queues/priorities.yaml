# yaml-language-server: $schema=../../docs/queues.schema.json
# Urgent work goes first, and a guest's priority classes count only among the guests.
partitions:
  - name: default
    queues:
      - name: root
        submitacl: "*"
        queues:
          - name: urgent
            properties:
              priority.offset: "5000"
              preemption.policy: disabled  # Its pods are never evicted.
              preemption.delay: 10s
            resources:
              guaranteed: {vcore: 24, memory: 96Gi}
          - name: default
          - name: guests
            properties:
              priority.policy: fence
              priority.offset: "-500"
