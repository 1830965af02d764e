"""Pods that fit nowhere, and which of them a change could help."""

from collections.abc import Collection, Hashable, Iterable
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np

from moorage.fit.changes import NODES, Subscriptions
from moorage.fit.choice import NoChoice
from moorage.fit.cluster import Cluster
from moorage.fit.search import feasible
from moorage.fit.table import Integers, Mask
from moorage.model.constraints import NodeRules
from moorage.model.pod import Pod
from moorage.model.resources import Resources

_ROWS_AT_ONCE = 256  # Each takes a byte for every key.

_Key = TypeVar("_Key", bound=Hashable)  # Stands for pods that were refused for the same reason.


@dataclass(slots=True)
class _Hint(Generic[_Key]):
    key: _Key
    node_rules: NodeRules
    generation: int
    usable: Mask  # The eligible nodes, except those that had room and that another rule removed.


class QueueingHints(Generic[_Key]):
    """A key is hinted when one of its topics changes, or when a node newly is eligible and has room for it.

    That misses nothing. If a node comes to fit, either it became eligible or gained room since the refusal, or the
    filter that removed it now passes it, and that filter named its topics.

    Requests are kept as columns, one slot for each key, so the room that a pod frees is tested against all at once.
    """

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._subscriptions = Subscriptions[_Key]()
        self._slots: dict[_Key, int] = {}
        self._hints: dict[int, _Hint[_Key]] = {}
        self._vacant: list[int] = []
        self._size = 0
        self._requests: dict[str, Integers] = {}

    def __len__(self) -> int:
        return len(self._subscriptions)

    def __contains__(self, key: _Key) -> bool:
        """Whether room on a node could help it at all."""
        return key in self._slots

    def add(self, key: _Key, example: Pod, verdict: NoChoice, *, wants_more: bool = False) -> None:
        """With `wants_more`, a node that already had room for the example still helps when it gains more."""
        self.discard(key)
        cluster = self._cluster
        if verdict.blocked:
            self._subscriptions.subscribe(key, verdict.wakes_on)
        elif not all(cluster.table.capacity[resource] for resource, _ in example.request.others):
            # Tenants can invent resources. Those get no column: only a change to the nodes can bring them.
            self._subscriptions.subscribe(key, [NODES])
        else:
            self._subscriptions.subscribe(key, verdict.wakes_on)
            usable = cluster.eligibility.mask(example.node_rules)
            if verdict.wakes_on and not wants_more:
                usable = usable & ~feasible(cluster.table, cluster.local_filters(example))
            self._give_slot(_Hint(key, example.node_rules, cluster.table.generation, usable), example.request)

    def discard(self, key: _Key) -> None:
        self._subscriptions.cancel(key)
        if (slot := self._slots.pop(key, None)) is not None:
            del self._hints[slot]
            self._vacant.append(slot)

    def touched(self) -> Collection[_Key]:
        """The keys with a topic among the cluster's recent changes."""
        return self._subscriptions.touched_by(self._cluster.changes)

    def helped_by(self, nodes: Iterable[str], among: Iterable[_Key] | None = None) -> list[_Key]:
        """The keys that one of these nodes has room for, unless that node is known to be unusable for them."""
        if not self._slots:
            return []
        table = self._cluster.table
        table.refresh()
        rows = [row for name in nodes if (row := table.row_of(name)) is not None]
        slots = np.fromiter(self._hints if among is None else map(self._slots.__getitem__, among), np.int64)
        chunks = (rows[first : first + _ROWS_AT_ONCE] for first in range(0, len(rows), _ROWS_AT_ONCE))
        return list({key: None for chunk in chunks for key in self._helped_by(chunk, slots)})

    def _helped_by(self, rows: list[int], slots: Integers) -> list[_Key]:
        table, helped = self._cluster.table, list[_Key]()
        fits = np.ones((len(slots), len(rows)), np.bool_)
        for resource, requests in self._requests.items():
            fits &= requests[slots, None] <= table.free(resource)[rows]
        if not np.count_nonzero(fits):
            return []
        roomy = np.flatnonzero(fits.any(axis=1))
        firsts = fits[roomy].argmax(axis=1).tolist()
        for index, slot, first in zip(roomy.tolist(), slots[roomy].tolist(), firsts, strict=True):
            hint = self._hints[slot]
            if hint.generation != table.generation:
                hint.usable, hint.generation = (
                    self._cluster.eligibility.mask(hint.node_rules),
                    table.generation,
                )
            if hint.usable[rows[first]] or (len(rows) > 1 and (hint.usable[rows] & fits[index]).any()):
                helped.append(hint.key)
        return helped

    def _give_slot(self, hint: _Hint[_Key], request: Resources) -> None:
        if not self._vacant:
            self._grow()
        slot = self._slots[hint.key] = self._vacant.pop()
        self._hints[slot] = hint
        for requests in self._requests.values():
            requests[slot] = 0
        for resource, amount in request.named().items():
            if resource not in self._requests:
                self._requests[resource] = np.zeros(self._size, np.int64)
            self._requests[resource][slot] = amount

    def _grow(self) -> None:
        more = max(self._size, 16)
        self._vacant += reversed(range(self._size, self._size + more))
        self._size += more
        self._requests = {resource: np.pad(requests, (0, more)) for resource, requests in self._requests.items()}
