"""The room that each node would have if every pod that can end had ended."""

import numpy as np

from moorage.fit.changes import Changes
from moorage.fit.node_counts import NodeCountsByKey
from moorage.fit.rule import Rule
from moorage.fit.table import Integers, NodeTable
from moorage.model.pod import Pod

_AMOUNT_MAX = 2**50  # Beyond any real node, and small enough that a column can hold the sum.


class Drained(Rule):
    """It counts only the pods that never end: those of DaemonSets, and static ones."""

    def __init__(self, table: NodeTable, changes: Changes) -> None:
        self.generation = 0  # Goes up whenever such a pod comes or goes.
        self._table = table
        self._staying = NodeCountsByKey[str](table, changes)  # By resource.

    def free(self, resource: str) -> Integers:
        whole, staying = self._table.allocatable(resource), self._staying.get(resource)
        return np.maximum(whole - staying.column, 0) if staying else whole

    def count(self, pod: Pod, node: str, sign: int) -> None:
        self.generation += 1
        for name, amount in pod.request.named().items():
            self._staying.add(name, node, sign * min(amount, _AMOUNT_MAX))
