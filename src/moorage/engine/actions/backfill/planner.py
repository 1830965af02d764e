"""The first job in line of each queue that backfills, and its plan."""

import math
from dataclasses import dataclass
from itertools import islice

from moorage.engine.actions.backfill.jobs import has_prospects, jobs_in_line
from moorage.engine.actions.backfill.plan_search import PlanSearch
from moorage.engine.cache.run_times import OVERRUN_MAX_S
from moorage.engine.core.clock import Clock
from moorage.engine.core.job import Job
from moorage.engine.core.node_reservations import NodeReservations
from moorage.engine.pending.pending import Pending
from moorage.engine.placement.finder import NodeFinder
from moorage.engine.placement.plan import Plan
from moorage.engine.placement.plans import Plans
from moorage.engine.placement.precedence import precedes
from moorage.model.constraints import UNCONSTRAINED
from moorage.queues.queue import Queue

DEPTH_MAX = 1000  # How far down a queue's line anything is looked for.
EFFORT_FREE = 500  # A plan that moves no more pods on trial is made afresh at every change.
BACKOFF_PER_POD_S = 0.0005  # A larger one is kept for a while, which keeps planning to about 1% of a core.


@dataclass(slots=True)
class TopJob:
    job: Job
    plan: Plan | None = None  # None if the time limits do not tell when the job will fit.
    made_from: object = None
    backoff_until_s: float = 0


class Planner:
    def __init__(
        self, pending: Pending, finder: NodeFinder, plans: Plans, reservations: NodeReservations, clock: Clock
    ) -> None:
        self.top_jobs: dict[Queue, TopJob] = {}
        self.due_s = math.inf  # When a plan may have to change even though nothing happens.
        self._pending, self._finder, self._plans, self._reservations = pending, finder, plans, reservations
        self._ledger, self._cluster, self._run_times = finder.ledger, finder.ledger.cluster, finder.ledger.run_times
        self._clock = clock

    def head_of(self, leaf: Queue) -> Job | None:
        pods = self._ledger.pods
        jobs = islice(jobs_in_line(self._pending.line, leaf, pods), DEPTH_MAX)
        return next((job for job in jobs if has_prospects(job, self._cluster, pods)), None)

    def plan_for(self, leaf: Queue, head: Job | None) -> Plan | None:
        """Make the plan afresh, if anything that it rests on has changed."""
        top, now_s = self.top_jobs.get(leaf), self._clock.now_s
        if top is not None and (head is None or top.job != head):
            del self.top_jobs[leaf]
            self._plans.set(leaf, None)
        if head is None:
            return None
        top, taken = self.top_jobs.setdefault(leaf, TopJob(head)), self._taken(head)
        if top.made_from != (facts := self._facts(head, top.plan, taken)):
            if now_s < top.backoff_until_s:
                self.due_s = min(self.due_s, top.backoff_until_s)
                return top.plan
            search = PlanSearch(self._finder, head, taken)
            top.plan = search.find() if self._run_times else None
            self._plans.set(leaf, top.plan)
            top.made_from = facts if top.plan is None else self._facts(head, top.plan, taken)
            top.backoff_until_s = now_s + BACKOFF_PER_POD_S * search.effort * (search.effort > EFFORT_FREE)
        if top.plan is not None and top.plan.awaited:
            moments_s = top.plan.start_s + 1, max(self._patience_ends_s(top.plan), now_s + 1)
            self.due_s = min(self.due_s, *(each for each in moments_s if each > now_s))
        return top.plan

    def _taken(self, job: Job) -> list[str]:
        """A node serves one plan or reservation, and the job that is further ahead has the choice."""
        first, order = job.first, self._pending.order
        plans = filter(None, map(self._plans.of, self.top_jobs))
        seniors = (plan for plan in plans if plan.job != job and precedes(plan.job.first, first, order))
        owners = self._reservations.node_of.items()
        reserved = (node for owner, node in owners if owner.leaf is not first.leaf and precedes(owner, first, order))
        return [*(node for plan in seniors for node in plan.nodes), *reserved]

    def _facts(self, job: Job, plan: Plan | None, taken: list[str]) -> object:
        """A job with rules of its own can depend on anything at all."""
        run_times, is_plain = self._run_times, job.first.pod.constraints is UNCONSTRAINED and len(job.batches) == 1
        is_given_up = plan is not None and bool(plan.awaited) and self._clock.now_s >= self._patience_ends_s(plan)
        return (
            (self._ledger.bookings, self._cluster.table.generation, run_times.lost_ends, run_times.revision),
            (job.missing, dict(job.demands), [each.maximum for each in job.first.payer.limits], taken),
            is_given_up and self._clock.now_s,
            is_plain or self._ledger.generation,
        )

    def _patience_ends_s(self, plan: Plan) -> float:
        return self._run_times.of(plan.awaited[0]) + OVERRUN_MAX_S
