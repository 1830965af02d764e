"""Two pods on a node never share a host port."""

from collections import Counter
from collections.abc import Iterator, Sequence

from moorage.fit.census import Census
from moorage.fit.rule import Check, Rule
from moorage.fit.table import NodeTable
from moorage.model.constraints import HostPort
from moorage.model.pod import Pod


class HostPorts(Rule):
    def __init__(self, table: NodeTable) -> None:
        self._table = table
        self._users: dict[int, dict[HostPort, Census]] = {}

    def checks(self, pod: Pod) -> Sequence[Check]:
        if not pod.constraints.host_ports:
            return ()
        return [
            _is_free(wanted, users)
            for wanted in pod.constraints.host_ports
            for taken, users in self._users.get(wanted.port, {}).items()
            if taken.clashes_with(wanted)
        ]

    def count(self, pod: Pod, node: str, sign: int) -> None:
        for taken in pod.constraints.host_ports:
            same_number = self._users.setdefault(taken.port, {})
            same_number.setdefault(taken, Census(self._table)).add(node, sign)
            if not same_number[taken].by_node:
                del same_number[taken]
            if not same_number:
                del self._users[taken.port]

    def audit(self, residents: Sequence[tuple[Pod, str]]) -> Iterator[str]:
        counted = {
            (taken, node): count
            for same_number in self._users.values()
            for taken, users in same_number.items()
            for node, count in users.by_node.items()
        }
        if counted != Counter((taken, node) for pod, node in residents for taken in pod.constraints.host_ports):
            yield "the host ports in use differ from those of the pods"


def _is_free(wanted: HostPort, users: Census) -> Check:
    column = users.column
    return Check(f"with host port {wanted.port}/{wanted.protocol} taken", lambda rows: column[rows] == 0)
