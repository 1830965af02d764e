"""What the jobs that are further ahead have laid claim to, during one walk down the line."""

import numpy as np

from moorage.engine.core.gang import Gang
from moorage.engine.core.job import Job
from moorage.engine.placement.plan import Plan
from moorage.fit.cluster import Cluster
from moorage.fit.demand import Demand, could_serve, scarce
from moorage.fit.table import Integers
from moorage.queues.quota import OverLimit, Quota
from moorage.queues.quota_view import QuotaView


class Contest:
    """Of the gangs that compete, only one gathers room. Otherwise a backlog of gangs would idle the whole cluster.

    Gangs compete if one asks for a resource that the other lacks, on nodes that both can use.
    """

    def __init__(self, cluster: Cluster) -> None:
        self.plans: dict[Plan, None] = {}
        self.saving: dict[Quota, Job] = {}  # The one job that may save up each limit which has no room for it.
        self._cluster, self._quota_view = cluster, QuotaView()
        self.leaders: list[tuple[Gang, dict[Demand, list[str]]]] = []  # With what each kind of member lacks.
        self.wanted: dict[Demand, None] = {}  # By the jobs that have plans.
        self._claimants: dict[str, Integers] = {}  # By resource: for each node, 1 + a leader's index, or 0.
        self._rivals: dict[Demand, int] = {}
        self._drawn = 0, cluster.table.generation  # How many leaders `_claimants` shows, and for which rows.

    def over_limit(self, job: Job) -> OverLimit | None:
        """Beside the quota that is due to the jobs ahead."""
        if not job.first.payer.limits:
            return None
        if job.gang is not None:
            limits = (limit for payer in job.payers for limit in payer.limits)
            return job.gang.over_quota(job.members, self._quota_view.fork(limits))
        # What the pod's gang has set aside is of no use once a limit is lowered beneath it.
        return self._quota_view.over_limit(job.first.payer, job.first.uncovered) or job.first.over_limit()

    def admit(self, job: Job, plan: Plan | None, over: OverLimit | None) -> None:
        """The job has a plan, or takes placeholders, or both."""
        if plan is not None:
            self.plans[plan] = None
            self.wanted |= dict.fromkeys(job.demands if plan.placements else ())
        if over is not None:
            self.saving[over.quota] = job
        elif job.first.payer.limits:
            for payer, charge in job.charges.items():
                self._quota_view.charge(payer, charge)
        if job.gang is not None and (job.gang.has_placeholders or (plan and plan.placements)):
            lacks = {demand: scarce(self._cluster, demand, count) for demand, count in job.demands.items()}
            if not any(lacks.values()):  # If no one resource is to blame, then any could be.
                lacks = {demand: list(demand.request.named()) for demand in lacks}
            self.leaders.append((job.gang, lacks))

    def rival_of(self, job: Job) -> Gang | None:
        """The leader that a gang competes with."""
        if not self.leaders:
            return None
        self._draw_claims()
        found = next(filter(None, map(self._rival_for, job.demands)), 0)
        return self.leaders[found - 1][0] if found else None

    def _rival_for(self, demand: Demand) -> int:
        if (found := self._rivals.get(demand)) is None:
            nodes, wanted = could_serve(self._cluster, demand), demand.request.named()
            columns = (claimants[nodes] for name, claimants in self._claimants.items() if name in wanted)
            found = self._rivals[demand] = max((int(each.max(initial=0)) for each in columns), default=0)
        return found

    def _draw_claims(self) -> None:
        table = self._cluster.table
        table.refresh()
        count, generation = self._drawn
        if generation != table.generation:
            count, self._claimants = 0, {}
        for number, (_, lacks) in enumerate(self.leaders[count:], count + 1):
            self._rivals = {}
            for demand, names in lacks.items():
                for name in names:
                    claimants = self._claimants.setdefault(name, np.zeros(len(table.nodes), np.int64))
                    claimants[could_serve(self._cluster, demand)] = number
        self._drawn = len(self.leaders), table.generation
