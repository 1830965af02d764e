"""The scheduling decision: take the pod whose turn it is, and give it a node or a reason."""

from collections.abc import Iterator

from moorage.engine.binding import Binder
from moorage.engine.chore import Chore
from moorage.engine.clock import Clock
from moorage.engine.conditions import Conditions
from moorage.engine.ledger import Ledger
from moorage.engine.line_up import line_up
from moorage.engine.outbox import Outbox
from moorage.engine.record import Record
from moorage.engine.reserving import Reserver
from moorage.engine.volume_steps import unpin
from moorage.engine.waiting import Barred, Waiting
from moorage.fit.changes import NODES
from moorage.fit.choice import Choice, choose
from moorage.fit.search import NoChoice
from moorage.queues.turns import Batch

SWEEP_S = 60
RECOUNT_S = 300  # How seldom a condition is rewritten just because its numbers have changed.


class Placer:
    def __init__(
        self, ledger: Ledger, waiting: Waiting, binder: Binder, conditions: Conditions, clock: Clock, outbox: Outbox
    ) -> None:
        self.rescued = 0  # Wake-ups that only the sweep caught. Each is a bug.
        self.reserver = Reserver(ledger.records, ledger.cluster, waiting, clock)
        self._records, self._cluster, self._waiting, self._binder = ledger.records, ledger.cluster, waiting, binder
        self._conditions, self._outbox = conditions, outbox
        self._line_up = Chore(clock, lambda: self._tell_the_limited(recount=False))
        self._sweep = Chore(clock, lambda: self._look_again(recount=False))
        self._recount = Chore(clock, lambda: self._look_again(recount=True))

    def __bool__(self) -> bool:
        return bool(self._waiting.has_news or self._chore or self._waiting.turns.next())

    def take_in_changes(self) -> None:
        if NODES in self._cluster.changes.topics and self._waiting.buckets:
            self._sweep.plan(self._soon_s)  # Reasons change, even where nothing comes to fit.
        self._waiting.wake()
        self._binder.wake()
        self._cluster.changes.clear()

    def place(self, attempts: int) -> None:
        """Chores get a turn only when no pod is awake."""
        changes, waiting = self._cluster.changes, self._waiting
        for _ in range(attempts):
            if changes.nodes or changes.topics:
                self.take_in_changes()
            if (batch := waiting.turns.next()) is not None:
                self._serve(batch)
            elif waiting.has_news:
                self._plan_chores()
            elif chore := self._chore:
                chore.step()
            else:
                return

    def _plan_chores(self) -> None:
        """Something has happened, and that may matter to pods that it did not wake."""
        self._waiting.has_news = False
        if self._waiting.count:
            self.reserver.review.plan(self._soon_s)
            self._line_up.plan(self._soon_s)
            self._sweep.plan(SWEEP_S)
            self._recount.plan(RECOUNT_S)

    @property
    def _chore(self) -> Chore:
        return self.reserver.review or self._line_up or self._sweep or self._recount

    @property
    def _soon_s(self) -> float:
        """A chore's cost grows with the waiting pods, so its pause does too. It then takes a few percent of a core."""
        return min(0.25 + self._waiting.count / 1000, SWEEP_S)

    def _serve(self, batch: Batch) -> None:
        waiting, application = self._waiting, batch.application
        record = self._records[batch.pods.first]
        pod = record.pod
        if over := application.over_limit(pod.request):
            waiting.hold(batch, pod, over)
        elif not (waiting.buckets and waiting.sleep_if_refused(batch)):
            set_aside, barrier = self._binder.setbacks.set_aside(pod.uid), self.reserver.barrier(pod, application)
            verdict = choose(self._cluster, pod, set_aside, barrier)
            if isinstance(verdict, Choice):
                self._binder.start(record, verdict)
                return
            self._refuse(batch, record, verdict)
            if pod.constraints.required_node:
                self.reserver.reserve(pod)

    def _refuse(self, batch: Batch, record: Record, verdict: NoChoice, *, recount: bool = False) -> None:
        pod = record.pod
        if self._cluster.shape_of(pod) != batch.shape:
            self._waiting.refile(record, batch.application)
            return
        self._waiting.refuse(batch, pod, verdict, recount=recount)
        for claim in verdict.stale_pins:  # While a claim is pinned, autoscalers see no use in adding a node.
            self._outbox.send(unpin(claim))
        self._binder.device_cleanup.review(use.key for use in pod.constraints.device_claims)
        self._binder.device_cleanup.deallocate(verdict.stale_allocations)

    def _look_again(self, *, recount: bool) -> Iterator[None]:
        """The sweep: a safety net for missed wake-ups, which also keeps the reasons true."""
        for shape in list(self._waiting.buckets):
            bucket = self._waiting.buckets.get(shape)
            if bucket is None or bucket.is_open or isinstance(shape, Barred):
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
            if refusal and (recount or record.refusal is None or record.refusal.gist != refusal.gist):
                self._conditions.tell([record.pod.uid], refusal)
                self._binder.device_cleanup.review(use.key for use in record.pod.constraints.device_claims)
            yield
