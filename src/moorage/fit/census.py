"""How many of something each node has."""

import numpy as np

from moorage.fit.table import Integers, NodeTable
from moorage.model.counts import Counts


class Census:
    """Counts by node name, which outlive the nodes, with a column that is made on demand and then kept up."""

    __slots__ = ("_column", "_generation", "_table", "by_node")

    def __init__(self, table: NodeTable) -> None:
        self.by_node = Counts[str]()
        self._table = table
        self._generation = -1
        self._column: Integers = np.zeros(0, np.int64)

    def add(self, node: str, count: int) -> None:
        self.by_node.add(node, count)
        if self._generation == self._table.generation and (row := self._table.row_of(node)) is not None:
            self._column[row] += count

    @property
    def column(self) -> Integers:
        if self._generation != self._table.generation:
            self._generation, self._column = self._table.generation, np.zeros(len(self._table.nodes), np.int64)
            for node, count in self.by_node.items():
                if (row := self._table.row_of(node)) is not None:
                    self._column[row] = count
        return self._column
