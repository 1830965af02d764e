"""A node has room for each resource that the pod asks for."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from moorage.fit.rule import Check, Rule
from moorage.fit.table import NodeTable
from moorage.model.pod import Pod
from moorage.model.resources import PODS, Resources, Tally


class Room(Rule):
    def __init__(self, table: NodeTable) -> None:
        self._table = table

    def checks(self, pod: Pod) -> Sequence[Check]:
        return self._table.derived(pod.request, self._checks, pod.request)

    def _checks(self, request: Resources) -> list[Check]:
        return [self._check(resource, amount) for resource, amount in request.named().items()]

    def _check(self, resource: str, amount: int) -> Check:
        free = self._table.free(resource)
        obstacle = "with no pod slot left" if resource == PODS else f"with too little {resource}"
        return Check(obstacle, lambda rows: free[rows] >= amount)

    def count(self, pod: Pod, node: str, sign: int) -> None:
        self._table.book(node, pod.request, sign)

    def audit(self, residents: Sequence[tuple[Pod, str]]) -> Iterator[str]:
        table, used = self._table, defaultdict[str, Tally](Tally)
        for pod, node in residents:
            used[node].add(pod.request)
        table.refresh()
        for name in sorted(used.keys() - table.hosts.keys()):
            yield f"node {name} has pods but no books"
        for name, host in table.hosts.items():
            if host.used != used[name]:
                yield f"node {name} has {host.used} booked, but its pods ask for {used[name]}"
            elif host.node and any(table.free(kind)[host.row] != host.free(kind) for kind in host.allocatable.named()):
                yield f"node {name} has a stale row in the node table"
