"""Making a plan: count the running pods out in the order of their ends, until the job fits."""

from collections.abc import Collection, Iterator, Sequence
from functools import partial
from itertools import chain, repeat

from moorage.engine.core.job import Job
from moorage.engine.core.pod_info import PodInfo
from moorage.engine.placement.finder import NodeFinder
from moorage.engine.placement.job_search import place_job
from moorage.engine.placement.plan import KEPT, Plan
from moorage.engine.placement.reservation import Access
from moorage.fit.choice import Choice, NoChoice
from moorage.fit.demand import Demand, count_fitting, demand_of, places
from moorage.fit.rule import Filter
from moorage.fit.table import Host, Integers, Mask
from moorage.model.constraints import UNCONSTRAINED
from moorage.queues.quota_view import QuotaView

AWAITED_MAX = 20_000  # A plan cannot be made in slices, so this bounds the pause.
EXACT_TRIES = 8  # After so many times have failed the filters, it skips ever further ahead.


class PlanSearch:
    """One attempt for one job."""

    def __init__(self, finder: NodeFinder, job: Job, taken: Collection[str]) -> None:
        """`taken` are the nodes that are kept for jobs ahead."""
        self._finder, cluster, run_times = finder, finder.ledger.cluster, finder.ledger.run_times
        table = cluster.table
        table.refresh()
        self.effort = 0  # How many pods it has looked at or moved.
        self._cluster, self._run_times, self._job, self._missing = cluster, run_times, job, job.missing
        self._open = ~table.mask_of(taken)
        self._charges, self._quota_view = job.charges if job.first.payer.limits else {}, QuotaView()
        self._awaited: list[PodInfo] = []
        requests = [demand.request for demand in job.demands]
        self._least = {name: min(each[name] for each in requests) for request in requests for name in request.named()}
        self._room = {name: table.free(name) * self._open for name in self._least}
        self._balances: dict[str, dict[Host, int]] = {name: {} for name in self._least}  # Below zero if overbooked.
        self._places_now = self._places()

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
        for together in self._run_times.soonest_first():
            if len(self._awaited) >= AWAITED_MAX:
                return
            hope += self._count_out(together)
            if 0 < short <= hope:
                short, hope = self._places_short(), 0
            if not short and self._is_within_limits():
                yield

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
        coming = {demand: then - self._places_now[demand] for demand, then in self._places().items()}
        nodes_of = self._place_by_count(*coming.values()) if self._is_count_exact else self._place_on_trial(coming)
        return Plan(self._cluster, self._run_times, self._job, nodes_of, self._awaited) if nodes_of else None

    @property
    def _is_count_exact(self) -> bool:
        """Its pods are all alike, and no rule but room and eligibility touches them."""
        cluster, pod = self._cluster, self._job.first.pod
        is_simple = len(self._job.batches) == 1 and pod.constraints is UNCONSTRAINED
        return is_simple and len(cluster.filters(pod)) == len(cluster.local_filters(pod))

    def _place_by_count(self, coming: Integers) -> dict[PodInfo, str]:
        members, nodes = self._job.members, self._cluster.table.nodes
        tiers = coming, *self._places_now.values()
        rows = (row for tier in tiers for row in _each_place(tier, len(members)))
        nodes_of = {info: nodes[row].name for info, row in zip(members, rows, strict=False)}
        return nodes_of if len(nodes_of) == self._missing else {}

    def _place_on_trial(self, coming: dict[Demand, Integers]) -> dict[PodInfo, str]:
        finder, hosts = self._finder, self._cluster.table.hosts
        self.effort += 2 * len(self._awaited)

        def find_within(info: PodInfo, nodes: Mask, within: Sequence[Filter]) -> Choice | NoChoice:
            return finder.find_node(info, Access.UNRESTRICTED, [Filter.fixed(KEPT, nodes), *within])

        def find(info: PodInfo, within: Sequence[Filter]) -> Choice | NoChoice:
            self.effort += 4
            left = coming[demand_of(info.pod)]
            if left.any():
                if isinstance(found := find_within(info, left > 0, within), Choice):
                    left[hosts[found.node].row] -= 1
                    return found
                left[:] = 0
            return find_within(info, self._open, within)

        with finder.ledger.what_if() as statement:
            for info in self._awaited:
                statement.remove(info)
            placement = place_job(finder, self._job, find)
        return {} if placement.short else {info: choice.node for info, choice in placement.choices.items()}


def _each_place(counts: Integers, most: int) -> Iterator[int]:
    """The first rows, each as many times as it has places."""
    rows = counts.nonzero()[0][:most]
    return chain.from_iterable(map(repeat, rows.tolist(), counts[rows].tolist()))
