"""Shapes that fit nowhere, and which of them a change could help."""

from collections.abc import Iterable, Iterator

import numpy as np
from msgspec import Struct

from moorage.fit.changes import NODES, Subscriptions
from moorage.fit.cluster import Cluster, Shape
from moorage.fit.search import NoChoice, feasible
from moorage.fit.table import Integers, Mask
from moorage.model.pod import Pod


class _Sleeper(Struct, frozen=True):
    shape: Shape
    example: Pod
    generation: int
    in_vain: Mask | None  # The nodes that were eligible and had room, and that some other rule removed.


class Sleepers:
    """A shape wakes when one of its topics changes, or when a node newly is eligible and has room for it.

    That misses nothing. A node that comes to fit either became eligible and roomy since the shape fell asleep, or
    was so already; then the check that removed it has changed its mind, and that check named its topics.

    Requests are kept as columns, one slot for each shape, so a pod that ends is tested against them all at once.
    """

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._subscriptions = Subscriptions[Shape]()
        self._slots: dict[Shape, int] = {}
        self._sleepers: dict[int, _Sleeper] = {}
        self._vacant: list[int] = []
        self._in_use: Mask = np.zeros(0, np.bool_)
        self._requests: dict[str, Integers] = {}

    def __len__(self) -> int:
        return len(self._subscriptions)

    def add(self, shape: Shape, example: Pod, verdict: NoChoice, *, wants_more: bool = False) -> None:
        """With `wants_more`, it is of use even if a node that had room for the example gains some."""
        self.discard(shape)
        cluster = self._cluster
        if verdict.blocked:
            self._subscriptions.subscribe(shape, verdict.wakes_on)
        elif not all(cluster.table.capacity[resource] for resource, _ in example.request.others):
            # Tenants can invent resources. Those get no column: only a change to the nodes can bring them.
            self._subscriptions.subscribe(shape, [NODES])
        else:
            self._subscriptions.subscribe(shape, verdict.wakes_on)
            has_other_cause = verdict.wakes_on and not wants_more
            in_vain = feasible(cluster.table, cluster.local_checks(example)) if has_other_cause else None
            self._give_slot(_Sleeper(shape, example, cluster.table.generation, in_vain))

    def discard(self, shape: Shape) -> None:
        self._subscriptions.cancel(shape)
        if (slot := self._slots.pop(shape, None)) is not None:
            del self._sleepers[slot]
            self._in_use[slot] = False
            self._vacant.append(slot)

    def helped(self) -> list[Shape]:
        """The shapes that the cluster's recent changes could help."""
        changes = self._cluster.changes
        shapes = self._subscriptions.touched_by(changes)
        if self._slots and changes.nodes:
            shapes |= dict.fromkeys(self._helped_by(changes.nodes))
        return list(shapes)

    def _helped_by(self, nodes: Iterable[str]) -> Iterator[Shape]:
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
            in_vain = sleeper.in_vain if sleeper.generation == table.generation else None
            rows = [host.row for host in hosts if in_vain is None or not in_vain[host.row]]
            checks = self._cluster.local_checks(sleeper.example) if rows else ()
            if any(all(check.passes(row) for check in checks) for row in rows):
                yield sleeper.shape

    def _give_slot(self, sleeper: _Sleeper) -> None:
        if not self._vacant:
            self._grow()
        slot = self._slots[sleeper.shape] = self._vacant.pop()
        self._sleepers[slot], self._in_use[slot] = sleeper, True
        for requests in self._requests.values():
            requests[slot] = 0
        for resource, amount in sleeper.example.request.named().items():
            if resource not in self._requests:
                self._requests[resource] = np.zeros(len(self._in_use), np.int64)
            self._requests[resource][slot] = amount

    def _grow(self) -> None:
        size = len(self._in_use)
        more = max(size, 16)
        self._vacant += reversed(range(size, size + more))
        self._in_use = np.pad(self._in_use, (0, more))
        self._requests = {resource: np.pad(requests, (0, more)) for resource, requests in self._requests.items()}
