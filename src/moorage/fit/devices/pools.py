"""The devices that exist: slices, put together into pools."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass

from moorage.fit.devices.coverage import Coverage, reaches
from moorage.fit.devices.taint_rules import TaintRules
from moorage.fit.table import NodeTable
from moorage.model.counts import Groups
from moorage.model.devices import CounterId, Device, DeviceId, DeviceSlice, PoolId, Reach
from moorage.model.selectors import NodeSelector

_NOWHERE = NodeSelector()


@dataclass(frozen=True, slots=True, eq=False)
class Pool:
    """The slices of a pool's newest generation."""

    devices: tuple[Device, ...]
    reaches: tuple[Reach, ...]
    is_whole: bool  # Whether these are known to be all its devices.
    counters: dict[CounterId, int]  # Empty unless it is whole, since a missing slice's devices may draw on them.

    @property
    def nodes(self) -> list[str]:
        """Those that have some of its devices to themselves."""
        return [reach for reach in self.reaches if isinstance(reach, str)]

    @classmethod
    def of(cls, slices: Collection[DeviceSlice], rules: TaintRules) -> "Pool":
        generation = max(each.generation for each in slices)
        current = sorted((each for each in slices if each.generation == generation), key=lambda each: each.name)
        devices = tuple(device for each in current for device in each.devices)
        is_sound = len({device.id for device in devices}) == len(devices)
        is_whole = is_sound and all(each.slice_count == len(current) for each in current)
        reaches = dict.fromkeys((*(each.reach for each in current), *(device.reach for device in devices)))
        return cls(
            devices=rules.applied_to(current[0].pool, devices) if is_sound else (),
            reaches=tuple(reach for reach in reaches if reach != _NOWHERE),
            is_whole=is_whole,
            counters={name: amount for each in current for name, amount in each.counters} if is_whole else {},
        )


class Pools:
    def __init__(self, table: NodeTable, rules: TaintRules) -> None:
        self.on_change: Callable[[PoolId, Pool], None] = lambda _id, _pool: None  # Told of the old one and the new.
        self.by_id: dict[PoolId, Pool] = {}
        self.partial = Coverage(table)  # The pools that are not whole.
        self._table, self._rules = table, rules
        self._slices: dict[str, DeviceSlice] = {}
        self._slice_names = Groups[PoolId, str]()
        self._local = Groups[str, PoolId]()  # By node.
        self._shared = Groups[NodeSelector | None, PoolId]()

    def set_slice(self, name: str, new: DeviceSlice | None) -> None:
        old = self._slices.pop(name, None)
        if old is not None:
            self._slice_names.add(old.pool, name, -1)
        if new is not None:
            self._slices[name] = new
            self._slice_names.add(new.pool, name, 1)
        for pool_id in dict.fromkeys(each.pool for each in (old, new) if each):
            self.assemble(pool_id)

    @property
    def nodes(self) -> Iterable[str]:
        return self._local

    def local_to(self, node: str) -> list[PoolId]:
        return sorted(self._local[node])

    @property
    def are_all_local(self) -> bool:
        """Whether each device serves one node only."""
        return not self._shared

    def near(self, node: str) -> list[PoolId]:
        """Those with a slice that reaches the node. Its own come first, to spare what other nodes could use."""
        shared = [pool for reach, pools in self._shared.items() if reaches(self._table, reach, node) for pool in pools]
        return list(dict.fromkeys(self.local_to(node) + sorted(shared)))

    def device(self, device_id: DeviceId) -> Device | None:
        pool = self.by_id.get(device_id[0])
        return next((device for device in pool.devices if device.id[1] == device_id[1]), None) if pool else None

    def assemble(self, pool_id: PoolId) -> None:
        if old := self.by_id.pop(pool_id, None):
            self._file(pool_id, old, -1)
        if names := self._slice_names[pool_id]:
            pool = self.by_id[pool_id] = Pool.of([self._slices[name] for name in names], self._rules)
            self._file(pool_id, pool, 1)
        for each in filter(None, (old, self.by_id.get(pool_id))):
            self.on_change(pool_id, each)

    def _file(self, pool_id: PoolId, pool: Pool, sign: int) -> None:
        for reach in pool.reaches:
            if isinstance(reach, str):
                self._local.add(reach, pool_id, sign)
            else:
                self._shared.add(reach, pool_id, sign)
            if not pool.is_whole:
                self.partial.add(reach, sign)
