"""The first job in line of each queue that backfills, and its plan."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice

from moorage.engine.actions.backfill.plan_search import PlanSearch
from moorage.engine.cache.ledger import Ledger
from moorage.engine.cache.run_times import OVERRUN_MAX_S
from moorage.engine.core.clock import Clock
from moorage.engine.core.job import Job, job_of, jobs_in_line
from moorage.engine.core.pod_info import PodInfo
from moorage.engine.pending.pending import Pending
from moorage.engine.placement.plan import Plan
from moorage.engine.placement.precedence import precedes
from moorage.fit.reservations import RESERVED
from moorage.fit.rule import Filter
from moorage.model.constraints import UNCONSTRAINED
from moorage.queues.queue import Queue

DEPTH_MAX = 1000  # How far down a queue's line anything is looked for.
EFFORT_FREE = 500  # A plan that moves no more pods on trial is made afresh at every change.
REST_PER_POD_S = 0.0005  # A larger one then stands for a while, which keeps planning to about 1% of a core.


@dataclass(slots=True)
class TopJob:
    job: Job
    plan: Plan | None = None  # None if the time limits do not tell when the job will fit.
    made_from: object = None
    rests_until_s: float = 0


class Planner:
    def __init__(self, ledger: Ledger, pending: Pending, clock: Clock) -> None:
        self.top_jobs: dict[Queue, TopJob] = {}
        self.due_s = math.inf  # When a plan may have to change even though nothing happens.
        self._ledger, self._pending, self._clock = ledger, pending, clock
        self._cluster, self._pods, self._run_times = ledger.cluster, ledger.pods, ledger.run_times

    def head_of(self, leaf: Queue) -> Job | None:
        jobs = islice(jobs_in_line(self._pending.line, leaf, self._pods), DEPTH_MAX)
        return next((job for job in jobs if job.has_prospects(self._cluster, self._pods)), None)

    def plan_of(self, leaf: Queue) -> Plan | None:
        """As it was last made."""
        top_job = self.top_jobs.get(leaf)
        return top_job.plan if top_job and top_job.job.is_waiting else None

    def plan_for(self, leaf: Queue, head: Job | None) -> Plan | None:
        """Make the plan afresh, if anything that it rests on has changed."""
        top_job, now_s = self.top_jobs.get(leaf), self._clock.now_s
        if top_job is not None and (head is None or top_job.job != head):
            self._adopt(self.top_jobs.pop(leaf), None)
            top_job = None
        if head is None:
            return None
        top_job = top_job or self.top_jobs.setdefault(leaf, TopJob(head))
        taken = self._taken(head)
        if top_job.made_from != (facts := self._facts(head, top_job.plan, taken)):
            if now_s < top_job.rests_until_s:
                self.due_s = min(self.due_s, top_job.rests_until_s)
                return top_job.plan
            planning = PlanSearch(self._cluster, self._run_times, head, taken)
            self._adopt(top_job, planning.find() if self._run_times else None)
            top_job.made_from = facts if top_job.plan is None else self._facts(head, top_job.plan, taken)
            top_job.rests_until_s = now_s + REST_PER_POD_S * planning.effort * (planning.effort > EFFORT_FREE)
        if top_job.plan is not None and top_job.plan.awaited:
            moments_s = top_job.plan.start_s + 1, max(self._patience_ends_s(top_job.plan), now_s + 1)
            self.due_s = min(self.due_s, *(each for each in moments_s if each > now_s))
        return top_job.plan

    def ahead_of(self, info: PodInfo) -> list[Plan]:
        """The plans that the pod must not delay."""
        if info.pod.constraints.required_node:
            return []
        plans, capacity = filter(None, map(self.plan_of, self.top_jobs)), self._cluster.table.capacity
        others = (plan for plan in plans if plan.job.identity not in (info, info.gang))
        return [plan for plan in others if precedes(plan.job.first, info, capacity)]

    def barrier(self, info: PodInfo, plans: Iterable[Plan]) -> list[Filter]:
        end_s, job = self._run_times.if_started_now(info.pod), job_of(info) or Job(info, None)
        return [check for plan in plans for check in plan.barrier(job, info.pod, end_s)]

    def _taken(self, job: Job) -> list[str]:
        """A node serves one plan or reservation, and the senior has the choice."""
        first, capacity = job.first, self._cluster.table.capacity
        plans = filter(None, map(self.plan_of, self.top_jobs))
        seniors = (plan for plan in plans if plan.job != job and precedes(plan.job.first, first, capacity))
        reserved = (
            node
            for uid, (_, node) in self._cluster.reservations.by_owner.items()
            if (owner := self._pods[uid]).leaf is not first.leaf and precedes(owner, first, capacity)
        )
        return [*(node for plan in seniors for node in plan.nodes), *reserved]

    def _facts(self, job: Job, plan: Plan | None, taken: list[str]) -> object:
        """A job with rules of its own can depend on anything at all."""
        run_times, is_plain = self._run_times, job.first.pod.constraints is UNCONSTRAINED and len(job.batches) == 1
        is_given_up = plan is not None and bool(plan.awaited) and self._clock.now_s >= self._patience_ends_s(plan)
        return (
            (self._ledger.bookings, self._cluster.table.generation, run_times.lost_ends, run_times.revision),
            (job.missing, dict(job.wanting), [each.maximum for each in job.first.payer.limits], taken),
            is_given_up and self._clock.now_s,
            is_plain or self._pending.news,
        )

    def _patience_ends_s(self, plan: Plan) -> float:
        return self._run_times.of(plan.awaited[0]) + OVERRUN_MAX_S

    def _adopt(self, top_job: TopJob, plan: Plan | None) -> None:
        if top_job.plan is not None:
            self._cluster.changes.publish(RESERVED)
        top_job.plan = plan
        if top_job.job.gang is not None:
            top_job.job.gang.has_plan = plan is not None
