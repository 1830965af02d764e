"""The devices that one list of selectors picks, counted by node."""

from collections.abc import Container, Iterable, Iterator, Sequence
from itertools import compress
from typing import NamedTuple

from moorage.fit.devices.coverage import Coverage, reaches
from moorage.fit.devices.pools import Pools
from moorage.fit.devices.selectors import Selector, quoted
from moorage.fit.table import Mask, NodeTable
from moorage.model.counts import Counts
from moorage.model.devices import Device, DeviceId, PoolId

# In the units of `cel_cost`.
COST_MAX = 10**8  # For all the devices together. That takes a few seconds at worst.
PIECE_COST_MAX = 10**7  # An evaluation cannot be interrupted, and this much can take most of a second.
_POOL_COST = 150  # The bookkeeping for one pool.


class _Share(NamedTuple):
    """What one pool adds to an offer."""

    matching: Sequence[Device] = ()
    free: Sequence[Device] = ()
    faults: Sequence[tuple[Device, str, str]] = ()  # With the expression and its error.


_NO_SHARE = _Share()


class Offer:
    """It is brought up to date when a pod needs it, pool by pool. CEL runs only for a pool whose slices changed."""

    def __init__(self, table: NodeTable, pools: Pools, taken: Container[DeviceId], selectors: Iterable[str]) -> None:
        self.matching, self.free = Coverage(table), Coverage(table)
        self.by_driver = Counts[str]()  # Of the matching devices.
        self.spent = 0  # On judging, since it was last complete.
        self.error = ""  # Why it has given up for good.
        self._table, self._pools, self._taken = table, pools, taken
        self._selectors = list(map(Selector, selectors))
        self._faulty = Coverage(table)
        self._shares: dict[PoolId, _Share] = {}  # Only those that add something.
        self._unjudged = dict.fromkeys(pools.by_id)
        self._judging: Iterator[int] | None = None  # One pool, in pieces.
        self._next_cost = 0
        self._restocked: dict[PoolId, None] = {}

    @property
    def is_complete(self) -> bool:
        """Until it is, the pools that have yet to be judged count as they last did."""
        return bool(self.error) or not (self._unjudged or self._judging)

    def pool_changed(self, pool_id: PoolId) -> None:
        if pool_id in self._pools.by_id:
            self._unjudged[pool_id] = None
        else:
            self._unjudged.pop(pool_id, None)
            self._set_share(pool_id, (), ())

    def restock(self, pool_id: PoolId) -> None:
        """One of the pool's devices has been taken or freed."""
        if pool_id in self._shares:
            self._restocked[pool_id] = None

    def refresh(self, allowance: float) -> int:
        """Judge pools until it is complete, or has used up the allowance. Returns the cost."""
        for pool_id in list(self._restocked):
            self._set_share(pool_id, self._shares[pool_id].matching, self._shares[pool_id].faults)
        cost = 0
        while cost < allowance and not self.is_complete:
            cost += self._next_cost
            self._step()
        return cost

    def on(self, node: str, pools: Iterable[PoolId], *, free_only: bool) -> list[Device]:
        shares = (self._shares.get(pool_id, _NO_SHARE) for pool_id in pools)
        devices = (device for share in shares for device in (share.free if free_only else share.matching))
        return [device for device in devices if reaches(self._table, device.reach, node)]

    def fault(self, nodes: Mask) -> str | None:
        """The error that a selector gives on a device which these nodes can reach."""
        if not self._faulty or not (affected := nodes & (self._faulty.column() > 0)).any():
            return None
        node = self._table.nodes[int(affected.argmax())].name
        return next(
            f"{quoted(expression)} fails on device {device}: {error}"
            for pool_id in self._pools.near(node)
            for device, expression, error in self._shares.get(pool_id, _NO_SHARE).faults
            if reaches(self._table, device.reach, node)
        )

    def _step(self) -> None:
        """Do one piece of the work, and learn what the next will cost."""
        self._judging = self._judging or self._judge(self._unjudged.popitem()[0])
        self.spent += self._next_cost
        self._next_cost = next(self._judging, 0)
        if not self._next_cost:
            self._judging = None
            if not self._unjudged:
                self._unjudged, self.spent = {}, 0  # An emptied dict would keep its memory.
        elif self._selectors and (self._next_cost > PIECE_COST_MAX or self.spent > COST_MAX):
            costliest = max(self._selectors, key=lambda each: each.cost)
            self.error = f"{quoted(costliest.expression)} is too costly to try on the cluster's devices"

    def _judge(self, pool_id: PoolId) -> Iterator[int]:
        """A selector sees only the devices that those before it have let through."""
        pool = self._pools.by_id[pool_id]
        devices, faults = pool.devices, list[tuple[Device, str, str]]()
        for selector in self._selectors:
            if not devices:
                break
            verdicts = yield from selector.judge(devices)
            if (passed := verdicts.count(True)) + verdicts.count(False) < len(devices):
                judged = zip(devices, verdicts, strict=True)
                faults += [(device, selector.expression, each) for device, each in judged if isinstance(each, str)]
            if passed < len(devices):
                devices = tuple(compress(devices, [each is True for each in verdicts]))
        yield _POOL_COST
        if self._pools.by_id.get(pool_id) is pool:  # It can have changed during a pause.
            self._set_share(pool_id, devices, faults)

    def _set_share(
        self, pool_id: PoolId, matching: Sequence[Device], faults: Sequence[tuple[Device, str, str]]
    ) -> None:
        self._restocked.pop(pool_id, None)
        if old := self._shares.pop(pool_id, None):
            self._count(old, -1)
        if matching or faults:
            free = [device for device in matching if device.id not in self._taken]
            share = self._shares[pool_id] = _Share(
                matching, matching if len(free) == len(matching) else free, faults or ()
            )
            self._count(share, 1)

    def _count(self, share: _Share, sign: int) -> None:
        if share.matching:
            self.by_driver.add(share.matching[0].driver, sign * len(share.matching))
        self.matching.add_devices(share.matching, sign)
        self.free.add_devices(share.free, sign)
        if share.faults:
            self._faulty.add_devices([device for device, _, _ in share.faults], sign)
