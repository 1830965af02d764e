# yaml-language-server: $schema=../../docs/queues.schema.json
# Service accounts share one queue. Each person gets a queue of their own, and a limit.
partitions:
  - name: default
    placementrules:
      - name: fixed
        value: root.automation
        filter:
          users: ["^system:serviceaccount:"]  # A lone entry may be a regular expression.
      - name: user
        create: true
        parent:
          name: fixed
          value: root.people
    queues:
      - name: root
        submitacl: "*"
        queues:
          - name: automation
            resources:
              max: {vcore: 48, memory: 192Gi}
          - name: people
            parent: true
            limits:
              - limit: Ada runs the weekly simulation
                users: [ada]
                maxresources: {vcore: 64, memory: 256Gi}
              - limit: Each other person
                users: ["*"]
                maxresources: {vcore: 12, memory: 48Gi}
                maxapplications: 6
              - limit: All students together
                groups: [students]
                maxresources: {vcore: 36, memory: 144Gi}
