"""Nodes that exist only as objects."""

from moorage.sandbox.client import Object

GPU = "nvidia.com/gpu"
ROOM = {"cpu": "4", "memory": "16Gi", "ephemeral-storage": "100Gi", "pods": "110"}
GPUS_PER_NODE = 4


def fake_nodes(plain: int, with_gpus: int, zones: int) -> list[Object]:
    """Nodes dealt out to the zones in turn. Those with GPUs are tainted, as cloud providers do."""
    taint = {"key": GPU, "value": "present", "effect": "NoSchedule"}
    return [
        *(_node(f"node-{index + 1}", index % zones, ROOM, []) for index in range(plain)),
        *(
            _node(f"gpu-node-{index + 1}", index % zones, ROOM | {GPU: str(GPUS_PER_NODE)}, [taint])
            for index in range(with_gpus)
        ),
    ]


def _node(name: str, zone: int, room: dict[str, str], taints: list[dict[str, str]]) -> Object:
    labels = {
        "kubernetes.io/hostname": name,
        "kubernetes.io/os": "linux",
        "kubernetes.io/arch": "amd64",
        "topology.kubernetes.io/zone": f"zone-{zone + 1}",
    }
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": labels},
        "spec": {"taints": taints},
        "status": {
            "capacity": room,
            "allocatable": room,
            "conditions": [{"type": "Ready", "status": "True", "reason": "KubeletReady"}],
            "nodeInfo": {"kubeletVersion": "fake"},
        },
    }
