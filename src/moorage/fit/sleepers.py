"""Shapes that fit nowhere, and which of them a change could help."""

from collections.abc import Iterable

import numpy as np
from msgspec import Struct

from moorage.fit.changes import NODES
from moorage.fit.cluster import Cluster, Shape
from moorage.fit.rule import Topic
from moorage.fit.table import Integers, Mask
from moorage.model.pod import Pod


class _Sleeper(Struct, frozen=True):
    shape: Shape
    example: Pod
    topics: tuple[Topic, ...]


class Sleepers:
    """A shape wakes when one of its topics changes, or when a changed node is eligible and has room for it.

    That misses nothing. A node that comes to fit either became eligible and roomy since the shape fell asleep, or
    was so already; then the check that removed it has changed its mind, and that check named its topics.

    Requests are kept as columns, one slot for each shape, so a pod that ends is tested against them all at once.
    """

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._slots: dict[Shape, int] = {}
        self._sleepers: dict[int, _Sleeper] = {}
        self._by_topic: dict[Topic, dict[Shape, None]] = {}
        self._vacant: list[int] = []
        self._in_use: Mask = np.zeros(0, np.bool_)
        self._requests: dict[str, Integers] = {}

    def __len__(self) -> int:
        return len(self._slots)

    def add(self, shape: Shape, example: Pod, topics: Iterable[Topic]) -> None:
        self.discard(shape)
        if not self._vacant:
            self._grow()
        slot = self._slots[shape] = self._vacant.pop()
        # Tenants can invent resources. Those get no column: only a change to the nodes can bring them.
        offered = all(self._cluster.table.capacity[resource] for resource, _ in example.request.others)
        sleeper = self._sleepers[slot] = _Sleeper(shape, example, tuple(dict.fromkeys(topics)) if offered else (NODES,))
        for topic in sleeper.topics:
            self._by_topic.setdefault(topic, {})[shape] = None
        if offered:
            self._write_request(slot, example)

    def discard(self, shape: Shape) -> None:
        if (slot := self._slots.pop(shape, None)) is None:
            return
        for topic in self._sleepers.pop(slot).topics:
            del self._by_topic[topic][shape]
            if not self._by_topic[topic]:
                del self._by_topic[topic]
        self._in_use[slot] = False
        self._vacant.append(slot)

    def wake(self) -> list[Shape]:
        """Remove and return the shapes that the cluster's recent changes could help."""
        if not self._slots:
            return []
        changes = self._cluster.changes
        woken = dict.fromkeys(self._helped_by(changes.nodes))
        for topic in changes.topics:
            woken.update(self._by_topic.get(topic, {}))
        for shape in woken:
            self.discard(shape)
        return list(woken)

    def _helped_by(self, nodes: Iterable[str]) -> Iterable[Shape]:
        table = self._cluster.table
        table.refresh()
        hosts = [table.hosts[name] for name in nodes if table.row_of(name) is not None]
        roomy = np.zeros_like(self._in_use)
        for host in hosts:
            fits = self._in_use.copy()
            for resource, requests in self._requests.items():
                fits &= requests <= host.free(resource)
            roomy |= fits
        for slot in np.flatnonzero(roomy).tolist():
            sleeper = self._sleepers[slot]
            checks = self._cluster.eligibility.checks(sleeper.example)
            if any(all(check.passes(host.row) for check in checks) for host in hosts):
                yield sleeper.shape

    def _write_request(self, slot: int, example: Pod) -> None:
        for requests in self._requests.values():
            requests[slot] = 0
        for resource, amount in example.request.named().items():
            if resource not in self._requests:
                self._requests[resource] = np.zeros(len(self._in_use), np.int64)
            self._requests[resource][slot] = amount
        self._in_use[slot] = True

    def _grow(self) -> None:
        size = len(self._in_use)
        more = max(size, 16)
        self._vacant += reversed(range(size, size + more))
        self._in_use = np.pad(self._in_use, (0, more))
        self._requests = {resource: np.pad(requests, (0, more)) for resource, requests in self._requests.items()}
