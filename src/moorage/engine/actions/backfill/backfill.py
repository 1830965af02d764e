"""Who goes around the first job in line, and in what order.

The jobs behind a plan take no turns. They are parked in one pool, and this action tries those that could go around.
"""

import math
from collections.abc import Collection, Container, Iterator
from functools import partial
from itertools import islice

from moorage.config.queues.schema import BackfillOrder
from moorage.engine.actions.backfill.jobs import has_prospects, jobs_in_line
from moorage.engine.actions.backfill.planner import DEPTH_MAX, Planner
from moorage.engine.actions.backfill.promises import Promises
from moorage.engine.controllers.handle import Handle
from moorage.engine.core.action import Action
from moorage.engine.core.job import Job, plannable_job_of
from moorage.engine.core.pod_info import PodInfo
from moorage.engine.core.topics import LINE
from moorage.engine.cycle.cycle import Cycle
from moorage.engine.pending.pending import Pending
from moorage.engine.pending.reasons import BehindPlan, waits_for
from moorage.engine.placement.kept_room import KeptRooms
from moorage.engine.placement.lendable import Lendable
from moorage.engine.placement.plan import Plan
from moorage.fit.rule import Topic
from moorage.model.refusal import Reason, Refusal
from moorage.queues.queue import Queue
from moorage.queues.scheduling_queue import Batch

PROMPT_MAX = 30  # With more applications in line the action pauses, and so takes a few percent of a core.

_BEHIND = Refusal(
    Reason.UNSCHEDULABLE,
    "Room is kept for the first job in its queue",
    advice="It can start sooner if there is room, and its time limit ends before that job's start.",
)


class Backfill(Action):
    """It is also a gate of the cycle."""

    weight = 8

    def __init__(
        self, handle: Handle, pending: Pending, planner: Planner, cycle: Cycle, kept: KeptRooms, *, is_watched: bool
    ) -> None:
        super().__init__(handle.clock)
        self.promises, self._is_watched = Promises(handle, planner, kept), is_watched
        self.leaves: Container[Queue] = pending.line.backfill_lines
        self._ledger, self._cluster, self._pods = handle.ledger, handle.ledger.cluster, handle.ledger.pods
        self._pending, self._planner, self._cycle = pending, planner, cycle
        self._passed: dict[Queue, tuple[object, list[Batch]]] = {}  # What the last pass saw, and who has come since.

    def delay_s(self, topics: Collection[Topic]) -> float | None:
        lines = self._pending.line.backfill_lines
        if not (lines or self._planner.top_jobs):
            return None
        count = sum(map(len, lines.values()))
        return count / 500 if count > PROMPT_MAX else 0

    def parks(self, batch: Batch, info: PodInfo) -> bool:
        """Park the batch if its job is behind one that has a plan."""
        leaf, planner, job = info.leaf, self._planner, plannable_job_of(info)
        if job is None or job.identity is self._first_in(leaf):
            return False
        head = planner.head_of(leaf)
        if head is None or head.identity is job.identity or not has_prospects(job, self._ledger):
            return False
        if self._activate(head) or planner.plan_for(leaf, head):
            self._pending.park(batch, BehindPlan(leaf), _BEHIND)
            if leaf in self._passed:
                self._passed[leaf][1].append(batch)
            return True
        return False

    def after_turn(self, leaf: Queue) -> None:
        """A job may have started. The next one takes its turn in the ordinary way, so that fair shares hold."""
        if BehindPlan(leaf) in self._pending.pools and (head := self._planner.head_of(leaf)):
            self._activate(head)

    def _first_in(self, leaf: Queue) -> object:
        first = next(jobs_in_line(self._pending.line, leaf, self._pods), None)
        return first and first.identity

    def _activate(self, head: Job) -> bool:
        """A gang's members in other leaves stay behind the plans there."""
        deferred = [
            each for each in head.batches if waits_for(each, BehindPlan) and each.application.queue is head.first.leaf
        ]
        self._pending.activate(deferred)
        return bool(deferred)

    def run(self) -> Iterator[None]:
        planner, lendable = self._planner, Lendable(self._ledger, self._cycle.plans)
        planner.due_s = math.inf
        leaves = list(dict.fromkeys((*self._pending.line.backfill_lines, *planner.top_jobs)))
        for leaf in leaves if len(leaves) > 1 else ():  # Every new plan would have the lendable room counted again.
            self._fresh_plan(leaf)
            yield
        for leaf in leaves:
            yield from self._fill(leaf, lendable)
            if self._is_watched:
                self.promises.publish(leaf)
            yield
        self._cycle.plans.confirm_strict()
        if planner.due_s < math.inf:
            self._clock.after(planner.due_s - self._clock.now_s, planner, partial(self._cluster.changes.publish, LINE))
        else:
            self._clock.cancel(planner)

    def _fill(self, leaf: Queue, lendable: Lendable) -> Iterator[None]:
        seen, newcomers = self._passed.pop(leaf, (None, []))
        if (plan := self._fresh_plan(leaf)) is None:
            return
        plans = plan, plan.ends.revision, self._cycle.plans.revision  # The plans of other queues keep room too.
        head, present = plan.job, (plans, self._ledger.bookings, self._cluster.table.generation)
        self._passed[leaf] = present, []
        are_others_tried = seen == present and len(self._pending.line.backfill_lines.get(leaf, ())) <= DEPTH_MAX
        for batch in newcomers if are_others_tried and len(newcomers) <= 1 else self._candidates(leaf):
            while batch.pods and waits_for(batch, BehindPlan) and self._could_go_around(batch, lendable):
                waited = len(batch.pods)
                self._cycle.serve(batch, skips_gates=True)
                is_stuck = len(batch.pods) == waited
                yield
                if (plan := self._fresh_plan(leaf)) is None or plan.job != head:
                    self._passed.pop(leaf, None)
                    return
                if is_stuck:
                    break

    def _fresh_plan(self, leaf: Queue) -> Plan | None:
        head = self._planner.head_of(leaf)
        if head is not None and self._activate(head):
            self._cluster.changes.publish(LINE)
            return None
        plan = self._planner.plan_for(leaf, head)
        if plan is None:
            self._pending.open(BehindPlan(leaf))
        return plan

    def _candidates(self, leaf: Queue) -> list[Batch]:
        jobs = list(islice(jobs_in_line(self._pending.line, leaf, self._pods), DEPTH_MAX))
        if leaf.spec.properties.backfill is BackfillOrder.SHORTEST:
            jobs.sort(key=lambda job: max(each.limit_s for each in self._ledger.horizons_of(job)))
        elif leaf.spec.properties.backfill is BackfillOrder.LEARNED:
            jobs.sort(key=lambda job: max(self._ledger.horizons_of(job)).typical_s)
        return [batch for job in jobs for batch in job.batches if waits_for(batch, BehindPlan)]

    def _could_go_around(self, batch: Batch, lendable: Lendable) -> bool:
        """By the count alone. A pod that has ceased to be a job is let through to its turn."""
        job = plannable_job_of(self._pods[batch.pods.first])
        return job is None or lendable.might_fit(job)
