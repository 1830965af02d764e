"""Which gangs may hold a part while they wait for the rest.

Two that hold half each wait for ever. So among gangs that compete only one, the *leader*, may hold anything. The others
start when they fit whole. Gangs compete if one could take what the other lacks, on the same nodes or of the same quota.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property, reduce

import numpy as np

from moorage.engine.core.gang import Gang
from moorage.engine.core.job import Job
from moorage.engine.core.pod_info import PodInfo
from moorage.fit.cluster import Cluster
from moorage.fit.demand import Demand, could_serve, count_fitting_drained, demand_of, scarce
from moorage.fit.table import Mask
from moorage.model.resources import sum_of
from moorage.queues.heap import Rank
from moorage.queues.order import Order
from moorage.queues.ranking import seen_above


def seniority(gang: Gang, order: Order) -> Rank:
    """Running pods cannot be taken back, and bound placeholders only at a cost. After those, the line decides."""
    first = next(iter(gang.members.values()))
    if gang.is_half_started or (gang.has_placeholders and gang.placed):
        return gang.has_placeholders, first.payer.submitted_s, first.pod.created_s, gang.title
    lineage, priority = first.leaf.lineage, first.pod.priority
    priorities = [-seen_above(lineage[:depth], priority) for depth in reversed(range(len(lineage)))]
    return 2, priorities, not gang.leads, order.of_pod(first.payer, first.pod)


class Contender:
    """What a contending gang is waiting for. Good for one election."""

    def __init__(self, cluster: Cluster, job: Job) -> None:
        assert job.gang is not None
        self.gang, self.charges = job.gang, job.charges
        self._cluster, self._lacking = cluster, job.members
        self.demands = Counter(demand_of(info.pod) for info in self._lacking)
        self._masks: dict[tuple[int, tuple[Demand, ...]], Mask] = {}

    @cached_property
    def is_attainable(self) -> bool:
        """Placeholders have their timeout. A part that is only held must have some prospect of becoming the whole."""
        gang, cluster = self.gang, self._cluster
        if gang.has_placeholders or gang.is_half_started:
            return True
        whole: list[PodInfo] = [*self._lacking, *gang.revocable]
        if any(payer.too_large(charge) for payer, charge in gang.charges(whole).items()):
            return False
        demands = Counter(demand_of(info.pod) for info in whole)
        if any(count_fitting_drained(cluster, each) < count for each, count in demands.items()):
            return False
        total = sum_of(info.pod.request for info in whole)
        return all(amount <= cluster.table.capacity[name] for name, amount in total.named().items())

    def is_threatened_by(self, junior: "Contender") -> bool:
        return any(self._overdrawn(junior)) or any(
            any(each.request[name] for each in junior.demands for name in resources)
            and (self.nodes([demand]) & junior.nodes(list(junior.demands))).any()
            for demand, resources in self._lacks.items()
        )

    @cached_property
    def _lacks(self) -> dict[Demand, list[str]]:
        """If no one resource is to blame, then any could be."""
        lacks = {demand: scarce(self._cluster, demand, count) for demand, count in self.demands.items()}
        return lacks if any(lacks.values()) else {demand: list(demand.request.named()) for demand in lacks}

    def nodes(self, demands: Sequence[Demand]) -> Mask:
        self._cluster.table.refresh()
        key = self._cluster.table.generation, tuple(demands)
        if key not in self._masks:
            nowhere = ~self._cluster.table.everywhere()
            self._masks[key] = reduce(np.logical_or, (could_serve(self._cluster, each) for each in demands), nowhere)
        return self._masks[key]

    def _overdrawn(self, junior: "Contender") -> Iterator[bool]:
        """For each limit over both, whether it lacks the room for both."""
        for payer, charge in self.charges.items():
            for rival, rivals_charge in junior.charges.items():
                both = sum_of((charge, rivals_charge))
                for limit in (each for each in payer.limits if each in rival.quotas):
                    contested = (name for name in limit.maximum if charge[name] and rivals_charge[name])
                    yield any(limit.allocated[name] + both[name] > limit.maximum[name] for name in contested)
                    slots = sum(each.needs_slot_of(limit) for each in {payer, rival})
                    yield slots > 0 and rival is not payer and 0 < limit.max_applications < limit.running + slots
