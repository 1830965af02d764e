"""What must be true of devices, judged by the model API server's own state.

As with bindings, a process answers for its own writes and for what it had been told, but not for the last writes of a
killed predecessor, nor for what its successor did.
"""

from moorage.model.device_claims import DELETE_PROTECTION
from moorage.model.kinds import DEVICE_CLAIM, NODE, POD
from tests import reference


class DeviceInvariants:
    def __init__(self, simulation):
        self._simulation = simulation
        self._allocators = {}  # By claim UID, the process that last allocated it.
        self._releasers = {}  # By pod UID, the processes that have removed a reservation of it.

    def check_write(self, process, before, after, knowledge):
        """No device gets two owners."""
        for consumer in set(before.reserved_for) - set(after.reserved_for):
            self._releasers.setdefault(consumer.uid, set()).add(process)
        assert after.allocation or not after.reserved_for, f"{after.name} is reserved, and not allocated"
        if before.allocation or not after.allocation:
            assert after.allocation in (None, before.allocation), f"the allocation of {after.name} was edited"
            return
        assert DELETE_PROTECTION in after.finalizers, f"{after.name} was allocated without its finalizer"
        self._allocators[after.uid] = process
        for other in self._simulation.server.views(DEVICE_CLAIM):
            told = knowledge[DEVICE_CLAIM].get(other.key)
            is_known = self._allocators.get(other.uid) is process or (told and told.version == other.version)
            if other.uid != after.uid and other.allocation and is_known:
                both = set(other.allocation.taken) & set(after.allocation.taken)
                assert not both, f"{both} went to {after.name} as well as to {other.name}"

    def check_binding(self, process, request, knowledge):
        """A pod is bound only with its claims allocated in reach of the node, and reserved for it."""
        pod = request.pod
        if self._releasers.get(pod.uid, {process}) != {process}:
            return
        for use in pod.constraints.device_claims:
            claim = self._simulation.get(DEVICE_CLAIM, use.key)
            assert claim, f"{pod.name} was bound without its claim {use.key}"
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
