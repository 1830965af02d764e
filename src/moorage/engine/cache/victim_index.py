"""The pods whose room could be had, as NumPy columns, so that a preemption can shortlist nodes from totals."""

import math
from collections.abc import Callable, Hashable
from typing import Generic, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from moorage.engine.core.gang import Gang
from moorage.engine.core.pod_info import PodInfo
from moorage.fit.table import Scores
from moorage.model.counts import Counts, Groups
from moorage.model.resources import CPU, MEMORY, PODS
from moorage.queues.queue import Queue

_Key = TypeVar("_Key", bound=Hashable)

VACANT = -1  # In the place of a loss.


class Numbering(dict[_Key, int], Generic[_Key]):
    """Small numbers for the things that are in use, each of which may be used many times."""

    def __init__(self) -> None:
        self._uses = Counts[_Key]()
        self._spare: list[int] = []

    @property
    def size(self) -> int:
        return len(self) + len(self._spare)

    def take(self, key: _Key) -> int:
        if key not in self:
            self[key] = self._spare.pop() if self._spare else len(self)
        self._uses.add(key, 1)
        return self[key]

    def give_back(self, key: _Key) -> None:
        self._uses.add(key, -1)
        if key not in self._uses:
            self._spare.append(self.pop(key))
            if not self:
                self._spare.clear()


class _Entry(NamedTuple):
    slot: int
    node: str
    leaf: Queue | None
    pod_group: Gang | None
    others: tuple[tuple[str, int], ...]


class VictimIndex:
    """A change is only noted. The columns catch up when a preemption needs them, so it is nearly free until then."""

    def __init__(self) -> None:
        self.stale: dict[PodInfo, None] = {}
        self.on_node = Groups[str, PodInfo]()
        self.nodes, self.leaves = Numbering[str](), Numbering[Queue | None]()
        self.pod_groups = Numbering[Gang | None]()
        self.revision = 0
        self._entries: dict[PodInfo, _Entry] = {}
        self._spare: list[int] = []
        self._whole = np.zeros((8, 0), np.int64)  # A slot is a column of these two.
        self._amounts = np.zeros((2, 0))
        self._others: dict[str, dict[int, float]] = {}  # By resource and slot. Tenants can invent resources.

    @property
    def columns(self) -> NDArray[np.int64]:
        """Loss, node, leaf, PodGroup, priority, time of creation, time of the last saving, and start of work."""
        return self._whole[:, : len(self._entries) + len(self._spare)]

    def slot_of(self, info: PodInfo) -> int | None:
        return self._entries[info].slot if info in self._entries else None

    def by_leaf(self, value_of: Callable[[Queue], float], otherwise: float) -> Scores:
        """Indexed by the numbers of the leaves. `otherwise` is for the pods of other schedulers."""
        values = np.full(max(self.leaves.size, 1), otherwise, float)
        for leaf, number in self.leaves.items():
            if leaf is not None:
                values[number] = value_of(leaf)
        return values

    def next_of_age_s(self, now_s: float) -> float:
        """When the next pod will have had its queue's minimum run time."""
        if not (minima := self.by_leaf(lambda leaf: leaf.spec.properties.min_runtime_s, 0)).any():
            return math.inf
        loss, _, leaf, *_, since_s = self.columns
        ends_s = (since_s + minima[leaf])[(loss > 0) & (minima[leaf] > 0)]
        return float(ends_s[ends_s > now_s].min(initial=math.inf))

    def lowest_priority(self, leaf: Queue) -> float:
        """Of the leaf's pods that could be victims."""
        loss, _, leaves, _, priority, *_ = self.columns
        return float(priority[(loss > 0) & (leaves == self.leaves.get(leaf, -1))].astype(float).min(initial=math.inf))

    def amounts(self, resource: str) -> Scores:
        size = self.columns.shape[1]
        if resource in (CPU, MEMORY):
            return self._amounts[int(resource == MEMORY), :size]
        column, sparse = np.full(size, float(resource == PODS)), self._others.get(resource, {})
        column[np.fromiter(sparse, np.int64, len(sparse))] = np.fromiter(sparse.values(), float, len(sparse))
        return column

    def note(self, info: PodInfo) -> None:
        if info.node:
            self.stale[info] = None
        else:
            self.stale.pop(info, None)
            if info in self._entries:
                self._remove(info)

    def note_all(self, namespace: str | None = None) -> None:
        self.stale |= {each: None for each in self._entries if namespace in (None, each.pod.namespace)}

    def catch_up(self, loss_of: Callable[[PodInfo], int | None], most: int) -> None:
        """`loss_of` gives None for a pod whose room cannot be had."""
        for _ in range(min(most, len(self.stale))):
            info, _ = self.stale.popitem()
            if info in self._entries:
                self._remove(info)
            if (loss := loss_of(info)) is not None:
                self._add(info, loss)

    def _add(self, info: PodInfo, loss: int) -> None:
        pod, leaf = info.pod, info.leaf if info.application else None
        slot = self._spare.pop() if self._spare else len(self._entries)
        if slot == self._whole.shape[1]:
            more = (0, 0), (0, max(slot, 64))
            self._whole, self._amounts = np.pad(self._whole, more), np.pad(self._amounts, more)
        self._entries[info] = _Entry(slot, info.node, leaf, info.pod_group, info.request.others)
        numbers = self.nodes.take(info.node), self.leaves.take(leaf), self.pod_groups.take(info.pod_group)
        self._whole[:, slot] = loss, *numbers, pod.priority, pod.created_s, info.saved_s, info.working_since_s
        self._amounts[0, slot], self._amounts[1, slot] = pod.request.cpu, pod.request.memory
        for name, amount in info.request.others:
            self._others.setdefault(name, {})[slot] = float(amount)  # A share is slow to convert.
        self.on_node.add(info.node, info, 1)
        self.revision += 1

    def _remove(self, info: PodInfo) -> None:
        slot, node, leaf, pod_group, others = self._entries.pop(info)
        self._whole[:4, slot] = VACANT, 0, 0, 0
        self._spare.append(slot)
        if not self._entries:
            self._spare.clear()
        self.nodes.give_back(node)
        self.leaves.give_back(leaf)
        self.pod_groups.give_back(pod_group)
        self.on_node.add(node, info, -1)
        for name, _ in others:
            del self._others[name][slot]
            if not self._others[name]:
                del self._others[name]
