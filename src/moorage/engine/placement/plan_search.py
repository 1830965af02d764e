"""Making a plan from time limits: count the running pods out in the order of their ends, until the job fits."""

from collections.abc import Collection, Iterable, Iterator
from functools import partial

import numpy as np

from moorage.engine.core.job import Job
from moorage.engine.core.pod_info import PodInfo
from moorage.engine.placement.finder import NodeFinder
from moorage.engine.placement.future_placement import (
    SEARCH_EFFORT,
    each_place,
    is_count_exact,
    place_on_rows,
    place_without,
)
from moorage.engine.placement.plan import Plan, Terms
from moorage.fit.demand import Demand, count_fitting, places
from moorage.fit.table import Host, Integers, Mask
from moorage.queues.quota_view import QuotaView

AWAITED_MAX = 20_000  # A plan cannot be made in slices, so this bounds the pause.
FEW_NODES_PART = 0.1
EXACT_TRIES = 8  # After so many times have failed the filters, it skips ever further ahead.


class PlanSearch:
    """One attempt for one job."""

    def __init__(self, finder: NodeFinder, job: Job, open_nodes: Mask, terms: Terms) -> None:
        self._finder, cluster, run_times = finder, finder.ledger.cluster, finder.ledger.ends_for(job.first.leaf)
        table = cluster.table
        table.refresh()
        self.effort = 0  # How many pods it has looked at or moved.
        self._cluster, self._run_times, self._job, self._missing = cluster, run_times, job, job.missing
        self._open, self._terms = open_nodes, terms
        self._charges, self._quota_view = job.charges if job.first.payer.limits else {}, QuotaView()
        self._awaited: list[PodInfo] = []
        requests = [demand.request for demand in job.demands]
        self._least = {name: min(each[name] for each in requests) for request in requests for name in request.named()}
        self._room = {name: table.free(name) * self._open for name in self._least}
        self._balances: dict[str, dict[Host, int]] = {name: {} for name in self._least}  # Below zero if overbooked.
        self._places_now, self._is_within_limits_now = self._places(), self._is_within_limits()

    def find(self) -> Plan | None:
        failures, next_try, is_untried = 0, 0, False
        for _ in self._moments():
            if is_untried := len(self._awaited) < next_try:
                continue
            if plan := self._try():
                return plan
            failures += 1
            next_try = 2 * len(self._awaited) if failures >= EXACT_TRIES else 0
        return self._try() if is_untried else None

    def _moments(self) -> Iterator[None]:
        """Go forward in time, and stop at each end after which the job passes the count."""
        short, hope = self._places_short(), 0
        if not short and self._is_within_limits():
            yield
        for together in self._soonest_first():
            if len(self._awaited) >= AWAITED_MAX:
                return
            hope += self._count_out(together)
            if 0 < short <= hope:
                short, hope = self._places_short(), 0
            if not short and self._is_within_limits():
                yield

    def _soonest_first(self) -> Iterable[Collection[PodInfo]]:
        """A job that can use few nodes need not count out the pods of all the others."""
        cluster, job, run_times = self._cluster, self._job, self._run_times
        rows = np.flatnonzero(cluster.eligibility.mask(job.first.pod.node_rules)).tolist()
        is_local = not self._charges or (self._is_within_limits_now and self._terms is not Terms.STRICT)
        if FEW_NODES_PART * len(cluster.table.nodes) < len(rows) or not (is_local and is_count_exact(cluster, job)):
            return run_times.soonest_first()
        residents = self._finder.ledger.residents
        return run_times.soonest_first_of(
            info for row in rows for info in residents.get(cluster.table.nodes[row].name, ())
        )

    def _count_out(self, infos: Collection[PodInfo]) -> int:
        """Returns how many places that could bring at most, which spares most counts of all the nodes."""
        self.effort += len(infos)
        self._awaited += infos
        hosts, places_at_most = self._cluster.table.hosts, 0
        for info in infos:
            host, request, most = hosts[info.node], info.pod.request.named(), self._missing
            if self._charges and info.application is not None:
                self._quota_view.refund(info.application, info.refund)
            if host.row < 0 or not self._open[host.row]:
                continue
            for name, least in self._least.items():
                balances = self._balances[name]
                before = balances[host] if host in balances else host.allocatable[name] - host.used[name]
                balances[host] = room = before + request.get(name, 0)
                self._room[name][host.row] = room = room if room > 0 else 0  # noqa: FURB136
                most = room // least if room < least * most else most
            places_at_most += most
        return places_at_most * len(self._places_now)

    def _places(self) -> dict[Demand, Integers]:
        return {demand: places(self._cluster, demand, self._room.__getitem__) for demand in self._job.demands}

    def _places_short(self) -> int:
        return self._job.places_short(partial(count_fitting, self._cluster, supply=self._room.__getitem__))

    def _is_within_limits(self) -> bool:
        return not any(self._quota_view.over_limit(payer, charge) for payer, charge in self._charges.items())

    def _try(self) -> Plan | None:
        """Room that is busy now goes first, which leaves the most for others meanwhile."""
        cluster, job = self._cluster, self._job
        coming = {demand: then - self._places_now[demand] for demand, then in self._places().items()}
        if is_exact := is_count_exact(cluster, job):
            tiers = *coming.values(), *self._places_now.values()
            placements = place_on_rows(cluster, job, (row for tier in tiers for row in each_place(tier, self._missing)))
        else:
            placements, searches = place_without(self._finder, job, self._awaited, coming, self._open)
            self.effort += 2 * len(self._awaited) + SEARCH_EFFORT * searches
        # If room is all that the job waits for, the plan can follow its nodes, and start sooner when pods end early.
        follows_nodes = is_exact and self._terms is not Terms.STRICT and self._is_within_limits_now
        awaited = [] if follows_nodes else self._awaited
        return Plan(self._finder.ledger, job, placements, awaited, self._terms) if placements else None
