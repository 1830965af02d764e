"""Which nodes can reach a device, and how many devices each can reach."""

from collections.abc import Sequence
from itertools import groupby
from operator import attrgetter

from moorage.fit.node_counts import NodeCounts
from moorage.fit.node_match import selected_by
from moorage.fit.table import Integers, Mask, NodeTable
from moorage.model.counts import Counts
from moorage.model.devices import Device, Reach
from moorage.model.selectors import NodeSelector


class Coverage:
    """Counts things by their reach, and adds them up by node."""

    def __init__(self, table: NodeTable) -> None:
        self._table = table
        self._local = NodeCounts(table)
        self._shared = Counts[NodeSelector | None]()

    def __bool__(self) -> bool:
        return bool(self._local.by_node or self._shared)

    def add(self, reach: Reach, count: int) -> None:
        if isinstance(reach, str):
            self._local.add(reach, count)
        else:
            self._shared.add(reach, count)

    def add_devices(self, devices: Sequence[Device], sign: int) -> None:
        for reach, alike in groupby(devices, attrgetter("reach")):
            self.add(reach, sign * len(list(alike)))

    def most(self) -> int:
        """An upper bound on what any one node reaches, including nodes that are added later."""
        return max(self._local.by_node.values(), default=0) + sum(self._shared.values())

    def column(self) -> Integers:
        return self.with_shared(self._local.column)

    def with_shared(self, column: Integers) -> Integers:
        """Adds the things that are not one node's own."""
        for selector, count in self._shared.items():
            column = column + count * reached_by(self._table, selector)
        return column


def reached_by(table: NodeTable, selector: NodeSelector | None) -> Mask:
    return table.everywhere() if selector is None else table.derived(selector, selected_by, table, selector)


def reaches(table: NodeTable, reach: Reach, node: str) -> bool:
    return reach == node if isinstance(reach, str) else bool(reached_by(table, reach)[table.hosts[node].row])
