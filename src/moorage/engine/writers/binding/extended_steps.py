"""The steps that give a placed pod the extended resources that DRA provides on its node.

A claim is made for them, and its devices are picked. It is then written like any other, and named in the pod's status.
The pod owns it, so Kubernetes deletes it with the pod.
"""

import msgspec

from moorage.engine.cache.ledger import Ledger
from moorage.engine.commands import Create, Patch
from moorage.engine.core.pod_info import PodInfo
from moorage.engine.writers.binding.device_steps import DeviceSteps
from moorage.engine.writers.binding.steps import Broken, Step, Wait
from moorage.fit.claims import extended_search
from moorage.fit.devices.extended import DEVICE_FREED
from moorage.fit.devices.inventory import DeviceGrant
from moorage.fit.rule import BlockedError
from moorage.fit.search import first_failed
from moorage.model.device_claims import DEVICES_MAX
from moorage.model.extended import EXTENDED_CLAIM, ExtendedClaim, ExtendedClaimStatus, extended_claim
from moorage.model.kinds import DEVICE_CLAIM, DEVICE_SLICE, POD
from moorage.model.meta import Object
from moorage.model.node import Node
from moorage.model.pod import Pod


class ExtendedSteps:
    """For one attempt."""

    def __init__(self, ledger: Ledger, devices: DeviceSteps, info: PodInfo, wanted: ExtendedClaim | None) -> None:
        self._ledger, self._cluster, self._devices = ledger, ledger.cluster, devices
        self._info, self._wanted = info, wanted
        self._key = f"{info.pod.namespace}/{wanted.status.resource_claim_name}" if wanted else ""
        self._grant: DeviceGrant | None = None
        self._has_created = self._has_told_pod = False

    @classmethod
    def of(cls, ledger: Ledger, devices: DeviceSteps, info: PodInfo) -> "ExtendedSteps | None":
        """None if the pod needs no claim on its node, and no earlier attempt has left it any."""
        pod, inventory = info.pod, ledger.cluster.devices
        if classes := inventory.extended.classes_for(pod, info.node):
            return cls(ledger, devices, info, extended_claim(pod, pod.extended, classes))
        return cls(ledger, devices, info, None) if pod.extended_claim or inventory.extended_held_by(pod) else None

    def next_step(self, node: Node) -> Step | None:
        pod, wanted = self._info.pod, self._wanted
        if stale := [key for key in self._cluster.devices.extended_held_by(pod) if key != self._key]:
            return Broken(f"resource claim {stale[0]} still has the devices of an earlier attempt")
        if wanted is None:
            return self._tell_pod(pod, None)
        if sum(count for _, count in wanted.requests.values()) > DEVICES_MAX:
            return Broken(f"DRA can give a pod no more than {DEVICES_MAX} devices as extended resources")
        if self._grant is None and (step := self._pick(pod, wanted, node)):
            return step
        assert self._grant is not None
        return self._devices.next_step(self._grant, node) or self._tell_pod(pod, wanted.status)

    def written(self, request: Create | Patch) -> None:
        self._has_created |= isinstance(request, Create)
        self._has_told_pod |= request.kind is POD

    def _pick(self, pod: Pod, wanted: ExtendedClaim, node: Node) -> Step | None:
        table, topic = self._cluster.table, (DEVICE_CLAIM, self._key)
        if self._key not in self._cluster.devices.claims:
            return Wait(f"resource claim {self._key} to appear", (topic,)) if self._has_created else _made(pod, wanted)
        table.refresh()
        try:
            search = extended_search(self._cluster, pod, self._key)
        except BlockedError as blocked:
            return Broken(str(blocked))
        if failed := first_failed(table, search.filters, table.hosts[node.name].row):
            if self._key in self._cluster.devices.extended_held_by(pod):
                return Broken(f"the node is one {failed.obstacle}")
            # A pod's room is free as soon as it ends, and its devices only once Kubernetes has released its claim.
            return Wait("the node's devices to be released", (DEVICE_FREED, DEVICE_SLICE, topic))
        [self._grant] = search.grants_on(node)
        self._ledger.grant(self._info, self._grant)
        return None

    def _tell_pod(self, pod: Pod, status: ExtendedClaimStatus | None) -> Step | None:
        if pod.extended_claim == (status.resource_claim_name if status else ""):
            return None
        if self._has_told_pod:
            return Broken("the API server drops extendedResourceClaimStatus; turn on its gate DRAExtendedResource")
        return Patch(POD, pod, {"status": {"extendedResourceClaimStatus": msgspec.to_builtins(status)}}, "status")


def _made(pod: Pod, claim: ExtendedClaim) -> Create:
    name = claim.status.resource_claim_name
    requests = [
        {"name": request, "exactly": {"deviceClassName": device_class, "allocationMode": "ExactCount", "count": count}}
        for request, (device_class, count) in claim.requests.items()
    ]
    metadata = {
        "namespace": pod.namespace,
        "name": name,
        "annotations": {EXTENDED_CLAIM: "true"},
        "ownerReferences": [{"apiVersion": "v1", "kind": "Pod", "name": pod.name, "uid": pod.uid, "controller": True}],
    }
    manifest: dict[str, object] = {"apiVersion": DEVICE_CLAIM.api_version, "kind": DEVICE_CLAIM.name}
    manifest |= {"metadata": metadata, "spec": {"devices": {"requests": requests}}}
    return Create(Object(pod.namespace, name, "", 0), manifest, DEVICE_CLAIM)
