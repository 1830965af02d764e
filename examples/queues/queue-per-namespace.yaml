# yaml-language-server: $schema=../../docs/queues.schema.json
# Every namespace gets its own queue below root.namespaces, made from the template when first needed.
partitions:
  - name: default
    placementrules:
      - name: tag
        value: namespace
        create: true
        parent:
          name: fixed
          value: root.namespaces
    queues:
      - name: root
        submitacl: "*"
        queues:
          - name: namespaces
            parent: true
            resources:
              max: {vcore: 400, memory: 1600Gi}  # For all of them together.
            childtemplate:
              maxapplications: 40
              properties:
                application.sort.policy: fair
              resources:
                guaranteed: {vcore: 5, memory: 20Gi}
                max: {vcore: 50, memory: 200Gi}
