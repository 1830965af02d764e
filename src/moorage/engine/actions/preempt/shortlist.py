"""The nodes where preemption might make room for a pod, cheapest first, from totals alone."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from moorage.engine.actions.preempt.rights import Right
from moorage.engine.cache.ledger import Ledger
from moorage.engine.cache.statement import Moment
from moorage.engine.cache.victim_costs import HOLD
from moorage.engine.cache.victim_index import VACANT
from moorage.fit.claims import claim_filters
from moorage.fit.demand import could_serve, demand_of
from moorage.fit.rule import BlockedError
from moorage.fit.search import feasible
from moorage.fit.table import Integers, Scores
from moorage.model.pod import Pod

_ROUNDING = 1 - 1e-9  # The sums are floats, and must not rule out an exact fit.


class Cost(NamedTuple):
    loss: int  # The worst among the victims.
    evictions: int


class _Supply:
    """Of one resource, with a row for each node and a last row for the pods whose node is gone."""

    def __init__(self, short: Scores, amounts: Scores, most: float) -> None:
        self._short, self._amounts, self._most = short, amounts, most
        self._evictable, self._largest = np.zeros(len(short)), np.zeros(len(short))

    def add(self, slots: Integers, rows: Integers, *, evicts: bool) -> None:
        amounts = self._amounts[slots]
        total = np.bincount(rows, amounts, len(self._short))
        if evicts:
            self._evictable += total
            np.maximum.at(self._largest, rows, amounts)
        else:
            self._short -= total

    def evictions(self) -> Scores:
        """At least so many on each node. Infinite where all that has been added would not do."""
        short = np.maximum(self._short, 0) * _ROUNDING
        is_enough = np.minimum(self._evictable, self._most) >= short
        return np.where(is_enough, np.ceil(short / np.maximum(self._largest, 1)), math.inf)


def shortlist(ledger: Ledger, right: Right, pod: Pod) -> Iterator[tuple[Cost, str]]:
    """Each node comes with a cost that no plan there can beat. The roster must be up to date at the first step."""
    cluster, victim_index = ledger.cluster, ledger.victim_index
    table = cluster.table
    try:
        filters = [*cluster.lasting_filters(pod), *claim_filters(cluster, pod)]
    except BlockedError:
        return
    left = np.append(feasible(table, filters) & could_serve(cluster, demand_of(pod)), False)
    nodes, row_of_number = table.nodes, np.full(max(victim_index.nodes.size, 1), len(table.nodes))
    for name, number in victim_index.nodes.items():
        if (row := table.hosts[name].row) >= 0:
            row_of_number[number] = row

    loss, node, leaf, priority, created_s = victim_index.columns
    is_within_reach = (loss != VACANT) & (priority <= _ceilings(ledger, right)[np.minimum(loss, HOLD + 1), leaf])
    amounts = {name: victim_index.amounts(name) for name in pod.request.named()}
    surpluses = {name: _surpluses(ledger, right, name) for name in amounts}
    for name, surplus in surpluses.items():
        if not np.isposinf(surplus).all():
            is_within_reach &= (loss <= HOLD) | (amounts[name] <= np.where(surplus < 0, math.inf, surplus)[leaf])
            amounts[name] = amounts[name] * ((loss <= HOLD) | (surplus >= 0)[leaf])
    slots = np.flatnonzero(is_within_reach)
    loss, rows, created_s = loss[slots], row_of_number[node[slots]], created_s[slots]
    supplies = [
        _Supply(short, amounts[name][slots], np.maximum(surpluses[name], 0).sum())
        for name, amount in pod.request.named().items()
        if (short := _shortfalls(ledger, name, amount))[left].any()
    ]

    for tier in sorted({0, *np.flatnonzero(np.bincount(loss)).tolist()}):
        members, youngest, evictions = np.flatnonzero(loss == tier), np.zeros(len(left), np.int64), np.zeros(len(left))
        np.maximum.at(youngest, rows[members], created_s[members])
        for supply in supplies:
            supply.add(members, rows[members], evicts=tier > HOLD)
            evictions = np.maximum(evictions, supply.evictions())
        found = np.flatnonzero(left & (evictions < math.inf))
        left[found] = False
        for row in found[np.lexsort((-youngest[found], evictions[found]))].tolist():
            yield Cost(tier, int(evictions[row])), nodes[row].name


def _ceilings(ledger: Ledger, right: Right) -> Scores:
    """By leaf: for a pod that is leaving, for a hold, and for a running pod."""
    leaves = ledger.victim_index.leaves
    ceilings = np.full((HOLD + 2, max(leaves.size, 1)), -math.inf)
    ceilings[0] = math.inf if right.moment is Moment.LATER else -math.inf
    for leaf, number in leaves.items():
        if leaf is not None:
            ceilings[HOLD, number] = right.hold_ceiling(leaf) if leaf.nominated else -math.inf
            ceilings[HOLD + 1, number] = right.ceiling(leaf)
    return ceilings


def _surpluses(ledger: Ledger, right: Right, resource: str) -> Scores:
    leaves = ledger.victim_index.leaves
    surpluses = np.zeros(max(leaves.size, 1))
    for leaf, number in leaves.items():
        if leaf is not None and right.ceiling(leaf) > -math.inf:
            surpluses[number] = right.surplus(leaf, resource)
    return surpluses


def _shortfalls(ledger: Ledger, resource: str, amount: int) -> Scores:
    """A node that has been promised to others can be short by more than the whole request."""
    table = ledger.cluster.table
    short = np.append(np.maximum(amount - table.free(resource), 0), 0).astype(float)
    for name in ledger.nominated_on:
        host = table.hosts[name]
        short[host.row] = max(amount + host.used[resource] - host.allocatable[resource], 0)
    return short
