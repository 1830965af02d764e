"""Whether one job's plan may stand."""

import math
from collections.abc import Callable

from moorage.engine.cache.ledger import Ledger
from moorage.engine.cache.run_times import OVERRUN_MAX_S
from moorage.engine.core.job import Job
from moorage.engine.core.pod_info import WAITING
from moorage.engine.pending.pending import Pending
from moorage.engine.placement.plan import Plan
from moorage.engine.placement.planning import Planning, is_blocked
from moorage.queues.quota import OverLimit


class Review:
    def __init__(
        self, ledger: Ledger, pending: Pending, planning: Planning, look_again: Callable[[float], None]
    ) -> None:
        """`look_again` is told in how many seconds a plan will need another review."""
        self._ledger, self._cluster, self._clock = ledger, ledger.cluster, ledger.clock
        self._pending, self._planning, self.look_again = pending, planning, look_again

    def grounds(self, job: Job, over: OverLimit | None) -> object:
        """What a plan's proof rests on, apart from the pods that can end.

        A plan that keeps only quota does not follow the nodes, so its start is worked out again as that quota is used.
        """
        cluster, limits = self._cluster, [each.maximum for each in job.first.payer.limits]
        members = job.missing, dict(job.demands), job.first.leaf.spec.properties.backfill
        used = over.used if over and self._ledger.ends_for(job.first.leaf) else 0
        nodes = cluster.table.generation, cluster.drained.generation, self._planning.reservations_barring(job)
        return nodes, members, limits, over and (used,)

    def is_sound(self, plan: Plan) -> bool:
        """Whether waiting could still be what gets the job its start."""
        job = plan.job
        if len(plan.rows) < len(plan.needs) or any(info.phase is not WAITING for info in plan.placements):
            return False
        if is_blocked(self._ledger, job):
            return False
        has_had_turn = all(map(self._pending.line.is_stuck, job.batches))
        is_resting = job.gang is not None and job.gang.backoff_until_s > self._clock.now_s
        return bool(plan.distance) or is_resting or not has_had_turn

    def has_stalled(self, plan: Plan) -> bool:
        gang, patience, now_s = plan.job.gang, self._planning.patience[plan.job.identity], self._clock.now_s
        patience.follow(plan, now_s)
        # A task-group gang acts on its timeout by itself.
        timeout_s = math.inf if gang and gang.has_placeholders else patience.times_out_s(plan)
        if now_s >= (ends_s := min(patience.stalls_s(plan), timeout_s)):
            return True
        overrun_s = math.inf if plan.is_bet else max(plan.start_s, now_s) + 2 * OVERRUN_MAX_S  # It is a bet by then.
        if (next_s := min(ends_s, overrun_s)) != math.inf:
            self.look_again(next_s - now_s)
        return False
