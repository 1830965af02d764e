"""Looking again at the pods that are asleep: a safety net for missed wake-ups, which also keeps their reasons true."""

from collections.abc import Iterator
from functools import partial
from typing import Protocol

from moorage.engine.binding.device_cleanup import DeviceCleanup
from moorage.engine.chore import Chore
from moorage.engine.context import Context
from moorage.engine.line_up import line_up
from moorage.engine.record import Record
from moorage.engine.waiting import Barred, Behind, Stalled, Waiting
from moorage.fit.choice import Choice, choose
from moorage.fit.search import NoChoice
from moorage.queues.turns import Batch

SWEEP_S = 60
RECOUNT_S = 300  # How seldom a condition is rewritten just because its numbers have changed.


class Refuse(Protocol):
    def __call__(self, batch: Batch, record: Record, verdict: NoChoice, *, recount: bool) -> None: ...


class Sweeper:
    def __init__(self, context: Context, waiting: Waiting, device_cleanup: DeviceCleanup, refuse: Refuse) -> None:
        self.rescued = 0  # Wake-ups that only the sweep caught. Each is a bug.
        self.line_up = Chore(context.clock, partial(self._tell_the_limited, recount=False))
        self.sweep = Chore(context.clock, partial(self._look_again, recount=False))
        self.recount = Chore(context.clock, partial(self._look_again, recount=True))
        self._records, self._cluster, self._waiting = context.ledger.records, context.ledger.cluster, waiting
        self._conditions, self._outbox = context.conditions, context.outbox
        self._device_cleanup, self._refuse = device_cleanup, refuse

    def plan(self, soon_s: float) -> None:
        self.line_up.plan(soon_s)
        self.sweep.plan(SWEEP_S)
        self.recount.plan(RECOUNT_S)

    def _look_again(self, *, recount: bool) -> Iterator[None]:
        for shape in list(self._waiting.buckets):
            bucket = self._waiting.buckets.get(shape)
            if bucket is None or bucket.is_open or isinstance(shape, Barred | Behind):
                continue
            if isinstance(shape, Stalled):  # Only a turn can tell. A greedy trial may succeed where the last did not.
                self._waiting.open(shape)
                continue
            batch = next(iter(bucket))
            record = self._records[batch.pods.first]
            verdict = choose(self._cluster, record.pod)
            if isinstance(verdict, Choice):
                self.rescued += 1
                self._outbox.warn("core.scheduler", "the sweep found a sleeping pod that fits", pod=record.pod.key)
                self._waiting.open(shape)
            else:
                self._refuse(batch, record, verdict, recount=recount)
            yield
        yield from self._tell_the_limited(recount=recount)

    def _tell_the_limited(self, *, recount: bool) -> Iterator[None]:
        for record, held in line_up(self._records, self._waiting.turns, self._cluster.table.capacity):
            refusal = held or (record.batch and record.batch.bucket and record.batch.bucket.refusal)
            if refusal and record.batch and (recount or record.refusal is None or record.refusal.gist != refusal.gist):
                self._conditions.tell([record.pod.uid], refusal)
                self._device_cleanup.review(use.key for use in record.pod.constraints.device_claims)
            yield
