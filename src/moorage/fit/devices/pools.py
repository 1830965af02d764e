"""The devices that exist: slices, put together into pools."""

from collections.abc import Collection
from dataclasses import dataclass

from moorage.fit.devices.coverage import Coverage, reaches
from moorage.fit.table import NodeTable
from moorage.model.counts import Groups
from moorage.model.devices import Device, DeviceId, DeviceSlice, PoolId, Reach
from moorage.model.selectors import NodeSelector


@dataclass(frozen=True, slots=True, eq=False)
class Pool:
    """The slices of a pool's newest generation."""

    devices: tuple[Device, ...]
    reaches: tuple[Reach, ...]
    is_whole: bool  # Whether these are known to be all its devices.

    @classmethod
    def of(cls, slices: Collection[DeviceSlice]) -> "Pool":
        generation = max(each.generation for each in slices)
        current = sorted((each for each in slices if each.generation == generation), key=lambda each: each.name)
        names = [name for each in current for name in each.names]
        is_sound = len(set(names)) == len(names)
        return cls(
            devices=tuple(device for each in current for device in each.devices) if is_sound else (),
            reaches=tuple(dict.fromkeys(each.reach for each in current)),
            is_whole=is_sound and all(each.slice_count == len(current) for each in current),
        )


class Pools:
    def __init__(self, table: NodeTable) -> None:
        self.by_id: dict[PoolId, Pool] = {}
        self.partial = Coverage(table)  # The pools that are not whole.
        self._table = table
        self._slices: dict[str, DeviceSlice] = {}
        self._slice_names = Groups[PoolId, str]()
        self._local = Groups[str, PoolId]()  # By node.
        self._shared = Groups[NodeSelector | None, PoolId]()

    def set_slice(self, name: str, new: DeviceSlice | None) -> list[PoolId]:
        """Returns the pools that this changes."""
        old = self._slices.pop(name, None)
        if old is not None:
            self._slice_names.add(old.pool, name, -1)
        if new is not None:
            self._slices[name] = new
            self._slice_names.add(new.pool, name, 1)
        changed = list(dict.fromkeys(each.pool for each in (old, new) if each))
        for pool_id in changed:
            self._assemble(pool_id)
        return changed

    @property
    def are_all_local(self) -> bool:
        """Whether each device serves one node only."""
        return not self._shared

    def near(self, node: str) -> list[PoolId]:
        """Those with a slice that reaches the node. Its own come first, to spare what other nodes could use."""
        shared = [pool for reach, pools in self._shared.items() if reaches(self._table, reach, node) for pool in pools]
        return list(dict.fromkeys(sorted(self._local[node]) + sorted(shared)))

    def __contains__(self, device_id: DeviceId) -> bool:
        pool = self.by_id.get(device_id[0])
        return pool is not None and any(device.id == device_id for device in pool.devices)

    def _assemble(self, pool_id: PoolId) -> None:
        if old := self.by_id.pop(pool_id, None):
            self._file(pool_id, old, -1)
        if names := self._slice_names[pool_id]:
            pool = self.by_id[pool_id] = Pool.of([self._slices[name] for name in names])
            self._file(pool_id, pool, 1)

    def _file(self, pool_id: PoolId, pool: Pool, sign: int) -> None:
        for reach in pool.reaches:
            if isinstance(reach, str):
                self._local.add(reach, pool_id, sign)
            else:
                self._shared.add(reach, pool_id, sign)
            if not pool.is_whole:
                self.partial.add(reach, sign)
