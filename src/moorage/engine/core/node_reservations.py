"""Which nodes are being kept for which waiting pods."""

from moorage.engine.core.pod_info import PodInfo
from moorage.engine.core.topics import RESERVED
from moorage.engine.facts import Journal, NodeReserved
from moorage.fit.changes import Changes
from moorage.model.counts import Groups


class NodeReservations:
    """A node drains for one ordinary pod, or for any number of DaemonSets' pods."""

    def __init__(self, changes: Changes, journal: Journal) -> None:
        self.node_of: dict[PodInfo, str] = {}
        self.owners_of = Groups[str, PodInfo]()
        self.daemonsets: dict[PodInfo, None] = {}  # The owners, by kind.
        self.ordinary: dict[PodInfo, None] = {}
        self._changes, self._journal = changes, journal

    def reserve(self, owner: PodInfo, node: str) -> None:
        """End the owner's last reservation, and any ordinary one on the node."""
        self.cancel(owner)
        for rival in [each for each in self.owners_of[node] if each in self.ordinary]:
            self.cancel(rival)
        (self.daemonsets if owner.pod.constraints.required_node else self.ordinary)[owner] = None
        self.node_of[owner] = node
        self.owners_of.add(node, owner, 1)
        self._journal.note(NodeReserved(owner.pod, node, 1))

    def cancel(self, owner: PodInfo) -> None:
        if (node := self.node_of.pop(owner, None)) is not None:
            del (self.daemonsets if owner in self.daemonsets else self.ordinary)[owner]
            self.owners_of.add(node, owner, -1)
            self._journal.note(NodeReserved(owner.pod, node, -1))
            self._changes.publish(RESERVED)
