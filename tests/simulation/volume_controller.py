"""Models of Kubernetes' volume controller and of a provisioner."""

from moorage.model.kinds import CLAIM, VOLUME
from moorage.model.volumes import BOUND_BY_CONTROLLER, SELECTED_NODE
from tests import manifests

BIND_COMPLETED = {"metadata": {"annotations": {"pv.kubernetes.io/bind-completed": "yes"}}}


class VolumeController:
    """It takes one step at a time, so that the scheduler sees the states in between."""

    def __init__(self, simulation):
        self._simulation, self._server = simulation, simulation.server
        self._server.watchers.append(self._notice)

    def _notice(self, event):
        if event.kind is VOLUME:
            names = [event.subject.name]
        elif event.kind is CLAIM:
            names = [volume.name for volume in self._server.views(VOLUME) if volume.claim_key == event.subject.key]
        else:
            return
        for name in names:
            self._simulation.timeline.after(self._simulation.latency_s(), lambda name=name: self._reconcile(name))

    def _reconcile(self, name):
        server = self._server
        if name not in server.objects[VOLUME]:
            return
        manifest, volume = server.objects[VOLUME][name]
        claim = self._simulation.get(CLAIM, volume.claim_key)
        if not volume.claim_key:
            server.patch(VOLUME, name, {"status": {"phase": "Available"}})
        elif claim is None or not volume.is_reserved_for(claim):
            server.patch(VOLUME, name, {"status": {"phase": "Released"}})
        elif not claim.volume:
            server.patch(CLAIM, claim.key, {"spec": {"volumeName": name}})
        elif claim.volume == name:
            server.patch(VOLUME, name, {"status": {"phase": "Bound"}})
            server.patch(CLAIM, claim.key, BIND_COMPLETED)
        elif BOUND_BY_CONTROLLER in manifest["metadata"].get("annotations", {}):
            server.patch(VOLUME, name, {"spec": {"claimRef": None}})


def provision(simulation, claim, node):
    reference = {"namespace": claim.namespace, "name": claim.name, "uid": claim.uid}
    options = {"storage_class": claim.terms.storage_class, "claimRef": reference}
    simulation.create(manifests.local_volume(f"made-for-{claim.uid}", node, str(claim.size), **options))


def give_up(simulation, claim):
    simulation.server.patch(CLAIM, claim.key, {"metadata": {"annotations": {SELECTED_NODE: None}}})
