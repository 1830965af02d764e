# A RayCluster's pods as KubeRay creates them with `--batch-scheduler=yunikorn` and `ray.io/gang-scheduling-enabled`.
# Every pod declares the task groups, among them a worker group that starts empty. The head and both GPU workers start
# together or not at all: cordon gpu-node-1 before applying this, and the head waits too, until you uncordon it.
#
#   kubectl get pods -o wide --watch
apiVersion: v1
kind: Pod
metadata:
  name: raycluster-head
  labels:
    applicationId: raycluster
    queue: root.default
    ray.io/cluster: raycluster
    ray.io/node-type: head
    ray.io/group: headgroup
  annotations:
    yunikorn.apache.org/task-group-name: headgroup
    yunikorn.apache.org/task-groups: |
      [{"name": "headgroup", "minMember": 1, "minResource": {"cpu": "1", "memory": "2Gi"}},
       {"name": "gpu", "minMember": 2, "minResource": {"cpu": "1", "memory": "4Gi", "nvidia.com/gpu": "2"},
        "tolerations": [{"key": "nvidia.com/gpu", "operator": "Exists"}]},
       {"name": "spare", "minMember": 0, "minResource": {"cpu": "1", "memory": "1Gi"}}]
spec:
  schedulerName: yunikorn
  containers:
    - name: ray-head
      image: rayproject/ray:2.46.0
      resources:
        limits: {cpu: "1", memory: 2Gi}
---
apiVersion: v1
kind: Pod
metadata:
  name: raycluster-gpu-worker-0
  labels:
    applicationId: raycluster
    queue: root.default
    ray.io/cluster: raycluster
    ray.io/node-type: worker
    ray.io/group: gpu
  annotations:
    yunikorn.apache.org/task-group-name: gpu
    yunikorn.apache.org/task-groups: |
      [{"name": "headgroup", "minMember": 1, "minResource": {"cpu": "1", "memory": "2Gi"}},
       {"name": "gpu", "minMember": 2, "minResource": {"cpu": "1", "memory": "4Gi", "nvidia.com/gpu": "2"},
        "tolerations": [{"key": "nvidia.com/gpu", "operator": "Exists"}]},
       {"name": "spare", "minMember": 0, "minResource": {"cpu": "1", "memory": "1Gi"}}]
spec:
  schedulerName: yunikorn
  tolerations:
    - {key: nvidia.com/gpu, operator: Exists}
  containers:
    - name: ray-worker
      image: rayproject/ray:2.46.0
      resources:
        limits: {cpu: "1", memory: 4Gi, nvidia.com/gpu: "2"}
---
apiVersion: v1
kind: Pod
metadata:
  name: raycluster-gpu-worker-1
  labels:
    applicationId: raycluster
    queue: root.default
    ray.io/cluster: raycluster
    ray.io/node-type: worker
    ray.io/group: gpu
  annotations:
    yunikorn.apache.org/task-group-name: gpu
    yunikorn.apache.org/task-groups: |
      [{"name": "headgroup", "minMember": 1, "minResource": {"cpu": "1", "memory": "2Gi"}},
       {"name": "gpu", "minMember": 2, "minResource": {"cpu": "1", "memory": "4Gi", "nvidia.com/gpu": "2"},
        "tolerations": [{"key": "nvidia.com/gpu", "operator": "Exists"}]},
       {"name": "spare", "minMember": 0, "minResource": {"cpu": "1", "memory": "1Gi"}}]
spec:
  schedulerName: yunikorn
  tolerations:
    - {key: nvidia.com/gpu, operator: Exists}
  containers:
    - name: ray-worker
      image: rayproject/ray:2.46.0
      resources:
        limits: {cpu: "1", memory: 4Gi, nvidia.com/gpu: "2"}
