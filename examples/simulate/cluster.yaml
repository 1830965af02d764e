# Two nodes of four GPUs each.
apiVersion: v1
kind: Node
metadata:
  name: gpu-1
status:
  allocatable: {cpu: "32", memory: 256Gi, nvidia.com/gpu: "4"}
---
apiVersion: v1
kind: Node
metadata:
  name: gpu-2
status:
  allocatable: {cpu: "32", memory: 256Gi, nvidia.com/gpu: "4"}
