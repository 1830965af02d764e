"""The writes to ResourceClaims whose outcome is still open.

Two claims can name one device, and no version check prevents that. So the devices in a write stay marked from the
moment it is sent until it is known not to have landed, or its claim is seen to have changed. The marks belong to the
write and not to a pod, which may be rolled back or deleted meanwhile.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from moorage.engine.commands import Patch
from moorage.engine.events import Outcome
from moorage.fit.changes import Changes
from moorage.fit.devices.inventory import DeviceInventory
from moorage.model.device_claims import DeviceClaim, Holding
from moorage.model.kinds import DEVICE_CLAIM


@dataclass(frozen=True, slots=True)
class _Write:
    patch: Patch
    devices: tuple[Holding, ...]

    def may_land_on(self, claim: DeviceClaim | None) -> bool:
        subject = self.patch.subject
        return claim is not None and (claim.uid, claim.version) == (subject.uid, subject.version)


class DeviceWrites:
    """A claim has one write in flight at most, so that the pods which share it do not conflict with each other."""

    def __init__(self, inventory: DeviceInventory, changes: Changes) -> None:
        self._inventory, self._changes = inventory, changes
        self._in_flight: dict[str, _Write] = {}  # By claim key.
        self._in_doubt: dict[str, _Write] = {}  # A claim's unanswered writes, merged, with all their devices.

    def __bool__(self) -> bool:
        return bool(self._in_flight or self._in_doubt)

    def is_in_flight(self, claim: DeviceClaim) -> bool:
        return claim.key in self._in_flight and self._in_flight[claim.key].may_land_on(claim)

    def is_in_doubt(self, claim: DeviceClaim) -> bool:
        return claim.key in self._in_doubt and self._in_doubt[claim.key].may_land_on(claim)

    def sent(self, patch: Patch) -> None:
        claim = self._inventory.claims[patch.subject.key]
        allocation = (
            self._inventory.assumed_allocation(claim) if "status" in patch.changes and not claim.allocation else None
        )
        self._put(self._in_flight, claim.key, _Write(patch, allocation.taken if allocation else ()))

    def replied(self, patch: Patch, outcome: Outcome) -> None:
        """Whatever the reply says about the claim has been taken in already."""
        key = patch.subject.key
        if (write := self._in_flight.get(key)) is None or write.patch is not patch:
            return
        self.settle(key)
        if outcome is Outcome.UNKNOWN and key in self._in_flight:
            earlier = self._in_doubt[key].devices if key in self._in_doubt else ()
            self._put(self._in_doubt, key, _Write(patch, tuple(dict.fromkeys(earlier + write.devices))))
        self._put(self._in_flight, key, None)
        self._changes.publish((DEVICE_CLAIM, key))

    def settle(self, key: str) -> None:
        """Forget the writes that the claim has moved past. If one of them landed, the claim now holds its devices."""
        for writes in (self._in_flight, self._in_doubt):
            if key in writes and not writes[key].may_land_on(self._inventory.claims.get(key)):
                self._put(writes, key, None)

    def marks(self) -> Iterator[tuple[str, Holding]]:
        for write in (*self._in_flight.values(), *self._in_doubt.values()):
            yield from ((write.patch.subject.uid, holding) for holding in write.devices)

    def _put(self, writes: dict[str, _Write], key: str, new: _Write | None) -> None:
        old = writes.pop(key, None)
        if new is not None:
            writes[key] = new
            self._inventory.mark(new.patch.subject.uid, new.devices, 1)
        if old is not None:
            self._inventory.mark(old.patch.subject.uid, old.devices, -1)
