"""Counts of pods for each topology domain."""

from collections.abc import Callable, Hashable, Iterable
from copy import copy
from typing import Any

import numpy as np

from moorage.fit.node_counts import NodeCounts
from moorage.fit.rule import ALL, Rows
from moorage.fit.table import Integers, Mask, NodeTable

_QUICK_TO_RECOUNT = 256  # Nodes.
_VIEWS_MAX = 32  # Each is updated whenever one of the pods comes or goes.


class Domains:
    """One count for each value of a label, over the nodes that take part. It lasts for one generation of the table."""

    def __init__(self, table: NodeTable, key: str, taking_part: Mask, by_row: Integers) -> None:
        label = table.label(key)
        self.taking_part = taking_part
        self._table, self._domain_of = table, label.column
        self._counts = np.bincount(label.column, by_row * taking_part, len(label.codes)).astype(np.int32)
        self.total = int(self._counts.sum())
        self._present: Any = None

    def add(self, node: str, count: int) -> None:
        if (row := self._table.row_of(node)) is not None and self.taking_part[row]:
            self._counts[self._domain_of.item(row)] += count
            self.total += count

    def without(self, parts: Iterable["Domains"]) -> "Domains":
        """Less the counts of some of these pods, over the same nodes. The result does not follow later changes."""
        rest = copy(self)
        for part in parts:
            rest._counts, rest.total = rest._counts - part._counts, rest.total - part.total  # noqa: SLF001
        return rest

    def around(self, rows: Rows) -> Any:  # noqa: ANN401  # A number for one row, and an array for a slice.
        """How many pods share each node's domain."""
        return self._counts.take(self._domain_of) if rows is ALL else self._counts[self._domain_of[rows]]

    def has_at_most(self, most: int, rows: Rows) -> Any:  # noqa: ANN401
        """Whether no more pods than that share each node's domain."""
        if isinstance(rows, slice):
            return (self._counts <= most).take(self._domain_of)
        return self._counts.item(self._domain_of.item(rows)) <= most

    def lowest(self, min_domains: int) -> int:
        """The count of the emptiest domain. While there are too few domains, a missing one counts as empty."""
        if self._present is None:
            self._present = np.flatnonzero(np.bincount(self._domain_of[self.taking_part]))
        if len(self._present) < (min_domains or 1):
            return 0
        counts = self._counts.take(self._present)
        return int(counts.item(counts.argmin()))  # Several times quicker than `min` on a few zones.


class Presence(NodeCounts):
    """Counts of some pods by node name, which outlive the nodes, and on demand by topology domain."""

    __slots__ = ("_domains", "_generation")

    def __init__(self, table: NodeTable) -> None:
        super().__init__(table)
        self._generation = table.generation
        self._domains: dict[Hashable, Domains] = {}

    def add(self, node: str, count: int) -> None:
        NodeCounts.add(self, node, count)
        if self._generation == self._table.generation:
            for domains in self._domains.values():
                domains.add(node, count)

    def by(self, key: str) -> Domains:
        """Over all the nodes that have the label."""
        return self.among(key, None, lambda: has_label(self._table, key))

    def among(self, key: str, name: Hashable, nodes: Callable[[], Mask]) -> Domains:
        """Over some of the nodes that have the label. The same name must always mean the same set of nodes."""
        if self._generation != self._table.generation:
            self._generation, self._domains = self._table.generation, {}
        domains = self._domains.get((key, name))
        if domains is None:
            if len(self._domains) == _VIEWS_MAX:
                self._domains.clear()
            domains = self._domains[key, name] = Domains(self._table, key, nodes(), self.column)
            if len(self.by_node) < _QUICK_TO_RECOUNT:  # There can be thousands of such small counts.
                self.drop_column()
        return domains

    def rest(self) -> None:
        """Drop the counts by domain. No waiting pod needs them, and those by host take memory for each node."""
        if len(self.by_node) < _QUICK_TO_RECOUNT:
            self._domains.clear()
            self.drop_column()


def has_label(table: NodeTable, key: str) -> Mask:
    def make() -> Mask:
        label = table.label(key)
        mask: Mask = label.column != label.codes.get(None, -1)
        return mask

    return table.derived(("has label", key), make)
