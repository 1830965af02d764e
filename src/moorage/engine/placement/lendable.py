"""A count of the room that a job could borrow. It spares the search for nearly every job of a long line."""

import math
from bisect import bisect_left
from collections.abc import Callable, Hashable
from functools import cache, partial
from itertools import accumulate

import numpy as np

from moorage.engine.cache.ledger import Ledger
from moorage.engine.core.job import Job
from moorage.engine.core.pod_info import PodInfo
from moorage.engine.pending.reasons import standing_of
from moorage.engine.placement.plan import Plan, Terms
from moorage.engine.placement.plans import Plans
from moorage.fit.demand import Demand, places
from moorage.model.counts import Counts


class Lendable:
    """Doubt goes in the job's favour, except on a node that two plans share until the junior is made again."""

    def __init__(self, ledger: Ledger, plans: Plans) -> None:
        self._ledger, self._cluster, self._plans = ledger, ledger.cluster, plans
        self._as_of: object = None

    def might_fit(self, job: Job) -> bool:
        ledger = self._ledger
        if self._as_of != (as_of := (ledger.bookings, ledger.generation, self._plans.revision)):
            self._as_of, self._counts = as_of, dict[Hashable, Callable[[Demand, float], int]]()
            self._free = cache(lambda demand: int(places(self._cluster, demand, self._cluster.table.free).sum()))
            self._spare = cache(lambda: self._plans.open_room(list(self._plans.owners.values())))
            self._places = cache(self._count_places)
        if job.places_short(self._free):
            return False
        first = job.first
        if (count := self._counts.get(key := (first.leaf, standing_of(first)))) is None:
            count = self._counts[key] = self._counter_for(first)
        end_s = min(ledger.horizons_of(job)).typical_s
        return len(job.batches) > 1 or not job.places_short(lambda demand: count(demand, end_s))

    def _count_places(self, demand: Demand) -> tuple[int, Counts[tuple[Plan, ...]]]:
        """The free places that no plan keeps, and the rest by the plans that keep them."""
        cluster, on_node = self._cluster, self._plans.on_node
        free, spare = places(cluster, demand, cluster.table.free), places(cluster, demand, self._spare())
        rows, kept = np.flatnonzero(free > spare), Counts[tuple[Plan, ...]]()
        for row, count in zip(rows.tolist(), (free - spare)[rows].tolist(), strict=True):
            kept.add(tuple(on_node[cluster.table.nodes[row].name]), count)
        return int(spare.sum()), kept

    def _counter_for(self, info: PodInfo) -> Callable[[Demand, float], int]:
        """For all the pods of this one's leaf and standing."""
        lent_until_s = cache(partial(self._lent_until_s, info))

        @cache
        def steps(demand: Demand) -> tuple[list[float], list[int]]:
            spare, kept = self._places(demand)
            by_time = sorted((min(map(lent_until_s, plans)), count) for plans, count in kept.items())
            totals = list(accumulate((count for _, count in reversed(by_time)), initial=spare))
            return [until_s for until_s, _ in by_time], totals[::-1]

        def count(demand: Demand, end_s: float) -> int:
            times_s, totals = steps(demand)
            return totals[bisect_left(times_s, end_s)]

        return count

    def _lent_until_s(self, info: PodInfo, plan: Plan) -> float:
        # Within a leaf, whom a yielding plan binds differs from pod to pod.
        may_yield = plan.terms is not Terms.STRICT and not plan.is_firm and plan.job.first.leaf is info.leaf
        return math.inf if may_yield or not self._plans.binds(plan, info) else plan.start_s
