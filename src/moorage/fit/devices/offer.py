"""The devices that one list of selectors picks, counted by node."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import compress, groupby
from operator import attrgetter
from typing import Literal, NamedTuple

from moorage.fit.devices.columns import DeviceColumns
from moorage.fit.devices.coverage import Coverage, reaches
from moorage.fit.devices.pools import Pools
from moorage.fit.devices.selectors import Selector, quoted
from moorage.fit.devices.stock import Stock
from moorage.fit.table import Integers, Mask, NodeTable
from moorage.model.constraints import Toleration
from moorage.model.counts import Counts
from moorage.model.device_sizes import Capacities, Size
from moorage.model.devices import Device, PoolId

# In the units of `cel_cost`.
COST_MAX = 10**8  # For all the devices together. That takes a few seconds at worst.
PIECE_COST_MAX = 10**7  # An evaluation cannot be interrupted, and this much can take most of a second.
_POOL_COST = 150  # The bookkeeping for one pool.


class _Part(NamedTuple):
    """What one pool adds to an offer."""

    matching: Sequence[Device] = ()
    usable: Sequence[Device] = ()  # Those that no taint or unsupported feature bars.
    free: Sequence[Device] = ()  # Those of them that are open to another claim.
    faults: Sequence[tuple[Device, str, str]] = ()  # With the expression and its error.


_NO_PART = _Part()


class Offer:
    """It is brought up to date when a pod needs it, pool by pool. CEL runs only for a pool whose slices changed."""

    def __init__(
        self, table: NodeTable, pools: Pools, stock: Stock, selectors: Iterable[str], tolerations: Sequence[Toleration]
    ) -> None:
        self.matching, self.free = Coverage(table), Coverage(table)
        self.barred: dict[str, Coverage] = {}  # By their obstacle, the matching devices that are not usable.
        self.sizes = Counts[Size]()  # Of the matching devices.
        self.spent = 0  # On judging, since it was last complete.
        self.error = ""  # Why it has given up for good.
        self._table, self._pools, self._stock, self._tolerations = table, pools, stock, tolerations
        self._columns: DeviceColumns | None = None  # Until somebody asks.
        self._selectors = list(map(Selector, selectors))
        self._faulty = Coverage(table)
        self._parts: dict[PoolId, _Part] = {}  # Only those that add something.
        self._unjudged = dict.fromkeys(pools.by_id)
        self._judging: Iterator[int] | None = None  # One pool, in pieces.
        self._next_cost = 0
        self._restocked: dict[PoolId, None] = {}
        self._stale_rows: dict[str, None] = {}  # The nodes whose row in the columns is out of date.

    @property
    def is_complete(self) -> bool:
        """Until it is, the pools that have yet to be judged count as they last did."""
        return bool(self.error) or not (self._unjudged or self._judging)

    @property
    def has_faults(self) -> bool:
        return bool(self._faulty)

    def pool_changed(self, pool_id: PoolId) -> None:
        if pool_id in self._pools.by_id:
            self._unjudged[pool_id] = None
        else:
            self._unjudged.pop(pool_id, None)
            self._set_part(pool_id, (), ())

    def restock(self, pool_id: PoolId) -> None:
        """One of the pool's devices has been taken or freed."""
        if pool_id in self._parts:
            self._restocked[pool_id] = None

    def refresh(self, allowance: float) -> int:
        """Judge pools until it is complete, or has used up the allowance. Returns the cost."""
        for pool_id in list(self._restocked):
            self._restock(pool_id)
        cost = 0
        while cost < allowance and not self.is_complete:
            cost += self._next_cost
            self._step()
        return cost

    def on(self, node: str, pools: Iterable[PoolId], which: Literal["matching", "usable", "free"]) -> list[Device]:
        devices = (device for pool_id in pools for device in getattr(self._parts.get(pool_id, _NO_PART), which))
        return [device for device in devices if reaches(self._table, device.reach, node)]

    def local_to(self, node: str, which: Literal["matching", "free"] = "matching") -> list[Device]:
        """Those that no other node can reach."""
        parts = (self._parts.get(pool_id, _NO_PART) for pool_id in self._pools.local_to(node))
        return [device for part in parts for device in getattr(part, which) if device.reach == node]

    @property
    def columns(self) -> DeviceColumns:
        if self._columns is None:
            self._columns, self._stale_rows = DeviceColumns(self._table), dict.fromkeys(self._pools.nodes)
        while self._stale_rows:
            node, _ = self._stale_rows.popitem()
            self._columns.set(node, [(each.size, self._stock.free_share(each)) for each in self.local_to(node, "free")])
        return self._columns

    def count_serving(self, asked: Capacities) -> Integers:
        """For each node, no fewer than the devices that could serve a request for these capacities now."""
        if asked or any(size.is_shareable for size in self.sizes):
            return self.free.with_shared(self.columns.count_serving(asked))
        return self.free.column()

    def fault(self, nodes: Mask) -> str | None:
        """The error that a selector gives on a device which these nodes can reach."""
        if not self._faulty or not (affected := nodes & (self._faulty.column() > 0)).any():
            return None
        node = self._table.nodes[int(affected.argmax())].name
        return next(
            f"{quoted(expression)} fails on device {device}: {error}"
            for pool_id in self._pools.near(node)
            for device, expression, error in self._parts.get(pool_id, _NO_PART).faults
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
            self._set_part(pool_id, devices, faults)

    def _set_part(self, pool_id: PoolId, matching: Sequence[Device], faults: Sequence[tuple[Device, str, str]]) -> None:
        self._restocked.pop(pool_id, None)
        if old := self._parts.pop(pool_id, None):
            self._count(old, -1)
        if matching or faults:
            usable = _kept(matching, [not device.obstacle(self._tolerations) for device in matching])
            part = self._parts[pool_id] = _Part(matching, usable, self._open_among(usable), faults or ())
            self._count(part, 1)

    def _restock(self, pool_id: PoolId) -> None:
        del self._restocked[pool_id]
        old = self._parts[pool_id]
        new = self._parts[pool_id] = old._replace(free=self._open_among(old.usable))
        self._count_free(old, -1)
        self._count_free(new, 1)

    def _open_among(self, devices: Sequence[Device]) -> Sequence[Device]:
        return _kept(devices, list(map(self._stock.is_open, devices)))

    def _count(self, part: _Part, sign: int) -> None:
        self.matching.add_devices(part.matching, sign)
        self._count_free(part, sign)
        for size, alike in groupby(part.matching, attrgetter("size")):
            self.sizes.add(size, sign * len(list(alike)))
        for device in part.matching if len(part.usable) < len(part.matching) else ():
            if why := device.obstacle(self._tolerations):
                self.barred.setdefault(why, Coverage(self._table)).add(device.reach, sign)
                if not self.barred[why]:
                    del self.barred[why]
        if part.faults:
            self._faulty.add_devices([device for device, _, _ in part.faults], sign)

    def _count_free(self, part: _Part, sign: int) -> None:
        self.free.add_devices(part.free, sign)
        if self._columns is not None:
            self._stale_rows |= {device.reach: None for device in part.free if isinstance(device.reach, str)}


def _kept(devices: Sequence[Device], keeps: list[bool]) -> Sequence[Device]:
    return devices if all(keeps) else tuple(compress(devices, keeps))
