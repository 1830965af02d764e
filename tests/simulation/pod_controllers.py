"""Models of what ends and replaces pods: the kubelet, the garbage collector and a workload's controller."""

from moorage.engine.events import Deleted
from moorage.model.kinds import NODE, POD
from moorage.simulator import kubelet
from moorage.simulator.api_server import merged

LINGER = "test/linger"
STOP_S = 0.5


class Kubelet(kubelet.Kubelet):
    """The containers of a pod that is annotated to linger never stop."""

    def __init__(self, simulation):
        super().__init__(simulation.server, simulation.timeline, lambda: STOP_S)

    def lingers(self, pod):
        return LINGER in self._server.objects[POD][pod.key].manifest["metadata"].get("annotations", {})


class GarbageCollector:
    """It deletes the pods whose owning pod is gone."""

    def __init__(self, simulation):
        self._simulation, self._server = simulation, simulation.server
        self._owners = set()
        self._server.watchers.append(self._notice)

    def _notice(self, event):
        if event.kind is not POD:
            return
        pod = event.subject
        is_new_owner = pod.owner_uid and pod.owner_uid not in self._owners
        if is_new_owner or (isinstance(event, Deleted) and pod.uid in self._owners):
            self._owners.add(pod.owner_uid)
            self._simulation.timeline.after(self._simulation.latency_s(), self._collect)

    def _collect(self):
        pods = self._server.views(POD)
        self._owners &= {pod.uid for pod in pods}
        for pod in pods:
            if pod.owner_uid and pod.owner_uid not in self._owners and not pod.deleting:
                self._server.delete_gracefully(pod.key)
                self._simulation.kubelet.stop(pod)


class Replacer:
    """It makes a new pod for each that the scheduler deletes: at once as a ReplicaSet does, or once that is gone."""

    def __init__(self, simulation, *, waits):
        self._simulation, self._server, self._waits = simulation, simulation.server, waits
        self._manifests = {}  # By UID, each pod as it was created.
        self._server.watchers.append(self._notice)

    def _notice(self, event):
        pod, is_gone = event.subject, isinstance(event, Deleted)
        if event.kind is not POD or pod.is_placeholder:
            return
        if not (pod.node or is_gone):
            self._manifests.setdefault(pod.uid, self._server.objects[POD][pod.key].manifest)
        elif pod.was_preempted and (is_gone or (pod.deleting and not self._waits)) and pod.uid in self._manifests:
            metadata = {"uid": None, "creationTimestamp": None, "name": f"{pod.name.split('.')[0]}.{pod.uid}"}
            manifest = merged(self._manifests.pop(pod.uid), {"metadata": metadata})
            self._simulation.timeline.after(self._simulation.latency_s(), lambda: self._create(manifest))

    def _create(self, manifest):
        if self._server.objects[NODE]:  # Otherwise the cluster is being taken down.
            self._server.create(manifest)
