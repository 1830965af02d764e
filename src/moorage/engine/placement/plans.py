"""The room that backfill keeps for the first job of each leaf."""

from collections.abc import Iterable, Iterator, Sequence

from moorage.engine.cache.run_times import RunTimes
from moorage.engine.core.job import Job, plannable_job_of
from moorage.engine.core.pod_info import PodInfo
from moorage.engine.core.topics import RESERVED
from moorage.engine.core.viewer import Viewer
from moorage.engine.placement.plan import Plan
from moorage.engine.placement.precedence import precedes
from moorage.engine.placement.reservation import Access, ReservationKind
from moorage.fit.changes import Changes
from moorage.fit.rule import Filter
from moorage.queues.order import Order
from moorage.queues.queue import Queue


class Plans(ReservationKind):
    passed_by = frozenset((Access.DAEMONSET, Access.NOMINATED, Access.PREEMPTOR))

    def __init__(self, changes: Changes, run_times: RunTimes, order: Order) -> None:
        self.owners: dict[Queue, Plan] = {}
        self._changes, self._run_times, self._order = changes, run_times, order

    def set(self, leaf: Queue, plan: Plan | None) -> None:
        if (old := self.owners.get(leaf)) is not None:
            self._changes.publish(RESERVED)
            if old.job.gang is not None:
                old.job.gang.has_plan = False
        if plan is None:
            self.owners.pop(leaf, None)
            return
        self.owners[leaf] = plan
        if plan.job.gang is not None:
            plan.job.gang.has_plan = True

    def of(self, leaf: Queue) -> Plan | None:
        """As it was last made, unless its job has since started or gone."""
        plan = self.owners.get(leaf)
        return plan if plan and plan.job.is_waiting else None

    def ahead_of(self, info: PodInfo) -> list[Plan]:
        """The plans that the pod must not delay."""
        plans = (plan for plan in self.owners.values() if plan.job.is_waiting and not plan.job.includes(info))
        return [plan for plan in plans if precedes(plan.job.first, info, self._order)]

    def filters(self, info: PodInfo) -> Iterator[Filter]:
        return self.filters_of(self.ahead_of(info), info)

    def filters_of(self, plans: Iterable[Plan], info: PodInfo) -> Iterator[Filter]:
        end_s, job = self._run_times.if_started_now(info.pod), plannable_job_of(info) or Job(info, None)
        return (each for plan in plans for each in plan.filters(job, info.pod, end_s))

    def explain(self, info: PodInfo, nodes: Sequence[str], viewer: Viewer) -> str:
        """Whether a plan is in the way depends on the pod's whole job, so `explain` makes its own search."""
        return ""
