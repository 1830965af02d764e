"""The first job in line of each queue that backfills, and its plan."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice

from moorage.engine.backfill.endings import OVERRUN_MAX_S
from moorage.engine.backfill.job import Job, job_of, jobs_in_line
from moorage.engine.backfill.plan import Plan
from moorage.engine.backfill.planning import Planning
from moorage.engine.clock import Clock
from moorage.engine.ledger import Ledger
from moorage.engine.precedence import precedes
from moorage.engine.record import Record
from moorage.engine.waiting import Waiting
from moorage.fit.reservations import RESERVED
from moorage.fit.rule import Check
from moorage.model.constraints import UNCONSTRAINED
from moorage.queues.queue import Queue

DEPTH_MAX = 1000  # How far down a queue's line anything is looked for.
EFFORT_FREE = 500  # A plan that moves no more pods on trial is made afresh at every change.
REST_PER_POD_S = 0.0005  # A larger one then stands for a while, which keeps planning to about 1% of a core.


@dataclass(slots=True)
class Front:
    job: Job
    plan: Plan | None = None  # None if the time limits do not tell when the job will fit.
    made_from: object = None
    rests_until_s: float = 0


class Planner:
    def __init__(self, ledger: Ledger, waiting: Waiting, clock: Clock) -> None:
        self.fronts: dict[Queue, Front] = {}
        self.due_s = math.inf  # When a plan may have to change even though nothing happens.
        self._ledger, self._waiting, self._clock = ledger, waiting, clock
        self._cluster, self._records, self._endings = ledger.cluster, ledger.records, ledger.endings

    def head_of(self, leaf: Queue) -> Job | None:
        jobs = islice(jobs_in_line(self._waiting.turns, leaf, self._records), DEPTH_MAX)
        return next((job for job in jobs if job.has_prospects(self._cluster, self._records)), None)

    def plan_of(self, leaf: Queue) -> Plan | None:
        """As it was last made."""
        front = self.fronts.get(leaf)
        return front.plan if front and front.job.is_waiting else None

    def plan_for(self, leaf: Queue, head: Job | None) -> Plan | None:
        """Make the plan afresh, if anything that it rests on has changed."""
        front, now_s = self.fronts.get(leaf), self._clock.now_s
        if front is not None and (head is None or front.job != head):
            self._adopt(self.fronts.pop(leaf), None)
            front = None
        if head is None:
            return None
        front = front or self.fronts.setdefault(leaf, Front(head))
        taken = self._taken(head)
        if front.made_from != (facts := self._facts(head, front.plan, taken)):
            if now_s < front.rests_until_s:
                self.due_s = min(self.due_s, front.rests_until_s)
                return front.plan
            planning = Planning(self._cluster, self._endings, head, taken)
            self._adopt(front, planning.find() if self._endings else None)
            front.made_from = facts if front.plan is None else self._facts(head, front.plan, taken)
            front.rests_until_s = now_s + REST_PER_POD_S * planning.effort * (planning.effort > EFFORT_FREE)
        if front.plan is not None and front.plan.awaited:
            moments_s = front.plan.start_s + 1, max(self._patience_ends_s(front.plan), now_s + 1)
            self.due_s = min(self.due_s, *(each for each in moments_s if each > now_s))
        return front.plan

    def ahead_of(self, record: Record) -> list[Plan]:
        """The plans that the pod must not delay."""
        if record.pod.constraints.required_node:
            return []
        plans, capacity = filter(None, map(self.plan_of, self.fronts)), self._cluster.table.capacity
        others = (plan for plan in plans if plan.job.identity not in (record, record.gang))
        return [plan for plan in others if precedes(plan.job.first, record, capacity)]

    def barrier(self, record: Record, plans: Iterable[Plan]) -> list[Check]:
        end_s, job = self._endings.if_started_now(record.pod), job_of(record) or Job(record, None)
        return [check for plan in plans for check in plan.barrier(job, record.pod, end_s)]

    def _taken(self, job: Job) -> list[str]:
        """A node serves one plan or reservation, and the senior has the choice."""
        first, capacity = job.first, self._cluster.table.capacity
        plans = filter(None, map(self.plan_of, self.fronts))
        seniors = (plan for plan in plans if plan.job != job and precedes(plan.job.first, first, capacity))
        reserved = (
            node
            for uid, (_, node) in self._cluster.reservations.by_owner.items()
            if (owner := self._records[uid]).leaf is not first.leaf and precedes(owner, first, capacity)
        )
        return [*(node for plan in seniors for node in plan.nodes), *reserved]

    def _facts(self, job: Job, plan: Plan | None, taken: list[str]) -> object:
        """A job with rules of its own can depend on anything at all."""
        endings, is_plain = self._endings, job.first.pod.constraints is UNCONSTRAINED and len(job.batches) == 1
        is_given_up = plan is not None and bool(plan.awaited) and self._clock.now_s >= self._patience_ends_s(plan)
        return (
            (self._ledger.bookings, self._cluster.table.generation, endings.setbacks, endings.revision),
            (job.missing, dict(job.wanting), [each.maximum for each in job.first.payer.limits], taken),
            is_given_up and self._clock.now_s,
            is_plain or self._waiting.news,
        )

    def _patience_ends_s(self, plan: Plan) -> float:
        return self._endings.of(plan.awaited[0]) + OVERRUN_MAX_S

    def _adopt(self, front: Front, plan: Plan | None) -> None:
        if front.plan is not None:
            self._cluster.changes.publish(RESERVED)
        front.plan = plan
        if front.job.gang is not None:
            front.job.gang.has_plan = plan is not None
