"""Making a plan: take the running pods away in the order of their ends, on trial, until the job fits."""

from collections.abc import Collection
from itertools import groupby, islice
from operator import itemgetter

from moorage.engine.backfill.endings import Endings
from moorage.engine.backfill.job import Job
from moorage.engine.backfill.plan import KEPT, Plan
from moorage.engine.gangs.arranging import arrange
from moorage.engine.record import Record
from moorage.fit.choice import Choice, choose
from moorage.fit.cluster import Cluster
from moorage.fit.headcount import Demand, demand_of, places
from moorage.fit.rule import Check
from moorage.fit.search import NoChoice
from moorage.fit.table import Integers
from moorage.fit.trial import trying
from moorage.queues.promises import Promises

ENDINGS_MAX = 20_000  # A plan cannot be made in slices, and this many take about a tenth of a second.
EXACT_TRIES = 8  # After so many ends have failed the filters, it skips ever further ahead.


class Planning:
    """One attempt for one job."""

    def __init__(self, cluster: Cluster, endings: Endings, job: Job, taken: Collection[str]) -> None:
        """`taken` are the nodes that are kept for jobs ahead."""
        self.effort = 0  # Pods that were moved on trial.
        self._cluster, self._endings, self._job = cluster, endings, job
        cluster.table.refresh()
        self._open = cluster.table.everywhere()
        self._open[[row for node in taken if (row := cluster.table.row_of(node)) is not None]] = False
        self._demands = list(job.wanting)
        self._places_now = {demand: places(cluster, demand, cluster.table.free) for demand in self._demands}
        self._charges = job.charges() if job.first.payer.limits else {}
        self._promises = Promises()

    def find(self) -> Plan | None:
        awaited: list[Record] = []
        by_time = groupby(islice(self._endings.soonest_first(), ENDINGS_MAX), itemgetter(0))
        failures, next_try = 0, 0
        with trying(self._cluster) as trial:
            is_promising, is_last = True, False
            while True:
                if is_promising and (len(awaited) >= next_try or is_last) and self._passes_the_count():
                    if seats := self._seat():
                        return Plan(self._cluster, self._endings, self._job, seats, awaited)
                    failures, is_promising = failures + 1, False
                    next_try = 2 * len(awaited) if failures >= EXACT_TRIES else 0
                if is_last:
                    return None
                _, together = next(by_time, (0, None))
                if together is None:
                    is_last = True
                    continue
                leaving = [record for _, record in together]
                for record in leaving:
                    trial.remove(record.pod, record.node, record.grants)
                    if self._charges and record.application is not None:
                        self._promises.give_back(record.application, record.pod.request)
                awaited += leaving
                self.effort += len(leaving)
                is_promising = bool(failures or self._charges) or any(map(self._leaves_a_place, leaving))

    def _leaves_a_place(self, record: Record) -> bool:
        """Spares a count of all the nodes."""
        host = self._cluster.table.hosts.get(record.node)
        return host is not None and any(
            all(host.free(name) >= amount for name, amount in each.request.named().items()) for each in self._demands
        )

    def _passes_the_count(self) -> bool:
        return self._job.has_room_in(self._cluster, self._supply) and not any(
            self._promises.over_limit(payer, charge) for payer, charge in self._charges.items()
        )

    def _supply(self, resource: str) -> Integers:
        return self._cluster.table.free(resource) * self._open

    def _seat(self) -> dict[Record, str]:
        """Room that is busy now goes first, which leaves the most for others meanwhile."""
        cluster, job, is_open = self._cluster, self._job, Check.fixed(KEPT, self._open)
        coming: dict[Demand, Integers] = {
            demand: (places(cluster, demand, cluster.table.free) - now) * self._open
            for demand, now in self._places_now.items()
        }

        def choose_for(record: Record) -> Choice | NoChoice:
            self.effort += 2
            left = coming[demand := demand_of(record.pod)]
            if (is_coming := left > 0).any():
                if isinstance(found := choose(cluster, record.pod, (), [Check.fixed(KEPT, is_coming)]), Choice):
                    left[cluster.table.hosts[found.node].row] -= 1
                    return found
                coming[demand] = left * 0
            return choose(cluster, record.pod, (), [is_open])

        if job.gang is None:
            found = choose_for(job.first)
            return {job.first: found.node} if isinstance(found, Choice) else {}
        arrangement = arrange(cluster, job.gang, choose_for)
        return {} if arrangement.short else {record: choice.node for record, choice in arrangement.choices.items()}
