"""Room for the pods that running PodGroups have yet to create, so that drivers cannot fill their node pool."""

from collections import Counter
from collections.abc import Iterator
from functools import reduce
from itertools import islice

import numpy as np

from moorage.engine.core.gang import Gang
from moorage.engine.core.pod_info import PodInfo
from moorage.engine.core.topics import RESERVED
from moorage.engine.placement.reservation import Access, ReservationKind, kept
from moorage.fit.cluster import Cluster
from moorage.fit.rule import Filter
from moorage.fit.table import Mask, Scores
from moorage.model.constraints import NodeRules
from moorage.model.resources import NOTHING, Resources, Tally

POOLS_MAX = 64  # Every search compares each pool with each other. Later pools keep no room until earlier ones are done.
LENT_AFTER_S = 300  # Without a new member.

Pool = frozenset[NodeRules]  # The nodes that any of a group's pods can use.


class MinResources(ReservationKind):
    """The room is kept in each group's pool as a whole, on no particular node.

    Room that is lent is open to any pod, but still not to the `minResources` of another group.
    """

    passed_by = frozenset((Access.DAEMONSET, Access.NOMINATED, Access.PREEMPTOR))

    def __init__(self, cluster: Cluster) -> None:
        self.owners: dict[Gang, Pool] = {}
        self.by_pool: dict[Pool, Tally] = {}
        self._firm_by_pool: dict[Pool, Tally] = {}  # The part that is not lent.
        self._lenders = set[Gang]()
        self._cluster, self._table = cluster, cluster.table

    def keep(self, gang: Gang, amounts: Resources, *, is_lent: bool = False) -> None:
        """In place of whatever was kept for the gang. An amount that its pool could never supply keeps nothing."""
        pool = _pool_of(gang) if amounts != NOTHING else None
        if pool is not None and not self._could_supply(pool, amounts):
            pool, amounts = None, NOTHING
        is_lent &= pool is not None
        if (pool, amounts, is_lent) == (self.owners.get(gang), gang.expected, gang in self._lenders):
            return
        if pool is not None:
            self._count(pool, amounts, 1, is_lent=is_lent)
        if gang in self.owners:
            self._count(self.owners[gang], gang.expected, -1, is_lent=gang in self._lenders)
        if pool is not None:
            self.owners[gang] = pool
        else:
            del self.owners[gang]
        (self._lenders.add if is_lent else self._lenders.discard)(gang)
        gang.expected = amounts
        self._cluster.changes.publish(RESERVED)

    def _count(self, pool: Pool, amounts: Resources, sign: int, *, is_lent: bool) -> None:
        self.by_pool.setdefault(pool, Tally()).add(amounts, sign)
        self._firm_by_pool.setdefault(pool, Tally()).add(NOTHING if is_lent else amounts, sign)
        if not self.by_pool[pool]:
            del self.by_pool[pool], self._firm_by_pool[pool]

    def would_crowd_out(self, gang: Gang, amounts: Resources) -> bool:
        """Whether other groups depend on the gang's pool, and it lacks this much beside what is kept for them."""
        if not self.owners or amounts == NOTHING:
            return False
        nodes = self._nodes(_pool_of(gang))
        shares_nodes = (self._pool_nodes() & nodes).any(axis=1)
        for name, amount in amounts.named().items():
            if (wanted := self._wanted(name, self.by_pool) * shares_nodes).any():
                (free,), free_by_pool, (elsewhere,) = self._free(name, nodes[np.newaxis])
                if (wanted > elsewhere).any() and free - _kept_here(wanted, free_by_pool, elsewhere) < amount:
                    return True
        return False

    def idle(self) -> Iterator[tuple[Gang, dict[str, int]]]:
        """What is free and kept for each gang. Where a pool has too little for all, the earlier gangs are counted."""
        counted = Counter[tuple[Pool, str]]()
        self._table.refresh()
        for gang, pool in self.owners.items():
            nodes, idle = self._nodes(pool), {}
            for name, amount in gang.expected.named().items():
                if part := min(amount, int(self._table.free(name)[nodes].sum(dtype=float)) - counted[pool, name]):
                    idle[name] = part
                    counted[pool, name] += part
            yield gang, idle

    def filters(self, info: PodInfo) -> Iterator[Filter]:
        if (barred := self._barred(info)).any():
            yield kept("whose room is needed for the minResources of running PodGroups", ~barred)

    def _barred(self, info: PodInfo) -> Mask:
        """The nodes of each pool that the pod would leave with less than is kept there."""
        pools = self._pool_nodes()
        is_tight = np.zeros(len(pools), np.bool_)
        for name, amount in () if info.gang in self.owners else info.pod.request.named().items():
            wanted, free = self._wanted(name, self._firm_by_pool), self._table.free(name)
            if wanted.any() and (pools @ free.astype(float) - amount < wanted.sum()).any():
                free_here, free_by_pool, elsewhere = self._free(name, pools)
                kept_here = _kept_here(wanted, free_by_pool, elsewhere)
                is_tight |= (kept_here > 0) & (free_here - amount < kept_here)
        barred: Mask = np.logical_or.reduce(pools[is_tight])
        return barred

    def _free(self, resource: str, regions: Mask) -> tuple[Scores, Scores, Scores]:
        """What is free in each region, in each pool, and in the part of each pool that lies outside each region."""
        free = self._table.free(resource).astype(float)
        in_pools = self._pool_nodes() * free
        return regions @ free, in_pools.sum(axis=1), ~regions @ in_pools.T

    @staticmethod
    def _wanted(resource: str, by_pool: dict[Pool, Tally]) -> Scores:
        return np.array([amounts[resource] for amounts in islice(by_pool.values(), POOLS_MAX)], float)

    def _pool_nodes(self) -> Mask:
        """A row for each pool."""
        self._table.refresh()
        return np.array([self._nodes(pool) for pool in islice(self.by_pool, POOLS_MAX)])

    def _nodes(self, pool: Pool) -> Mask:
        nodes: Mask = reduce(np.logical_or, map(self._cluster.eligibility.mask, pool))
        return nodes

    def _could_supply(self, pool: Pool, amounts: Resources) -> bool:
        table, nodes = self._table, self._nodes(pool)
        return all(
            amount <= table.allocatable(name)[nodes].sum(dtype=float) + table.claimable[name]
            for name, amount in amounts.named().items()
        )


def _pool_of(gang: Gang) -> Pool:
    return frozenset(info.pod.node_rules for info in gang.members.values())


def _kept_here(wanted: Scores, free_by_pool: Scores, elsewhere: Scores) -> Scores:
    """A pool keeps no more than it has free, and keeps in a region only what the rest of the pool cannot supply."""
    kept_here: Scores = np.maximum(np.minimum(wanted, free_by_pool) - elsewhere, 0).sum(axis=-1)
    return kept_here
