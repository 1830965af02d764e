"""The cluster's devices and claims, and which of them are taken by assumed pods and unconfirmed writes."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from moorage.fit.changes import Changes
from moorage.fit.devices.offers import Offers
from moorage.fit.devices.pools import Pools
from moorage.fit.table import NodeTable
from moorage.model.counts import Groups
from moorage.model.device_claims import Allocation, Consumer, DeviceClaim
from moorage.model.devices import DeviceClass, DeviceId, DeviceSlice
from moorage.model.kinds import DEVICE_CLAIM, DEVICE_CLASS, DEVICE_SLICE

DEVICE_FREED = "device freed"  # A topic.


@dataclass(frozen=True, slots=True)
class DeviceGrant:
    """A placed pod's right to use a claim."""

    claim_key: str
    claim_uid: str
    consumer: Consumer
    allocation: Allocation | None  # What the claim is to be given, unless it was allocated already.

    @property
    def taken(self) -> tuple[DeviceId, ...]:
        return self.allocation.taken if self.allocation else ()


class DeviceInventory:
    def __init__(self, table: NodeTable, changes: Changes) -> None:
        self.claims: dict[str, DeviceClaim] = {}
        self.classes: dict[str, DeviceClass] = {}
        self.pools = Pools(table)
        self._changes = changes
        self._owners = Groups[DeviceId, str]()  # Claim UIDs, counted once for each allocation, grant and write.
        self._grants: dict[str, dict[str, DeviceGrant]] = {}  # By the UID of the claim, then of the pod.
        self.offers = Offers(table, self.pools, self._owners, changes)

    def grants_of(self, claim: DeviceClaim) -> list[DeviceGrant]:
        return list(self._grants.get(claim.uid, {}).values())

    def assumed_allocation(self, claim: DeviceClaim) -> Allocation | None:
        """The allocation that assumed pods are about to write. Those that share a claim agree on it."""
        return next((grant.allocation for grant in self.grants_of(claim) if grant.allocation), None)

    def consumers_of(self, claim: DeviceClaim) -> dict[str, Consumer]:
        """By UID: those that the claim is reserved for, and then the placed pods that it will be reserved for."""
        placed = (grant.consumer for grant in self.grants_of(claim))
        return {consumer.uid: consumer for consumer in (*claim.reserved_for, *placed)}

    def is_contested(self, device_id: DeviceId) -> bool:
        return len(self._owners[device_id]) > 1

    def hold(self, grant: DeviceGrant, sign: int) -> None:
        """Mark a place on the claim, and its devices, as taken (1), or release them (-1)."""
        grants = self._grants.setdefault(grant.claim_uid, {})
        if sign > 0:
            grants[grant.consumer.uid] = grant
        else:
            del grants[grant.consumer.uid]
        if not grants:
            del self._grants[grant.claim_uid]
        self.mark(grant.claim_uid, grant.taken, sign)
        self._changes.publish((DEVICE_CLAIM, grant.claim_key))

    def mark(self, claim_uid: str, devices: Iterable[DeviceId], sign: int) -> None:
        for device_id in devices:
            was_free = device_id not in self._owners
            self._owners.add(device_id, claim_uid, sign)
            if is_free := device_id not in self._owners:
                self._changes.publish(DEVICE_FREED)
            if is_free != was_free:
                self.offers.restock(device_id[0])

    def audit(self, held: Iterable[DeviceGrant], in_writes: Iterable[tuple[DeviceId, str]]) -> Iterator[str]:
        kept = {(uid, pod): grant for uid, grants in self._grants.items() for pod, grant in grants.items()}
        if kept != {(grant.claim_uid, grant.consumer.uid): grant for grant in held}:
            yield "the marks on resource claims are not those of the placed pods"
        marks = [(device, claim.uid) for claim in self.claims.values() for device in _taken_by(claim)]
        marks += [(device, grant.claim_uid) for grant in kept.values() for device in grant.taken]
        marks += in_writes
        counted = {(device, uid): count for device, owners in self._owners.items() for uid, count in owners.items()}
        if (counted or marks) and counted != Counter(marks):
            yield "the devices that count as taken are not those of the claims, placed pods and writes"

    def set_claim(self, key: str, claim: DeviceClaim | None) -> None:
        old = self.claims.pop(key, None)
        if claim is not None:  # Before the old allocation is released, so that a device in both never looks free.
            self.claims[key] = claim
            self.mark(claim.uid, _taken_by(claim), 1)
            self.offers.count_claim(claim, 1)
        if old is not None:
            self.mark(old.uid, _taken_by(old), -1)
            self.offers.count_claim(old, -1)
        self._changes.publish((DEVICE_CLAIM, key))

    def set_class(self, name: str, device_class: DeviceClass | None) -> None:
        old = self.classes.pop(name, None)
        if device_class is not None:
            self.classes[name] = device_class
        if (old and old.selectors) != (device_class and device_class.selectors):
            self.offers.class_changed(name)
        self._changes.publish((DEVICE_CLASS, name))

    def set_slice(self, name: str, device_slice: DeviceSlice | None) -> None:
        for pool_id in self.pools.set_slice(name, device_slice):
            self.offers.pool_changed(pool_id)
        self._changes.publish(DEVICE_SLICE)


def _taken_by(claim: DeviceClaim) -> tuple[DeviceId, ...]:
    return claim.allocation.taken if claim.allocation else ()
