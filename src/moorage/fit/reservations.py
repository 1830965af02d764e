"""Nodes that are being kept for a waiting pod, so that a stream of smaller pods cannot starve it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import reduce

import numpy as np

from moorage.fit.changes import Changes
from moorage.fit.rule import Check, Rule, Topic
from moorage.fit.table import Mask, NodeTable, Scores
from moorage.model.counts import Groups
from moorage.model.node import Node
from moorage.model.pod import Pod
from moorage.model.resources import Resources, Tally

RESERVED: Topic = "reserved"  # A reservation has ended.


class Reservations(Rule):
    """A node has one ordinary reservation, or any number for pods that can run nowhere else."""

    def __init__(self, table: NodeTable, changes: Changes) -> None:
        self.by_owner: dict[str, tuple[Pod, str]] = {}  # By UID, each with its node.
        self.by_node = Groups[str, str]()
        self._table, self._changes = table, changes
        self._lifelong = Groups[str, Resources]()  # By node, the requests of the pods that never end.

    def reserve(self, owner: Pod, node: str) -> None:
        self.cancel(owner.uid)
        for uid in list(self.by_node[node]):
            if not self.by_owner[uid][0].constraints.required_node:
                self.cancel(uid)
        self.by_owner[owner.uid] = owner, node
        self.by_node.add(node, owner.uid, 1)

    def cancel(self, uid: str) -> None:
        if (reservation := self.by_owner.pop(uid, None)) is not None:
            self.by_node.add(reservation[1], uid, -1)
            self._changes.publish(RESERVED)

    def barrier(self, pod: Pod, is_ahead: Callable[[str], bool]) -> Sequence[Check]:
        """A reservation bars a pod that comes after its owner and asks for something that the owner lacks there."""
        if pod.constraints.required_node:
            return ()

        def lets_in(node: Node) -> bool:
            owners = (self.by_owner[uid][0] for uid in self.by_node[node.name] if uid != pod.uid)
            rivals = (owner for owner in owners if any(pod.request[name] for name in self._lacks(owner, node.name)))
            return not any(owner.constraints.required_node or is_ahead(owner.uid) for owner in rivals)

        return [Check.costly("reserved for a pod ahead in line", self._table.everywhere, lets_in, (RESERVED,))]

    def would_fit_drained(self, pod: Pod) -> Check:
        """The node would have room for the pod, if every pod that can end had ended."""
        table, wanted = self._table, pod.request.named()

        def large_enough() -> Mask:
            return reduce(np.logical_and, (table.allocatable(name) >= amount for name, amount in wanted.items()))

        def confirm(node: Node) -> bool:
            staying = Tally()
            for request, count in self._lifelong[node.name].items():
                for _ in range(count):
                    staying.add(request)
            return all(node.allocatable[name] - staying[name] >= amount for name, amount in wanted.items())

        return Check.costly("too small even when drained", large_enough, confirm, ())

    def appeal(self, pod: Pod, taken: Iterable[str]) -> Scores:
        """Higher for a node that lacks less of what the pod asks for. Zero if it lacks nothing, or is taken."""
        table = self._table
        scarcest = np.min([table.free(name) / amount for name, amount in pod.request.named().items()], axis=0)
        scores: Scores = np.where(scarcest < 1, 1 + scarcest, 0)
        for node, owners in self.by_node.items():
            if (row := table.row_of(node)) is not None:
                scores[row] *= 4 if pod.uid in owners else 0.25
        for node in taken:
            if (row := table.row_of(node)) is not None:
                scores[row] = 0
        return scores

    def count(self, pod: Pod, node: str, sign: int) -> None:
        """Asked only about pods that never end."""
        self._lifelong.add(node, pod.request, sign)

    def _lacks(self, owner: Pod, node: str) -> Iterator[str]:
        host = self._table.hosts[node]
        return (name for name, amount in owner.request.named().items() if host.free(name) < amount)
