"""Everything that `moorage sandbox` runs, put together."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from moorage.model.kinds import POD_GROUPS
from moorage.sandbox.binaries import find_binary
from moorage.sandbox.client import Object
from moorage.sandbox.control_plane import ControlPlane
from moorage.sandbox.definitions import define_pod_groups
from moorage.sandbox.kubelet import Kubelet
from moorage.sandbox.scheduler import Scheduler
from moorage.sandbox.workspace import Workspace

# Not node-lifecycle, which would evict every pod for want of heartbeats.
CONTROLLERS = (
    "clusterrole-aggregation",
    "cronjob",
    "daemonset",
    "deployment",
    "disruption",
    "ephemeral-volume",
    "garbage-collector",
    "job",
    "namespace",
    "persistentvolume-binder",
    "pod-garbage-collector",
    "replicaset",
    "resourceclaim",
    "resourcequota",
    "serviceaccount",
    "statefulset",
    "taint-eviction",
    "ttl-after-finished",
)
SCHEDULER_NAMESPACE = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "yunikorn"}}


@dataclass(frozen=True, slots=True)
class Sandbox:
    workspace: Workspace
    kubectl: Path
    kubeconfig: Path
    scheduler: Scheduler
    history: Path


@contextmanager
def open_sandbox(nodes: list[Object], scheduler_port: int) -> Iterator[Sandbox]:
    with Workspace() as workspace:
        port = workspace.reserve_port(scheduler_port)  # First, as the likeliest thing to go wrong.
        kubectl = find_binary("kubectl")
        plane = ControlPlane(workspace)
        plane.api.create_all([SCHEDULER_NAMESPACE, *nodes])
        define_pod_groups(plane.api, POD_GROUPS.values())
        history = workspace.folder / "history.db"
        scheduler = Scheduler(workspace, plane.kubeconfig, "--namespace=yunikorn", f"--history={history}", port=port)
        plane.start_controllers(CONTROLLERS)
        scheduler.wait_until_ready()
        with Kubelet(plane.api):
            yield Sandbox(workspace, kubectl, plane.kubeconfig, scheduler, history)
