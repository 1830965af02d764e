"""The nodes, the pods that hold them, and the rules that follow both."""

from collections.abc import Hashable, Iterator, Sequence

from moorage.fit.census import Census
from moorage.fit.changes import NODES, Changes
from moorage.fit.eligibility import Eligibility
from moorage.fit.ports import HostPorts
from moorage.fit.room import Room
from moorage.fit.rule import Check, Rule
from moorage.fit.table import NodeTable
from moorage.model.node import Node
from moorage.model.pod import Pod

Shape = Hashable  # Pods of one shape fit the same nodes, so one refusal speaks for them all.


class Cluster:
    def __init__(self) -> None:
        self.table = NodeTable()
        self.changes = Changes()
        self.suspects = Census(self.table)  # Nodes that every pod tries last.
        self.eligibility = Eligibility(self.table)
        # A node that fails several rules is counted against the first. Sleepers rely on the first two being first.
        self._rules: tuple[Rule, ...] = (self.eligibility, Room(self.table), HostPorts(self.table))

    def node(self, name: str) -> Node | None:
        host = self.table.hosts.get(name)
        return host.node if host else None

    def set_node(self, name: str, node: Node | None) -> bool:
        """Returns whether that changed anything. Most updates are heartbeats."""
        if _matters(node) == _matters(self.node(name)):
            return False
        self.table.set_node(name, node)
        self.changes.nodes[name] = None
        self.changes.publish(NODES)
        return True

    def occupy(self, pod: Pod, node: str) -> None:
        for rule in self._rules:
            rule.count(pod, node, 1)

    def vacate(self, pod: Pod, node: str) -> None:
        for rule in self._rules:
            rule.count(pod, node, -1)
        self.changes.nodes[node] = None

    def shape_of(self, pod: Pod) -> Shape:
        return pod.request, pod.constraints

    def checks(self, pod: Pod) -> list[Check]:
        self.table.refresh()
        checks: list[Check] = []
        for rule in self._rules:
            checks += rule.checks(pod)
        return checks

    def audit(self, residents: Sequence[tuple[Pod, str]]) -> Iterator[str]:
        for rule in self._rules:
            yield from rule.audit(residents)


def same_footprint(one: Pod, other: Pod) -> bool:
    """Whether two copies of a pod are equal in all that rules read."""
    return one.request == other.request and one.constraints == other.constraints and one.labels == other.labels


def _matters(node: Node | None) -> object:
    return node and (node.labels, node.allocatable, node.taints, node.cordoned)
