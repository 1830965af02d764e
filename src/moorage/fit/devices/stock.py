"""Who holds each device, and what that leaves of its capacities and of its pool's counters."""

from collections import Counter
from collections.abc import Iterable

from moorage.fit.devices.pools import Pool, Pools
from moorage.model.counts import Groups
from moorage.model.device_claims import Holding
from moorage.model.device_sizes import Capacities
from moorage.model.devices import CounterId, Device, DeviceId, PoolId


class Stock:
    """One holding is marked once for each allocation, grant and write that has it, and takes its share only once."""

    def __init__(self, pools: Pools) -> None:
        self.holders = Groups[DeviceId, tuple[str, Holding]]()  # With the UID of the claim.
        self._pools = pools
        self._counted: tuple[Pool, Counter[CounterId]] | None = None  # One search asks about one pool many times.

    def mark(self, claim_uid: str, holding: Holding, sign: int) -> bool:
        """Whether that has changed what is left."""
        before = len(self.holders.get(holding.device, ()))
        self.holders.add(holding.device, (claim_uid, holding), sign)
        self._counted = None
        return len(self.holders.get(holding.device, ())) != before

    def pool_changed(self) -> None:
        self._counted = None

    def is_open(self, device: Device) -> bool:
        """Whether another claim could have it, or a share that is small enough."""
        if (holders := self.holders.get(device.id)) is None:
            return not device.counters or self.has_counters_for(device, ())
        return device.size.is_shareable and all(holding.share_id for _, holding in holders)

    def left(self, device: Device) -> Capacities:
        left = {name: capacity.total for name, capacity in device.size.capacities}
        for _, holding in self.holders.get(device.id, ()):
            for name, amount in holding.consumed:
                if name in left:
                    left[name] -= amount
        return tuple(left.items())

    def free_share(self, device: Device) -> float:
        """Of an open device, from 0 to 1."""
        return max(device.size.least_share(self.left(device)), 0) if device.id in self.holders else 1

    def has_room(self, device: Device, *shares: Capacities) -> bool:
        """For these shares of an open device, all together."""
        left = dict(self.left(device))
        for consumed in shares:
            for name, amount in consumed:
                left[name] -= amount
        return all(amount >= 0 for amount in left.values())

    def could_serve(self, device: Device, asked: Capacities) -> bool:
        """For an open device."""
        consumed = device.size.consumption(asked)
        return consumed is not None and (device.id not in self.holders or self.has_room(device, consumed))

    def has_counters_for(self, device: Device, beside: Iterable[Device]) -> bool:
        """A device draws on its counters once, however many claims share it."""
        drawn = Counter[CounterId]()
        for each in {each.id: each for each in (device, *beside) if each.id[0] == device.id[0]}.values():
            drawn.update({} if each.id in self.holders else dict(each.counters))
        left = self._counters_left(device.id[0])
        return all(drawn[counter] <= left[counter] for counter, _ in device.counters)

    def first_fit(self, devices: Iterable[Device], *, when_idle: bool = False) -> list[Device]:
        """Those that the counters allow, taken in order. `when_idle` counts as if no device were held."""
        taken, left = [], dict[PoolId, Counter[CounterId]]()
        for device in devices:
            if device.counters:
                if (pool_id := device.id[0]) not in left:
                    left[pool_id] = Counter(
                        self._pools.by_id[pool_id].counters if when_idle else self._counters_left(pool_id)
                    )
                if any(amount > left[pool_id][counter] for counter, amount in device.counters):
                    continue
                left[pool_id].subtract(dict(device.counters))
            taken.append(device)
        return taken

    def is_overdrawn(self, claim_uid: str, device: Device) -> bool:
        """Whether others have been given what the claim holds of it."""
        if device.counters and not self.has_counters_for(device, ()):
            return True
        is_alone = all(uid == claim_uid for uid, _ in self.holders[device.id])
        return not (is_alone or (self.is_open(device) and self.has_room(device)))

    def _counters_left(self, pool_id: PoolId) -> Counter[CounterId]:
        if (pool := self._pools.by_id.get(pool_id)) is None:
            return Counter()
        if self._counted is None or self._counted[0] is not pool:
            left = Counter(pool.counters)
            for device in pool.devices:
                if device.id in self.holders:
                    left.subtract(dict(device.counters))
            self._counted = pool, left
        return self._counted[1]
