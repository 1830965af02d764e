"""Two pods on a node never share a host port."""

from collections.abc import Iterator, Sequence
from functools import lru_cache

from moorage.fit.changes import Changes
from moorage.fit.node_counts import NodeCountsByKey
from moorage.fit.remedy import RELAX, Change, Remedy
from moorage.fit.rule import Filter, Rule
from moorage.fit.table import NodeTable
from moorage.model.constraints import HostPort
from moorage.model.counts import Groups
from moorage.model.pod import Pod


class HostPorts(Rule):
    def __init__(self, table: NodeTable, changes: Changes) -> None:
        self._users = NodeCountsByKey[HostPort](table, changes)
        self._by_number = Groups[int, HostPort]()

    def filters(self, pod: Pod) -> Sequence[Filter]:
        return [
            self._users.is_absent(taken, *_clash(wanted))
            for wanted in pod.constraints.host_ports
            for taken in self._by_number[wanted.port]
            if taken.clashes_with(wanted)
        ]

    def count(self, pod: Pod, node: str, sign: int) -> None:
        for taken in pod.constraints.host_ports:
            self._users.add(taken, node, sign)
            self._by_number.add(taken.port, taken, sign)

    def audit(self, residents: Sequence[tuple[Pod, str]]) -> Iterator[str]:
        if self._users.differ_from((taken, node) for pod, node in residents for taken in pod.constraints.host_ports):
            yield "the host ports in use differ from those of the pods"


@lru_cache(maxsize=1024)
def _clash(wanted: HostPort) -> tuple[str, Remedy]:
    port = f"host port {wanted.port}/{wanted.protocol}"
    return f"with {port} taken", Change(f"do without {port}", RELAX)
