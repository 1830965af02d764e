"""How many of something each node has."""

from collections import Counter
from collections.abc import Hashable, Iterable
from typing import TypeVar

import numpy as np

from moorage.fit.changes import Changes
from moorage.fit.layout import NEVER
from moorage.fit.remedy import Remedy
from moorage.fit.rule import Filter
from moorage.fit.table import Integers, NodeTable
from moorage.model.counts import Counts

_NO_COLUMN: Integers = np.zeros(0, np.int64)

_Key = TypeVar("_Key", bound=Hashable)


class NodeCounts:
    """Counts by node name, which outlive the nodes. The column is made on demand and then kept up to date."""

    __slots__ = ("_column", "_table", "_version", "by_node")

    def __init__(self, table: NodeTable) -> None:
        self.by_node = Counts[str]()
        self._table = table
        self._version, self._column = NEVER, _NO_COLUMN

    def add(self, node: str, count: int) -> None:
        if self._version != NEVER and (row := self._table.row_of(node)) is not None:
            self.column[row] += count
        self.by_node.add(node, count)

    @property
    def column(self) -> Integers:
        layout = self._table.layout
        if self._version != layout.version:
            is_kept = layout.remembers(self._version)
            self._column = (
                layout.carry(self._column, self._version, self.by_node.__getitem__) if is_kept else self._count()
            )
            self._version = layout.version
        return self._column

    def drop_column(self) -> None:
        self._version, self._column = NEVER, _NO_COLUMN

    def _count(self) -> Integers:
        column = np.zeros(len(self._table.nodes), np.int64)
        for node, count in self.by_node.items():
            if (row := self._table.row_of(node)) is not None:
                column[row] = count
        return column


class NodeCountsByKey(dict[_Key, NodeCounts]):
    """A `NodeCounts` for each key that is in use on any node. A decrease publishes the key as a topic."""

    def __init__(self, table: NodeTable, changes: Changes) -> None:
        self._table, self._changes = table, changes

    def add(self, key: _Key, node: str, count: int) -> None:
        node_counts = self[key] = self.get(key) or NodeCounts(self._table)
        node_counts.add(node, count)
        if count < 0:
            self._changes.publish(key)
        if not node_counts.by_node:
            del self[key]

    def is_absent(self, key: _Key, obstacle: str, remedy: Remedy | None = None) -> Filter:
        column = self[key].column
        return Filter(obstacle, lambda rows: column[rows] == 0, wakes_on=(key,), remedy=remedy)

    def differ_from(self, uses: Iterable[tuple[_Key, str]]) -> bool:
        counted = {
            (key, node): count for key, node_counts in self.items() for node, count in node_counts.by_node.items()
        }
        return counted != Counter(uses)
