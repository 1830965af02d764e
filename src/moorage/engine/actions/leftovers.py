"""Giving the room that nobody else wants to the jobs whose budget is spent, where their queue allows that."""

from collections.abc import Collection, Hashable, Iterator

from moorage.engine.core.action import Action, Throttle
from moorage.engine.core.job import Job, job_of
from moorage.engine.cycle.cycle import Cycle
from moorage.engine.pending.pending import Pending
from moorage.engine.pending.reasons import Held, waits_for
from moorage.engine.placement.finder import NodeFinder
from moorage.engine.placement.job_search import place_job
from moorage.engine.placement.lendable import Lendable
from moorage.fit.rule import Topic
from moorage.queues.scheduling_queue import Batch

THROTTLE = Throttle(0.002, 0.25, 60)  # By the number of batches. That keeps runs to 1% of a core.


class GiveLeftovers(Action):
    """An action runs only when no other pod has a chance. The jobs stay parked, so no autoscaler hears of them."""

    def __init__(self, pending: Pending, finder: NodeFinder, cycle: Cycle) -> None:
        super().__init__(finder.ledger.clock)
        self._ledger, self._pending, self._finder, self._cycle = finder.ledger, pending, finder, cycle
        self._looked_at = 0

    def delay_s(self, topics: Collection[Topic]) -> float | None:
        if not (self._ledger.budgets.exist and self._pending.count):
            return None
        return THROTTLE.pause_s(self._looked_at)

    def run(self) -> Iterator[None]:
        pools = self._pending.pools.items()
        held = {
            batch: None for why, pool in pools if isinstance(why, Held) and why.hold.takes_leftovers for batch in pool
        }
        self._looked_at, lendable, refused = len(held), Lendable(self._ledger, self._cycle.plans), set[Hashable]()
        for batch in self._pending.line.in_order({batch.application: None for batch in held}):
            while batch in held and batch.pods and waits_for(batch, Held):
                job = job_of(self._ledger.pods[batch.pods.first])
                kind = job.gang or (batch.key, batch.application.quotas)
                if kind in refused or not (lendable.might_fit(job) and self._try(batch, job)):
                    refused.add(kind)
                    break
                yield
            yield

    def _try(self, batch: Batch, job: Job) -> bool:
        hold, waited = self._ledger.holds.on(job), len(batch.pods)
        self._looked_at += 20
        if hold is None or not hold.takes_leftovers:
            self._pending.activate([batch])
            return False
        if job.over_limit() or self._cycle.plans.quota_kept_from(job.first) or place_job(self._finder, job).short:
            return False
        self._cycle.serve(batch, skips_gates=True, takes_leftovers=True)
        if has_failed := len(batch.pods) == waited:
            self._pending.park_held(batch, hold)
        return not has_failed
