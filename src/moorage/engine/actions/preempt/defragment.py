"""Moving pods so that a waiting job can start, where enough room is free but not in one place."""

import math
from collections.abc import Hashable, Iterator

from moorage.engine.actions.preempt import effort
from moorage.engine.actions.preempt.effort import Steps
from moorage.engine.actions.preempt.eligibility import Eligibility, preemptors_of
from moorage.engine.actions.preempt.evaluator import Evaluator
from moorage.engine.actions.preempt.moving import AGE_MIN_S, ByMoving
from moorage.engine.controllers.handle import Handle
from moorage.engine.core.job import Job, job_of
from moorage.engine.core.pod_info import total_request
from moorage.engine.pending.pending import Pending
from moorage.engine.pending.reasons import BehindPlan, GangShort, NoNode, OverQuota, QuotaKept, waits_for
from moorage.engine.placement.finder import NodeFinder
from moorage.engine.placement.moves import COUNTED_S
from moorage.engine.placement.planning import Planning

PAUSE_S, PAUSE_PER_EFFORT_S = 10, 0.005  # Between passes. That keeps them to 1% of a core.
KINDS_MAX = 8  # Of job, that are tried in vain in one pass.
MOVES_PER_JOB_MAX = 16
SOON_S = 300  # Nothing is moved for a job that time limits will let in by then.


class Defragmenter:
    """Its passes take turns with those of preemption, since victims are chosen for one job at a time."""

    def __init__(
        self, handle: Handle, pending: Pending, finder: NodeFinder, planning: Planning, evaluator: Evaluator
    ) -> None:
        self._handle, self._ledger, self._clock = handle, handle.ledger, handle.clock
        self._pending, self._finder, self._plans, self._evaluator = pending, finder, planning.plans, evaluator
        self._moved_s = handle.moves.begun_s
        self._last_s, self._next_s = -math.inf, 0.0
        self._generation, self._ripe_s = -1, 0.0  # By then, time alone has changed all that it can.

    @property
    def due_s(self) -> float:
        """When the next pass is. While nothing happens, passes go on only until the pods have come of age."""
        if not self._pending.count or not (minima := self._min_runtimes_s()):
            return math.inf
        if self._generation != self._ledger.generation:
            self._generation, of_age_s = self._ledger.generation, self._clock.now_s + max(AGE_MIN_S, *minima) + 1
            self._ripe_s = max(of_age_s, self._moved_s[-1] + COUNTED_S if self._moved_s else 0)
        return self._next_s if self._last_s <= self._ripe_s else math.inf

    def go_through(self) -> Steps[None]:
        spent, failed, self._last_s = 0, set[Hashable](), self._clock.now_s
        for job in self._hopeful_jobs():
            kind = job.missing, frozenset(batch.signature for batch in job.batches), job.first.pod.priority
            if len(failed) == KINDS_MAX or not self._moves_left():
                break
            if kind not in failed and self._lacks_only_a_place(job):
                failed.add(kind)
                for amount in self._try(job):
                    spent += amount
                    yield amount
                if not job.is_waiting:
                    failed.remove(kind)
        self._next_s = self._clock.now_s + max(PAUSE_S, self._pending.soon_s, PAUSE_PER_EFFORT_S * spent)
        yield 1 + self._pending.count // effort.BATCHES_PER_PLACEMENT

    def _min_runtimes_s(self) -> list[float]:
        """Of the leaves whose pods may be moved."""
        leaves = (each.spec.properties for each in self._handle.applications.tree.root.walk() if each.applications)
        return [each.min_runtime_s for each in leaves if each.defragments]

    def _moves_left(self) -> int:
        return min(max(self._handle.configuration.settings.moves_per_hour - len(self._moved_s), 0), MOVES_PER_JOB_MAX)

    def _hopeful_jobs(self) -> Iterator[Job]:
        line = self._pending.line
        for batch in line.in_order(list(line.applications())):
            if batch.pods and line.is_stuck(batch) and not (batch.pool and batch.pool.is_blocked):
                job = job_of(self._ledger.pods[batch.pods.first])
                is_top_job = waits_for(batch, BehindPlan) and self._plans.of(job)
                if waits_for(batch, NoNode) or waits_for(batch, GangShort) or is_top_job:
                    yield job

    def _lacks_only_a_place(self, job: Job) -> bool:
        first, now_s, members = job.first, self._clock.now_s, preemptors_of(job)
        if not members or first.pod.constraints.required_node or not all(each.pod.may_preempt for each in members):
            return False
        if now_s < first.pod.created_s + first.leaf.spec.properties.preemption_delay_s:
            return False
        capacity, used = self._ledger.cluster.table.capacity, self._handle.applications.tree.root.allocated
        if any(used[name] + amount > capacity[name] for name, amount in total_request(members).named().items()):
            return False
        if (plan := self._plans.of(job)) and not plan.is_bet and plan.start_s < now_s + SOON_S:
            return False
        return not (job.over_limit() or self._plans.quota_kept_from(first) or self._ledger.holds.on(job))

    def _try(self, job: Job) -> Steps[None]:
        closed = {node for plan in self._plans.in_the_way_of(job.first) for node in plan.needs}
        scarce = {each.quota for each in self._pending.pools if isinstance(each, OverQuota | QuotaKept)}
        right, members = ByMoving(self._handle, self._finder, job, self._moves_left(), closed, scarce), job.members
        self._evaluator.forget_search()
        yield from self._evaluator.preempt(members, Eligibility({info.leaf: right for info in members}))
