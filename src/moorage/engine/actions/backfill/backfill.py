"""Who goes around the first job in line, and in what order.

The jobs behind a plan do not take turns. They sleep in one bucket, and a chore tries those that could go around.
"""

import math
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice

from moorage.config.queues.schema import BackfillOrder
from moorage.engine.actions.backfill.estimates import Estimates
from moorage.engine.actions.backfill.planner import DEPTH_MAX, Planner
from moorage.engine.context import Context
from moorage.engine.core.action import Action
from moorage.engine.core.job import Job, job_of, jobs_in_line
from moorage.engine.core.pod_info import PodInfo
from moorage.engine.pending.pending import Behind, Pending, is_behind
from moorage.engine.placement.plan import Plan
from moorage.fit.demand import Demand, Supply, count_fitting
from moorage.model.refusal import Reason, Refusal
from moorage.queues.queue import Queue
from moorage.queues.scheduling_queue import Batch

PROMPT_MAX = 30  # With more applications in line the chore pauses, and so takes a few percent of a core.

_Room = dict[tuple[Demand, Supply], int]  # The counts that have been made since anything last changed.

_BEHIND = Refusal(
    Reason.UNSCHEDULABLE,
    "Room is kept for the first job in its queue",
    advice="It can start sooner if there is room, and its time limit ends before that job's start.",
)


class Backfill:
    def __init__(self, context: Context, pending: Pending, planner: Planner, serve: Callable[[Batch], None]) -> None:
        """`serve` gives a batch its turn."""
        self.review = Action(context.clock, self._review, weight=8)
        self.estimates = Estimates(context, planner)
        self._ledger, self._cluster, self._pods = context.ledger, context.ledger.cluster, context.ledger.pods
        self._pending, self._planner, self._serve, self._clock = pending, planner, serve, context.clock
        self._passed: dict[Queue, tuple[object, list[Batch]]] = {}  # What the last pass saw, and who has come since.

    def plan_review(self) -> None:
        lines = self._pending.line.backfill_lines
        if lines or self._planner.top_jobs:
            count = sum(map(len, lines.values()))
            self.review.plan(count / 1000 if count > PROMPT_MAX else 0)

    def defer(self, batch: Batch, info: PodInfo) -> bool:
        """Put the batch to sleep, if its job is behind one that has a plan."""
        leaf, planner = info.leaf, self._planner
        job = job_of(info)
        if job is None or job.identity is self._first_in(leaf):
            return False
        head = planner.head_of(leaf)
        if head is None or head.identity is job.identity or not job.has_prospects(self._cluster, self._pods):
            return False
        if self._wake(head) or planner.plan_for(leaf, head):
            self._pending.defer(batch, _BEHIND)
            if leaf in self._passed:
                self._passed[leaf][1].append(batch)
            return True
        return False

    def move_up(self, leaf: Queue) -> None:
        """A job may have started. The next one takes its turn in the ordinary way, so that fair shares hold."""
        if Behind(leaf) in self._pending.pools and (head := self._planner.head_of(leaf)):
            self._wake(head)

    def _first_in(self, leaf: Queue) -> object:
        first = next(jobs_in_line(self._pending.line, leaf, self._pods), None)
        return first and first.identity

    def _wake(self, head: Job) -> bool:
        """A gang's members in other leaves stay behind the plans there."""
        deferred = [each for each in head.batches if is_behind(each) and each.application.queue is head.first.leaf]
        self._pending.rouse(deferred)
        return bool(deferred)

    def _review(self) -> Iterator[None]:
        planner = self._planner
        planner.due_s = math.inf
        for leaf in list(dict.fromkeys((*self._pending.line.backfill_lines, *planner.top_jobs))):
            yield from self._fill(leaf)
            self.estimates.publish(leaf)
            yield
        if planner.due_s < math.inf:
            self._clock.after(planner.due_s - self._clock.now_s, self, self._look_again)
        else:
            self._clock.cancel(self)

    def _look_again(self) -> None:
        self._pending.has_news = True

    def _fill(self, leaf: Queue) -> Iterator[None]:
        seen, newcomers = self._passed.pop(leaf, (None, []))
        if (plan := self._fresh_plan(leaf)) is None:
            return
        head, room, present = plan.job, _Room(), (plan, self._ledger.bookings, self._cluster.table.generation)
        self._passed[leaf] = present, []
        are_others_tried = seen == present and len(self._pending.line.backfill_lines.get(leaf, ())) <= DEPTH_MAX
        for batch in newcomers if are_others_tried and len(newcomers) <= 1 else self._candidates(leaf):
            while batch.pods and is_behind(batch) and self._could_go_around(batch, plan, room):
                waited = len(batch.pods)
                self._serve(batch)
                is_stuck = len(batch.pods) == waited
                yield
                room.clear()
                if (plan := self._fresh_plan(leaf)) is None or plan.job != head:
                    self._passed.pop(leaf, None)
                    return
                if is_stuck:
                    break

    def _fresh_plan(self, leaf: Queue) -> Plan | None:
        head = self._planner.head_of(leaf)
        if head is not None and self._wake(head):
            self._pending.has_news = True
            return None
        plan = self._planner.plan_for(leaf, head)
        if plan is None and Behind(leaf) in self._pending.pools:
            self._pending.open(Behind(leaf))
        return plan

    def _candidates(self, leaf: Queue) -> list[Batch]:
        jobs = list(islice(jobs_in_line(self._pending.line, leaf, self._pods), DEPTH_MAX))
        if leaf.spec.properties.backfill is BackfillOrder.SHORTEST:
            jobs.sort(key=lambda job: max(self._ends_s(job)))
        return [batch for job in jobs for batch in job.batches if is_behind(batch)]

    def _ends_s(self, job: Job) -> list[float]:
        return [self._ledger.run_times.if_started_now(self._pods[each.pods.first].pod) for each in job.batches]

    def _could_go_around(self, batch: Batch, plan: Plan, room: _Room) -> bool:
        """By the count alone. A pod that has ceased to be a job is let through to its turn."""
        if (job := job_of(self._pods[batch.pods.first])) is None:
            return True
        if job.places_short(partial(self._count, room, self._cluster.table.free)):
            return False
        return min(self._ends_s(job)) <= plan.start_s or not job.places_short(partial(self._count, room, plan.spare))

    def _count(self, room: _Room, supply: Supply, demand: Demand) -> int:
        if (count := room.get((demand, supply))) is None:
            count = room[demand, supply] = count_fitting(self._cluster, demand, supply)
        return count
