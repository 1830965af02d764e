"""The first job in line of each queue that backfills, and its plan."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice

from moorage.engine.actions.backfill.jobs import has_prospects, jobs_in_line
from moorage.engine.cache.run_times import OVERRUN_MAX_S
from moorage.engine.core.clock import Clock
from moorage.engine.core.job import Job
from moorage.engine.core.pod_info import PodInfo
from moorage.engine.pending.pending import Pending
from moorage.engine.placement.finder import NodeFinder
from moorage.engine.placement.future_placement import backoff_s
from moorage.engine.placement.plan import Plan, Terms
from moorage.engine.placement.plan_search import PlanSearch
from moorage.engine.placement.planning import Planning
from moorage.engine.placement.precedence import has_priority
from moorage.model.constraints import UNCONSTRAINED
from moorage.queues.queue import Queue

DEPTH_MAX = 1000  # How far down a queue's line anything is looked for.
COMPARISON_EFFORT = 5  # With another leaf's plan, in pods moved on trial.
BACKOFF_MAX_S = 60
SHUFFLES_MAX = 4


@dataclass(slots=True)
class TopJob:
    job: Job
    plan: Plan | None = None  # None if the time limits do not tell when the job will fit.
    made_from: object = None
    made_at: int = 0  # The ledger's count of changes.
    backoff_until_s: float = 0
    taken: list[str] = field(default_factory=list)  # By the jobs ahead, when it last looked.
    shuffles: tuple[object, int] = None, 0  # A state of the books, and how often `taken` has changed in that state.


class Planner:
    def __init__(self, pending: Pending, finder: NodeFinder, planning: Planning, clock: Clock) -> None:
        self.top_jobs: dict[Queue, TopJob] = {}
        self.due_s = math.inf  # When a plan may have to change even though nothing happens.
        self._pending, self._finder, self._planning, self._plans = pending, finder, planning, planning.plans
        self._ledger, self._cluster = finder.ledger, finder.ledger.cluster
        self._clock = clock

    def head_of(self, leaf: Queue) -> Job | None:
        pods = self._ledger.pods
        jobs = islice(jobs_in_line(self._pending.line, leaf, pods), DEPTH_MAX)
        return next((job for job in jobs if has_prospects(job, self._ledger) and not self._is_top_elsewhere(job)), None)

    def _is_top_elsewhere(self, job: Job) -> bool:
        """A gang can span leaves, and has one plan."""
        plan = self._plans.of(job)
        return plan is not None and plan.terms is Terms.STRICT and plan.job.first.leaf is not job.first.leaf

    def plan_for(self, leaf: Queue, head: Job | None) -> Plan | None:
        """Make the plan afresh, if anything that it rests on has changed."""
        top, now_s = self.top_jobs.get(leaf), self._clock.now_s
        if top is not None and (top.job != head or (top.plan and self._plans.of(top.job) is not top.plan)):
            del self.top_jobs[leaf]
            self._set(top, None)
        if head is None:
            return None
        top = self.top_jobs.setdefault(leaf, TopJob(head))
        if now_s >= top.backoff_until_s:
            self._renew(top)
        elif top.made_at != self._ledger.bookings + self._ledger.generation:
            self.due_s = min(self.due_s, top.backoff_until_s)
        if top.plan is not None and top.plan.awaited:
            moments_s = top.plan.ends.of(top.plan.awaited[-1]) + 1, max(self._patience_ends_s(top.plan), now_s + 1)
            self.due_s = min(self.due_s, *(each for each in moments_s if each > now_s))
        return top.plan

    def _renew(self, top: TopJob) -> None:
        self._firm_up(top.plan)  # Before it moves away from the pods that have overtaken it.
        job, effort = top.job, COMPARISON_EFFORT * (len(self.top_jobs) - 1)
        self._planning.note_seniors(job, seniors := list(self._seniors(job)))
        needs = (node for plan in seniors for node in plan.needs)
        taken = self._settled(top, [*self._planning.daemonsets.on_node, *needs])
        if top.made_from != (facts := self._facts(job, top.plan, taken)):
            self._cluster.table.refresh()
            open_nodes = self._finder.advance.open_to(job) & ~self._cluster.table.mask_of(taken)
            search = PlanSearch(self._finder, job, open_nodes, Terms.STRICT)
            # When the last time limit has gone the job is about to start, and must not lose its room before that.
            plan = search.find() if self._ledger.ends_for(job.first.leaf) or top.plan else None
            # A new plan wakes the pods behind it, whose new conditions are events that could renew it without end.
            if not (plan and top.plan and _terms_of(plan) == _terms_of(top.plan)):
                self._set(top, plan)
                self._firm_up(plan)
            top.made_from = facts if top.plan is None else self._facts(job, top.plan, taken)
            effort += search.effort
        top.made_at = self._ledger.bookings + self._ledger.generation
        # All the leaves share one allowance.
        top.backoff_until_s = self._clock.now_s + min(backoff_s(effort * len(self.top_jobs)), BACKOFF_MAX_S)

    def _firm_up(self, plan: Plan | None) -> None:
        if plan is not None and not plan.is_firm:
            self._planning.firm_up(plan, (demand for each in self._seniors(plan.job) for demand in each.job.demands))

    def _settled(self, top: TopJob, taken: list[str]) -> list[str]:
        """Under priority fences three jobs can each be ahead of the next, and would take a node in turn for ever.

        So a job whose choice keeps changing, while nothing else does, keeps off all the nodes that it has lost.
        """
        books = self._ledger.bookings, self._cluster.table.generation, self._pending.joins, self._pending.count
        count = (top.shuffles[1] if top.shuffles[0] == books else 0) + (taken != top.taken)
        top.shuffles, top.taken = (books, count), sorted({*top.taken, *taken}) if count > SHUFFLES_MAX else taken
        return top.taken

    def _seniors(self, job: Job) -> Iterator[Plan]:
        """A node serves one plan, and the job that is further ahead has the choice."""
        first, plans = job.first, self._plans

        def is_ahead(other: PodInfo) -> bool:
            """Priority comes first for all alike, or three jobs could each be ahead of the next."""
            if has_priority(other, first) or has_priority(first, other):
                return has_priority(other, first)
            # A gang is judged as if it had its plan already. Otherwise getting it could be what loses it the nodes.
            return plans.precedes(other, first, other_leads=job.gang is not None)

        others = (plan for plan in plans.owners.values() if plan.job.is_waiting and not plan.job.includes(first))
        return (plan for plan in others if plan.job.first.leaf is not first.leaf and is_ahead(plan.job.first))

    def _set(self, top: TopJob, plan: Plan | None) -> None:
        if plan is not None:
            self._plans.add(plan)
        elif top.plan is not None:
            self._plans.drop(top.plan)
        top.plan = plan

    def _facts(self, job: Job, plan: Plan | None, taken: list[str]) -> object:
        """A job with rules of its own can depend on anything at all."""
        ends = self._ledger.ends_for(job.first.leaf)
        is_plain = job.first.pod.constraints is UNCONSTRAINED and len(job.batches) == 1
        is_given_up = plan is not None and bool(plan.awaited) and self._clock.now_s >= self._patience_ends_s(plan)
        return (
            (self._ledger.bookings, self._cluster.table.generation, id(ends), ends.lost_ends, ends.revision),
            (job.missing, dict(job.demands), [each.maximum for each in job.first.payer.limits], taken),
            self._finder.advance.barring_job(job),
            is_given_up and self._clock.now_s,
            is_plain or self._ledger.generation,
        )

    def _patience_ends_s(self, plan: Plan) -> float:
        return plan.ends.of(plan.awaited[0]) + OVERRUN_MAX_S


def _terms_of(plan: Plan) -> object:
    charges = {limit: charge.named() for limit, charge in plan.charges.items()}
    return plan.placements, plan.needs, plan.awaited, plan.is_predicted, charges
