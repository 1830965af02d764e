# yaml-language-server: $schema=../../docs/queues.schema.json
# Each team is guaranteed a share, and may borrow idle room up to its maximum.
# A pod picks its queue with a label such as `queue: root.search.serving`.
partitions:
  - name: default
    queues:
      - name: root
        adminacl: " cluster-operators"  # After a space come groups.
        queues:
          - name: search
            submitacl: " search-team"
            resources:
              guaranteed: {vcore: 60, memory: 240Gi}
              max: {vcore: 90, memory: 360Gi}
            queues:
              - name: serving
                resources:
                  guaranteed: {vcore: 40, memory: 160Gi}
              - name: indexing
                resources:
                  guaranteed: {vcore: 20, memory: 80Gi}
          - name: billing
            submitacl: "system:serviceaccount:billing:invoicer billing-team"
            resources:
              guaranteed: {vcore: 30, memory: 120Gi}
              max: {vcore: 50, memory: 200Gi}
          - name: default  # Takes every application that no rule places.
            submitacl: "*"
            maxapplications: 25
            resources:
              max: {vcore: 10, memory: 40Gi}
