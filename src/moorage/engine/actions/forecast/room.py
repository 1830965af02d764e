"""The free room of each node, in a copy that a forecast may change."""

import math
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from moorage.fit.cluster import Cluster
from moorage.fit.demand import Demand
from moorage.fit.table import Integers
from moorage.model.resources import Resources

Share = tuple[Resources, Integers]  # Pods of one size, and the row of each.
Columns = dict[str, Integers]

_PER_NODE_MAX = 2**20


class Room:
    """It counts what `fit/demand.py` counts, but on columns of its own, since the nodes may change meanwhile."""

    def __init__(self, cluster: Cluster, demands: Iterable[Demand]) -> None:
        table = cluster.table
        table.refresh()
        self.effort = 0  # How often it has gone over the nodes.
        self._rows = dict(zip(table.layout.names, range(len(table.nodes)), strict=True))
        self._eligible = {demand: cluster.eligibility.mask(demand.node_rules) for demand in demands}
        self._ceilings: dict[Demand, Integers] = {}
        names = {name for demand in self._eligible for name in demand.request.named()}
        self.free: Columns = {name: table.allocatable(name).copy() for name in names}  # Below zero if overbooked.

    def rows_of(self, nodes: Iterable[str]) -> Integers:
        return np.array([self._rows[node] for node in nodes if node in self._rows], np.int64)

    def shares_nodes(self, one: Demand, other: Demand) -> bool:
        return one.node_rules == other.node_rules or bool((self._eligible[one] & self._eligible[other]).any())

    def copy(self) -> Columns:
        return {name: column.copy() for name, column in self.free.items()}

    def add(self, columns: Columns, shares: Iterable[Share], sign: int) -> None:
        for request, rows in shares:
            for name, amount in request.named().items():
                if (column := columns.get(name)) is not None:
                    np.add.at(column, rows, sign * min(math.ceil(amount), 2**50))

    def places(self, columns: Mapping[str, Integers], demand: Demand) -> Integers:
        self.effort += 1
        if (counts := self._ceilings.get(demand)) is None:
            most = 1 if demand.host_ports or demand.is_alone_in else _PER_NODE_MAX
            counts = self._ceilings[demand] = self._eligible[demand] * most
        for name, amount in demand.request.named().items():
            counts = np.minimum(counts, columns[name] // amount if amount > 1 else columns[name])
        return np.maximum(counts, 0)

    def fit(
        self, columns: Columns, parts: Sequence[tuple[Demand, int]], avoided: Columns | None = None
    ) -> list[Share] | None:
        """Where these pods would go. Room that `avoided` has too is taken last."""
        shares: list[Share] = []
        for demand, count in parts:
            if shares:
                columns = {name: column.copy() for name, column in columns.items()}
                self.add(columns, shares[-1:], -1)
            counts = self.places(columns, demand)
            if counts.sum() < count:
                return None
            tiers = (
                [counts]
                if avoided is None
                else [counts - (both := np.minimum(counts, self.places(avoided, demand))), both]
            )
            shares.append((demand.request, np.concatenate([_first_rows(each, count) for each in tiers])[:count]))
        return shares


def _first_rows(counts: Integers, most: int) -> Integers:
    rows = counts.nonzero()[0][:most]
    return rows.repeat(np.minimum(counts[rows], most))[:most]
