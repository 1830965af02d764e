"""The scheduling decision: take the pod whose turn it is, and give it a node or a reason."""

from collections.abc import Iterator

from moorage.engine.binding import Binder
from moorage.engine.chore import Chore
from moorage.engine.clock import Clock
from moorage.engine.ledger import Ledger
from moorage.engine.outbox import Outbox
from moorage.engine.record import Record
from moorage.engine.volume_steps import unpin
from moorage.engine.waiting import Waiting
from moorage.fit.changes import NODES
from moorage.fit.choice import Choice, choose
from moorage.fit.search import NoChoice
from moorage.queues.turns import Batch

SWEEP_S = 60
RECOUNT_S = 300  # How seldom a condition is rewritten just because its counts have changed.


class Placer:
    def __init__(self, ledger: Ledger, waiting: Waiting, binder: Binder, clock: Clock, outbox: Outbox) -> None:
        self.rescued = 0  # Wake-ups that only the sweep caught. Each is a bug.
        self._ledger, self._cluster, self._waiting, self._binder = ledger, ledger.cluster, waiting, binder
        self._outbox = outbox
        self._sweep = Chore(clock, lambda: self._look_again(recount=False))
        self._recount = Chore(clock, lambda: self._look_again(recount=True))

    def __bool__(self) -> bool:
        return bool(self._sweep or self._recount or self._waiting.turns.next())

    def take_in_changes(self) -> None:
        if NODES in self._cluster.changes.topics and (buckets := self._waiting.buckets):
            self._sweep.plan(min(0.5 + len(buckets) / 500, SWEEP_S))  # Reasons change, even where nothing comes to fit.
        self._waiting.wake()
        self._binder.wake()
        self._cluster.changes.clear()

    def place(self, attempts: int) -> None:
        cluster, waiting = self._cluster, self._waiting
        for _ in range(attempts):
            if cluster.changes:
                self.take_in_changes()
            if (batch := waiting.turns.next()) is None:
                if not (chore := self._sweep or self._recount):
                    return
                chore.step()
            elif not waiting.sleep_if_refused(batch):
                record = self._ledger.records[batch.pods.first]
                verdict = choose(cluster, record.pod, self._binder.setbacks.set_aside(record.pod.uid))
                if isinstance(verdict, Choice):
                    self._binder.start(record, verdict)
                else:
                    self._refuse(batch, record, verdict)

    def plan_sweep(self) -> None:
        """Something has happened, so look at every sleeping shape again before long, in case a wake-up was missed."""
        if self._waiting.buckets:
            self._sweep.plan(SWEEP_S)
            self._recount.plan(RECOUNT_S)

    def _look_again(self, *, recount: bool) -> Iterator[None]:
        for shape in list(self._waiting.buckets):
            bucket = self._waiting.buckets.get(shape)
            if bucket is None or bucket.is_open:
                continue
            batch = next(iter(bucket))
            record = self._ledger.records[batch.pods.first]
            verdict = choose(self._cluster, record.pod)
            if isinstance(verdict, Choice):
                self.rescued += 1
                self._outbox.warn("core.scheduler", "the sweep found a sleeping pod that fits", pod=record.pod.key)
                self._waiting.open(shape)
            else:
                self._refuse(batch, record, verdict, recount=recount)
            yield

    def _refuse(self, batch: Batch, record: Record, verdict: NoChoice, *, recount: bool = False) -> None:
        if self._cluster.shape_of(record.pod) != batch.shape:
            self._waiting.refile(record, batch.application)
            return
        self._waiting.refuse(batch, record.pod, verdict, recount=recount)
        for claim in verdict.stale_pins:  # While a claim is pinned, autoscalers see no use in adding a node.
            self._outbox.send(unpin(claim))
        self._binder.device_cleanup.review(use.key for use in record.pod.constraints.device_claims)
        self._binder.device_cleanup.deallocate(verdict.stale_allocations)
