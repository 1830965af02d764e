"""The devices that one list of selectors picks, counted by node."""

from collections.abc import Container, Iterable
from dataclasses import dataclass, field

from moorage.fit.devices.coverage import Coverage, reaches
from moorage.fit.devices.pools import Pool, Pools
from moorage.fit.devices.selectors import judge, quoted
from moorage.fit.table import Mask, NodeTable
from moorage.model.counts import Counts
from moorage.model.devices import Device, DeviceId, PoolId


@dataclass(slots=True)
class _Share:
    """What one pool adds to an offer."""

    pool: Pool
    matching: list[Device] = field(default_factory=list)
    free: list[Device] = field(default_factory=list)
    faults: list[tuple[Device, str, str]] = field(default_factory=list)  # With the expression and its error.


class Offer:
    """It is brought up to date when a pod needs it, pool by pool. CEL runs only for a pool whose slices changed."""

    def __init__(self, table: NodeTable, pools: Pools, selectors: tuple[str, ...]) -> None:
        self.matching, self.free = Coverage(table), Coverage(table)
        self.by_driver = Counts[str]()  # Of the matching devices.
        self.stale = dict.fromkeys(pools.by_id)  # The pools that have changed, or whose devices were taken or freed.
        self._table, self._pools, self._selectors = table, pools, selectors
        self._faulty = Coverage(table)
        self._shares: dict[PoolId, _Share] = {}

    def refresh(self, taken: Container[DeviceId]) -> None:
        """Raises `TooCostlyError`, and then changes nothing."""
        pools = {pool_id: pool for pool_id in self.stale if (pool := self._pools.by_id.get(pool_id))}
        judged = self._judge({pool_id: pool for pool_id, pool in pools.items() if not self._knows(pool_id, pool)})
        for pool_id in self.stale:
            if old := self._shares.pop(pool_id, None):
                self._count(old, -1)
            if pool_id in pools and (share := judged.get(pool_id, old)):
                share.free = [device for device in share.matching if device.id not in taken]
                self._shares[pool_id] = share
                self._count(share, 1)
        self.stale.clear()

    def on(self, node: str, pools: Iterable[PoolId], *, free_only: bool) -> list[Device]:
        shares = (self._shares[pool_id] for pool_id in pools)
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
            for device, expression, error in self._shares[pool_id].faults
            if reaches(self._table, device.reach, node)
        )

    def _knows(self, pool_id: PoolId, pool: Pool) -> bool:
        return pool_id in self._shares and self._shares[pool_id].pool is pool

    def _judge(self, pools: dict[PoolId, Pool]) -> dict[PoolId, _Share]:
        """A selector sees only the devices that those before it have let through."""
        shares = {pool_id: _Share(pool) for pool_id, pool in pools.items()}
        devices = [device for pool in pools.values() for device in pool.devices]
        for expression in self._selectors if devices else ():
            verdicts = list(zip(devices, judge(expression, devices), strict=True))
            devices = [device for device, verdict in verdicts if verdict is True]
            for device, verdict in verdicts:
                if isinstance(verdict, str):
                    shares[device.id[0]].faults.append((device, expression, verdict))
        for device in devices:
            shares[device.id[0]].matching.append(device)
        return shares

    def _count(self, share: _Share, sign: int) -> None:
        if share.matching:
            self.by_driver.add(share.matching[0].driver, sign * len(share.matching))
        faulty = [device for device, _, _ in share.faults]
        for coverage, devices in ((self.matching, share.matching), (self.free, share.free), (self._faulty, faulty)):
            for device in devices:
                coverage.add(device.reach, sign)
