"""Nodes that are being kept for a waiting pod, so that a stream of smaller pods cannot starve it."""

from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from functools import reduce

import numpy as np

from moorage.fit.changes import Changes
from moorage.fit.node_counts import NodeCountsByKey
from moorage.fit.rule import Filter, Rule, Topic
from moorage.fit.table import Integers, NodeTable, Scores
from moorage.model.counts import Groups
from moorage.model.node import Node
from moorage.model.pod import Pod

RESERVED: Topic = "reserved"  # A reservation has ended.
_AMOUNT_MAX = 2**50  # Beyond any real node, and small enough that a column can hold the sum.


class Reservations(Rule):
    """A node has one ordinary reservation, or any number for pods that can run nowhere else."""

    def __init__(self, table: NodeTable, changes: Changes) -> None:
        self.by_owner: dict[str, tuple[Pod, str]] = {}  # By UID, each with its node.
        self.by_node = Groups[str, str]()
        self.on_change: Callable[[Pod, str, int], None] = lambda _owner, _node, _sign: None
        self.lifelong_moves = 0
        self._table, self._changes = table, changes
        self._lifelong = NodeCountsByKey[str](table, changes)  # By resource, what the pods that never end ask for.

    def reserve(self, owner: Pod, node: str) -> None:
        self.cancel(owner.uid)
        for uid in list(self.by_node[node]):
            if not self.by_owner[uid][0].constraints.required_node:
                self.cancel(uid)
        self.by_owner[owner.uid] = owner, node
        self.by_node.add(node, owner.uid, 1)
        self.on_change(owner, node, 1)

    def cancel(self, uid: str) -> None:
        if (reservation := self.by_owner.pop(uid, None)) is not None:
            self.by_node.add(reservation[1], uid, -1)
            self.on_change(*reservation, -1)
            self._changes.publish(RESERVED)

    def barrier(self, pod: Pod, is_ahead: Callable[[str], bool]) -> Sequence[Filter]:
        """A reservation bars a pod that comes after its owner and asks for something that the owner lacks there."""
        if pod.constraints.required_node:
            return ()

        def lets_in(node: Node) -> bool:
            owners = (self.by_owner[uid][0] for uid in self.by_node[node.name] if uid != pod.uid)
            rivals = (owner for owner in owners if any(pod.request[name] for name in self._lacks(owner, node.name)))
            return not any(owner.constraints.required_node or is_ahead(owner.uid) for owner in rivals)

        return [Filter.costly("reserved for a pod ahead in line", self._table.everywhere, lets_in, (RESERVED,))]

    def drained(self, resource: str) -> Integers:
        """What each node would have free if every pod that can end had ended."""
        whole, staying = self._table.allocatable(resource), self._lifelong.get(resource)
        return np.maximum(whole - staying.column, 0) if staying else whole

    def would_fit_drained(self, pod: Pod) -> Filter:
        fits = (self.drained(name) >= amount for name, amount in pod.request.named().items())
        return Filter.fixed("too small even when drained", reduce(np.logical_and, fits))

    def still_awaited(self, pod: Pod, taken: Container[str]) -> str:
        """The pod's node, if it has one that is not taken and where it still lacks room."""
        _, node = self.by_owner.get(pod.uid, (pod, ""))
        return node if node in self._table.hosts and node not in taken and any(self._lacks(pod, node)) else ""

    def appeal(self, pod: Pod, taken: Iterable[str]) -> Scores:
        """Higher for a node that lacks less of what the pod asks for. Zero if it lacks nothing, or is taken."""
        table = self._table
        scarcest = np.min([table.free(name) / amount for name, amount in pod.request.named().items()], axis=0)
        scores: Scores = np.where(scarcest < 1, 1 + scarcest, 0)
        for node in self.by_node:
            if (row := table.row_of(node)) is not None:
                scores[row] /= 4
        for node in taken:
            if (row := table.row_of(node)) is not None:
                scores[row] = 0
        return scores

    def count(self, pod: Pod, node: str, sign: int) -> None:
        """Asked only about pods that never end."""
        self.lifelong_moves += 1
        for name, amount in pod.request.named().items():
            self._lifelong.add(name, node, sign * min(amount, _AMOUNT_MAX))

    def _lacks(self, owner: Pod, node: str) -> Iterator[str]:
        host = self._table.hosts[node]
        return (name for name, amount in owner.request.named().items() if host.free(name) < amount)
