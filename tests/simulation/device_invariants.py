"""What must be true of devices, judged by the model API server's own state.

As with bindings, a process answers for its own writes and for what it had been told, but not for the last writes of a
killed predecessor, nor for what its successor did.
"""

from moorage.model.device_claims import DELETE_PROTECTION
from moorage.model.kinds import DEVICE_CLAIM, DEVICE_SLICE, NODE, POD
from tests import reference
from tests.device_manifests import DEVICES


def claim_keys(pod):
    extended = [f"{pod.namespace}/{pod.extended_claim}"] if pod.extended_claim else []
    return [use.key for use in pod.constraints.device_claims] + extended


class DeviceInvariants:
    def __init__(self, simulation):
        self._simulation = simulation
        self._allocators = {}  # By claim UID, the process that last allocated it.
        self._releasers = {}  # By pod UID, the processes that have removed a reservation of it.

    def check_write(self, process, before, after, knowledge):
        """No device gets two owners, unless both have shares and those fit."""
        for consumer in set(before.reserved_for) - set(after.reserved_for):
            self._releasers.setdefault(consumer.uid, set()).add(process)
        assert after.allocation or not after.reserved_for, f"{after.name} is reserved, and not allocated"
        if before.allocation or not after.allocation:
            assert after.allocation in (None, before.allocation), f"the allocation of {after.name} was edited"
            return
        assert DELETE_PROTECTION in after.finalizers, f"{after.name} was allocated without its finalizer"
        self._allocators[after.uid] = process
        held = list(after.taken)
        for other in self._simulation.server.views(DEVICE_CLAIM):
            told = knowledge[DEVICE_CLAIM].get(other.key)
            is_known = self._allocators.get(other.uid) is process or (told and told.version == other.version)
            held += other.taken if other.uid != after.uid and is_known else ()
        for own in after.taken:
            if len(shares := [each for each in held if each.device == own.device]) > 1:
                self._check_shares(shares, knowledge)

    def _check_shares(self, shares, knowledge):
        device_id, share_ids = shares[0].device, {each.share_id for each in shares}
        assert len(share_ids - {""}) == len(shares), f"{device_id} has two owners"
        copies = [each for one in knowledge[DEVICE_SLICE].values() for each in one.devices if each.id == device_id]
        for name, _ in shares[0].consumed:
            taken = sum(dict(each.consumed)[name] for each in shares)
            assert taken <= max(each.capacity[name] for each in copies), f"{device_id} is overfilled"
        self._simulation.feats["shared device"] += 1

    def check_binding(self, process, request, knowledge):
        """A pod is bound only with its claims allocated in reach of the node, and reserved for it."""
        pod = request.pod
        if self._releasers.get(pod.uid, {process}) != {process}:
            return
        if count := pod.request[DEVICES]:
            claim = self._simulation.get(DEVICE_CLAIM, f"{pod.namespace}/{pod.extended_claim}")
            assert claim, f"{pod.name} was bound without a claim for its extended resource"
            assert len(claim.taken) == count, f"{pod.name} was bound with {claim.taken}"
            self._simulation.feats["extended resource"] += 1
        for key in claim_keys(pod):
            claim = self._simulation.get(DEVICE_CLAIM, key)
            assert claim, f"{pod.name} was bound without its claim {key}"
            assert pod.uid in [each.uid for each in claim.reserved_for], f"{claim.name} is not reserved for {pod.name}"
            node = knowledge[NODE][request.node]
            assert reference.reaches(claim.allocation.node_selector, node), f"{request} cannot reach {claim.name}"

    def check_settled(self):
        """Once the faults have stopped, only the pods that run keep devices from others."""
        running = {pod.uid for pod in self._simulation.server.views(POD) if pod.node}
        for claim in self._simulation.server.views(DEVICE_CLAIM):
            for consumer in claim.reserved_for:
                assert consumer.uid in running, f"{claim.name} is still reserved for {consumer.name}"
        assert not self._simulation.engine.binder.device_writes, "a write to a claim was never settled"
