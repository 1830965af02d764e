"""The steps that make a ResourceClaim ready for a placed pod: protect, allocate and reserve it, then wait."""

from dataclasses import dataclass
from functools import partial
from itertools import filterfalse

import msgspec

from moorage.engine.commands import Patch
from moorage.engine.core.clock import Clock
from moorage.engine.writers.binding.device_writes import DeviceWrites
from moorage.engine.writers.binding.steps import Broken, Step, Wait
from moorage.fit.devices.coverage import reaches
from moorage.fit.devices.inventory import DeviceGrant, DeviceInventory
from moorage.fit.table import NodeTable
from moorage.model.device_claims import CONSUMERS_MAX, DELETE_PROTECTION, DeviceClaim
from moorage.model.kinds import DEVICE_CLAIM
from moorage.model.meta import timestamp
from moorage.model.node import Node


@dataclass(frozen=True, slots=True)
class DeviceSteps:
    table: NodeTable
    inventory: DeviceInventory
    writes: DeviceWrites
    clock: Clock

    def next_step(self, grant: DeviceGrant, node: Node) -> Step | None:
        claim = self.inventory.claims.get(grant.claim_key)
        if claim is None or claim.uid != grant.claim_uid or claim.deleting:
            return Broken(f"resource claim {grant.claim_key} was deleted")
        if why_not := self._objection(claim, grant, node):
            return Broken(why_not)
        is_reserved = grant.consumer in claim.reserved_for
        # A reservation is no basis for a binding while an earlier write might still take it away.
        if self.writes.is_in_flight(claim) or (is_reserved and self.writes.is_in_doubt(claim)):
            return Wait(f"a write to resource claim {claim.name} to be settled", ((DEVICE_CLAIM, claim.key),))
        if is_reserved:
            return _readiness(claim)
        if claim.allocation is None and DELETE_PROTECTION not in claim.finalizers:
            return Patch(DEVICE_CLAIM, claim, {"metadata": {"finalizers": [*claim.finalizers, DELETE_PROTECTION]}})
        return self._reserve(claim, grant)

    def _objection(self, claim: DeviceClaim, grant: DeviceGrant, node: Node) -> str | None:
        allocation = claim.allocation or grant.allocation
        if allocation is None:
            return f"resource claim {claim.name} lost its allocation"
        self.table.refresh()
        if not reaches(self.table, allocation.node_selector, node.name):
            return f"the node cannot reach the devices of resource claim {claim.name}"
        if claim.allocation is None and not self.inventory.is_all_to_be_had(claim):
            return f"the devices for resource claim {claim.name} are no longer to be had"
        if grant.consumer.uid not in list(self.inventory.consumers_of(claim))[:CONSUMERS_MAX]:
            return f"resource claim {claim.name} can have no more consumers"
        return None

    def _reserve(self, claim: DeviceClaim, grant: DeviceGrant) -> Patch:
        """One write serves all the placed pods that share the claim."""
        status: dict[str, object] = {"reservedFor": list(self.inventory.consumers_of(claim).values())[:CONSUMERS_MAX]}
        if claim.allocation is None and grant.allocation is not None:
            is_awaited = any(result.binding_conditions for result in grant.allocation.devices.results)
            since = {"allocationTimestamp": timestamp(self.clock.now_s)} if is_awaited else {}
            status["allocation"] = msgspec.to_builtins(grant.allocation) | since
        return status_patch(claim, status)


def _readiness(claim: DeviceClaim) -> Wait | Broken | None:
    """A driver reports a device's binding conditions in the claim's status, once it has seen the allocation."""
    results = claim.allocation.devices.results if claim.allocation else ()
    for result in results:
        for failure in filter(partial(claim.reports, result), result.binding_failure_conditions):
            return Broken(f"device {result.device} of resource claim {claim.name} reports {failure}", blame_node=True)
    for result in results:
        for condition in filterfalse(partial(claim.reports, result), result.binding_conditions):
            what = f"device {result.device} of resource claim {claim.name} to report {condition}"
            return Wait(what, ((DEVICE_CLAIM, claim.key),))
    return None


def status_patch(claim: DeviceClaim, status: dict[str, object]) -> Patch:
    return Patch(DEVICE_CLAIM, claim, {"status": msgspec.to_builtins(status)}, "status")
