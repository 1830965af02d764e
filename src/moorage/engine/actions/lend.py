"""Lending kept room to the parked jobs that would end before its owner could start."""

import math
from collections.abc import Collection, Iterator

from moorage.engine.cache.ledger import Ledger
from moorage.engine.core.action import Action
from moorage.engine.core.job import job_of
from moorage.engine.cycle.cycle import Cycle
from moorage.engine.pending.pending import Pending
from moorage.engine.placement.lendable import Lendable
from moorage.engine.placement.plans import Plans
from moorage.fit.rule import Topic
from moorage.queues.scheduling_queue import Batch, UnschedulablePool

PROMPT_MAX, PAUSE_PER_BATCH_S = 100, 0.002  # After looking at more batches it pauses, and so takes 1% of a core.


class Lend(Action):
    """A pool's turn goes to its first batch, whose refusal does not hold for a batch that would end sooner."""

    def __init__(self, ledger: Ledger, pending: Pending, kinds: Collection[Plans], cycle: Cycle) -> None:
        super().__init__(ledger.clock)
        self._ledger, self._cluster, self._pending, self._kinds, self._cycle = (
            ledger,
            ledger.cluster,
            pending,
            kinds,
            cycle,
        )
        self._seen = 0
        self._looked_at = 0

    def delay_s(self, topics: Collection[Topic]) -> float | None:
        if (
            not ((self._ledger.run_times or self._ledger.predicted) and any(kind.owners for kind in self._kinds))
            or self._seen == self._present
        ):
            return None
        return PAUSE_PER_BATCH_S * self._looked_at if self._looked_at > PROMPT_MAX else 0

    @property
    def _present(self) -> int:
        """Each of these only goes up."""
        ledger, revisions = self._ledger, sum(kind.revision for kind in self._kinds)
        return (
            ledger.bookings
            + ledger.cluster.table.generation
            + ledger.run_times.revision
            + ledger.predicted.revision
            + revisions
        )

    def run(self) -> Iterator[None]:
        self._seen, self._looked_at, ends_s = self._present, 0, dict[Batch, float]()
        lendable = Lendable(self._ledger, self._cycle.plans)
        if not (kept := [each for each in self._pending.pools.values() if each.is_kept]):
            return
        latest_s = max((plan.start_s for kind in self._kinds for plan in kind.owners.values()), default=0)
        for pool in kept if latest_s > self._clock.now_s else ():
            ends_s |= self._hopefuls(pool, latest_s, lendable)
            yield
        yield from self._serve(ends_s)

    def _serve(self, ends_s: dict[Batch, float]) -> Iterator[None]:
        refused_s: dict[UnschedulablePool, float] = {}  # The soonest end that was too late.
        for batch in self._pending.line.in_order({batch.application: None for batch in ends_s}):
            while batch in ends_s and batch.pods and batch.is_parked and (pool := batch.pool) is not None:
                if ends_s[batch] >= refused_s.get(pool, math.inf):
                    break
                waited = len(batch.pods)
                self._cycle.serve(batch)
                self._looked_at += 20
                if len(batch.pods) == waited:
                    refused_s[pool] = ends_s.pop(batch)
                yield

    def _hopefuls(self, pool: UnschedulablePool, latest_s: float, lendable: Lendable) -> dict[Batch, float]:
        """With when each would end."""
        pods, horizon_of, batches = self._ledger.pods, self._ledger.predicted.horizon_of, list(pool)
        self._looked_at += 1 + len(batches)
        ends_s = ((batch, horizon_of(pods[batch.pods.first]).typical_s) for batch in batches)
        short = ((batch, end_s) for batch, end_s in ends_s if end_s <= latest_s)
        return {batch: end_s for batch, end_s in short if lendable.might_fit(job_of(pods[batch.pods.first]))}
