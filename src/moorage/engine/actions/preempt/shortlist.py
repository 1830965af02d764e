"""Where preemption might make room for a pod, from totals alone."""

import math
from collections.abc import Iterator
from functools import partial, reduce

import numpy as np

from moorage.engine.actions.preempt.rights import Right
from moorage.engine.cache.ledger import Ledger
from moorage.engine.cache.victim_costs import BUDGETED, GANG, VictimCosts
from moorage.engine.cache.victim_set import Cost
from moorage.engine.core.gang import Gang
from moorage.fit.claims import device_search, lasting_claim_filters
from moorage.fit.demand import could_serve, demand_of
from moorage.fit.rule import BlockedError
from moorage.fit.search import feasible
from moorage.fit.table import Integers, Mask, Scores
from moorage.fit.topology.hierarchy import Level
from moorage.model.pod import Pod
from moorage.queues.queue import Queue

_ROUNDING = 1 - 1e-9  # The sums are floats, and must not rule out an exact fit.
_SHARE_ROUNDING = 0.99  # Nor may shares of a device, which are counted in thousandths.


class Shortlist:
    """The victim index must be up to date when this is made. It keeps copies, and so may be read later.

    It deals in *lots*: a lot is one pod, or all that a PodGroup has on one node if any of that would break it.
    Columns by node have a last row for the pods whose node is gone.
    """

    def __init__(
        self, ledger: Ledger, victim_costs: VictimCosts, right: Right, pod: Pod, among: Mask | None = None
    ) -> None:
        index, table = ledger.victim_index, ledger.cluster.table
        self._usable = np.append(_usable_nodes(ledger, pod) & (True if among is None else among), False)
        supply = _supply(ledger, pod, with_claims=bool(self._usable.any()))
        self._nodes, size = table.nodes, len(self._usable)
        self._wanted = {name: amount for name, (amount, _) in supply.items()}
        self._gangs = {number: gang for gang, number in index.pod_groups.items() if gang is not None}
        loss, node, leaf, group, priority, created_s, _, since_s = index.columns
        rows = _rows_by_number(ledger)[node]
        is_running, leaving = loss > 0, np.flatnonzero(loss == 0)
        ceilings, of_age_s = index.by_leaf(right.ceiling, -math.inf), index.by_leaf(right.of_age_if_begun_by, 0)
        is_within_reach = (
            is_running & (loss < right.loss_limit) & (priority <= ceilings[leaf]) & (since_s <= of_age_s[leaf])
        )
        is_vital = is_running & (loss & GANG > 0) & (group != index.pod_groups.get(None, -1))
        safe_members = np.bincount(group[is_running & ~is_within_reach], minlength=max(index.pod_groups.size, 1))
        is_within_reach &= ~is_vital | (safe_members[group] == 0)

        # What is short on a node decides which guarantees count there.
        amounts = {name: index.amounts(name) for name in self._wanted}
        self._short: dict[str, Scores] = {}  # Once the pods that are leaving have gone. Negative if there is more.
        self._most: dict[str, float] = {}  # That all queues together can lose.
        for name, (amount, free) in supply.items():
            short = amount - free - np.bincount(rows[leaving], amounts[name][leaving], size)
            self._short[name], self._most[name], is_short = short, math.inf, short > 0
            if name in right.borrowed:
                self._usable &= ~is_short
            elif is_short[self._usable].any():
                surplus = np.maximum(index.by_leaf(partial(_surplus, right, name), 0), 0)
                is_within_reach &= ~(is_short[rows] & (amounts[name] > surplus[leaf]))
                self._most[name] = surplus.sum()

        slots = np.flatnonzero(is_within_reach & self._usable[rows])
        alone, vital = slots[~is_vital[slots]], slots[is_vital[slots]]
        _, first, lot_of = np.unique(group[vital] * size + rows[vital], return_index=True, return_inverse=True)
        sizes = np.bincount(group[is_running], minlength=index.pod_groups.size)
        losses = self._gang_losses(victim_costs, group[is_vital], loss[is_vital], len(sizes))
        heads, groups = np.concatenate((alone, vital[first])), group[vital[first]]
        self._rows, self._created_s, self._work = rows[heads], created_s[heads], victim_costs.work_column()[heads]
        self._group = np.concatenate((np.full(len(alone), -1), groups))
        self._loss = np.concatenate((loss[alone], losses[groups]))
        self._evictions = np.concatenate((np.ones(len(alone), np.int64), sizes[groups]))
        self._amounts: dict[str, Scores] = {
            name: np.concatenate((column[alone], np.bincount(lot_of, column[vital], len(first))), dtype=float)
            for name, column in amounts.items()
        }

    def nodes(self) -> Iterator[tuple[Cost, str]]:
        """Cheapest first. Each comes with a cost that no victims there can beat."""
        left = self._usable.copy()
        for loss in [0, *np.flatnonzero(np.bincount(self._loss)).tolist()]:
            gangs, evictions = self._least_cost(self._loss <= loss)
            youngest, least_work = (
                self._largest(lots := self._loss == loss, self._created_s),
                np.full(len(left), math.inf),
            )
            np.minimum.at(least_work, self._rows[lots], self._work[lots])
            found = np.flatnonzero(left & (evictions < math.inf))
            left[found] = False
            for row in found[
                np.lexsort((-youngest[found], least_work[found], evictions[found], gangs[found]))
            ].tolist():
                yield Cost(loss, int(gangs[row]), int(evictions[row])), self._nodes[row].name

    def roomiest_gangs(self, pods: int, loss_max: int) -> Iterator[tuple[Gang, list[str]]]:
        """The PodGroups whose going would make room for the most of so many pods, each with the nodes where it would.

        Of those that do equally well, the smallest comes first.
        """
        is_cheap, lots = self._loss < GANG, np.flatnonzero((self._group >= 0) & (self._loss <= loss_max))
        rows, groups = self._rows[lots], self._group[lots]
        spare = {name: self._total(is_cheap, each) - self._short[name] for name, each in self._amounts.items()}
        counts = ((spare[name][rows] + self._amounts[name][lots]) // want + 1 for name, want in self._wanted.items())
        places = np.maximum(reduce(np.minimum, counts), 0)
        useful = np.minimum(np.bincount(groups, places), pods)[groups]
        order = np.lexsort((-self._created_s[lots], self._work[lots], self._evictions[lots], self._loss[lots], -useful))
        for number in dict.fromkeys(groups[order[useful[order] > 0]].tolist()):
            yield self._gangs[number], [self._nodes[row].name for row in rows[(groups == number) & (places > 0)]]

    def domains(self, level: Level, pods: int) -> Iterator[Mask]:
        """The domains where so many such pods might be given room. The least loss is first, then the fewest victims."""
        free = level.totals(self._places(self._loss < 0))
        left = np.ones(len(free), np.bool_)
        for loss in [0, *np.flatnonzero(np.bincount(self._loss)).tolist()]:
            most = level.totals(self._places(is_open := self._loss <= loss))
            evictions = level.sums(self._total(is_open, self._evictions.astype(float))[:-1])
            needed = np.maximum(pods - free, 0) * evictions / np.maximum(most - free, 1)
            found = np.flatnonzero(left & (most >= pods))
            left[found] = False
            for domain in found[np.lexsort((most[found], needed[found]))]:
                yield level.domains == domain

    def _places(self, lots: Mask) -> Integers:
        """How many such pods each node could take without these lots."""
        spare = (
            (self._total(lots, each) - self._short[name]) / self._wanted[name] for name, each in self._amounts.items()
        )
        places: Integers = (np.maximum(reduce(np.minimum, spare) + 1, 0) / _ROUNDING * self._usable)[:-1].astype(
            np.int64
        )
        return places

    def _least_cost(self, is_open: Mask) -> tuple[Scores, Scores]:
        """For each node, how many gangs and how many pods must go at least. Infinite where the open lots won't do."""
        is_single, is_gang = is_open & (self._group < 0), is_open & (self._group >= 0)
        gangs, singles = np.zeros(len(self._usable)), np.zeros(len(self._usable))
        is_enough = self._usable.copy()
        for name, amounts in self._amounts.items():
            short = np.maximum(self._short[name], 0) * _ROUNDING
            if short[self._usable].any():
                beyond_singles = np.maximum(short - self._total(is_single, amounts), 0)
                is_enough &= (beyond_singles <= self._total(is_gang, amounts)) & (short <= self._most[name])
                singles = np.maximum(singles, np.ceil(short / self._largest(is_single, amounts)))
                gangs = np.maximum(gangs, np.ceil(beyond_singles / self._largest(is_gang, amounts)))
        smallest_gang = np.full(len(gangs), float(self._evictions.max(initial=0)))
        np.minimum.at(smallest_gang, self._rows[is_gang], self._evictions[is_gang].astype(float))
        return gangs, np.where(is_enough, np.where(gangs > 0, gangs * smallest_gang, singles), math.inf)

    def _total(self, lots: Mask, values: Scores) -> Scores:
        return np.bincount(self._rows[lots], values[lots], len(self._usable)).astype(float)

    def _largest(self, lots: Mask, values: Scores | Integers) -> Scores:
        """At least 1, so that it can divide."""
        largest = np.ones(len(self._usable))
        np.maximum.at(largest, self._rows[lots], values[lots].astype(float))
        return largest

    def _gang_losses(self, victim_costs: VictimCosts, groups: Integers, losses: Integers, size: int) -> Integers:
        """By PodGroup. A budget that could bear the loss of any one member may not bear them all."""
        worst = np.zeros(size, np.int64)
        np.maximum.at(worst, groups, losses)
        for number in np.flatnonzero(worst).tolist():
            worst[number] |= BUDGETED * victim_costs.is_beyond_budget(self._gangs[number])
        return worst


def _usable_nodes(ledger: Ledger, pod: Pod) -> Mask:
    cluster = ledger.cluster
    try:
        filters = [*cluster.lasting_filters(pod), *lasting_claim_filters(cluster, pod)]
    except BlockedError:
        return ~cluster.table.everywhere()
    return feasible(cluster.table, filters) & could_serve(cluster, demand_of(pod))


def _rows_by_number(ledger: Ledger) -> Integers:
    table, numbers = ledger.cluster.table, ledger.victim_index.nodes
    rows = np.full(max(numbers.size, 1), len(table.nodes))
    for name, number in numbers.items():
        if (row := table.hosts[name].row) >= 0:
            rows[number] = row
    return rows


def _surplus(right: Right, resource: str, leaf: Queue) -> float:
    return right.surplus(leaf, resource) if right.ceiling(leaf) > -math.inf else 0


def _supply(ledger: Ledger, pod: Pod, *, with_claims: bool) -> dict[str, tuple[float, Scores]]:
    """For each resource, with those of its claims: what the pod needs, and what each node has free."""
    supply: dict[str, tuple[float, Scores]] = {
        name: (amount, _free(ledger, name)) for name, amount in pod.request.named().items()
    }
    soon_free = ledger.cluster.table.mask_of(ledger.abandoned.on_node)
    for name, (amount, free) in device_search(ledger.cluster, pod).needs().items() if with_claims else ():
        supply.setdefault(name, (amount * _SHARE_ROUNDING, np.append(free + amount * soon_free, 0)))
    return supply


def _free(ledger: Ledger, resource: str) -> Scores:
    """Negative on a node that is booked both for pods that are leaving and for those that will take their room."""
    table = ledger.cluster.table
    free = np.append(table.free(resource), 0).astype(float)
    for name in ledger.nominated_on:
        host = table.hosts[name]
        free[host.row] = host.allocatable[resource] - host.used[resource]
    return free
