"""The scheduling decision: take the pod whose turn it is, and give it a node or a reason."""

from moorage.engine.binding import Binder
from moorage.engine.claiming import unpin
from moorage.engine.clock import Clock
from moorage.engine.ledger import Ledger
from moorage.engine.outbox import Outbox
from moorage.engine.waiting import Waiting
from moorage.fit.choice import Choice, choose
from moorage.fit.cluster import Shape
from moorage.fit.search import NoChoice
from moorage.model.pod import Pod

SWEEP_S = 60
SWEEPS_PER_RECOUNT = 5  # How seldom a condition is rewritten just because its counts have changed.


class Placer:
    def __init__(self, ledger: Ledger, waiting: Waiting, binder: Binder, clock: Clock, outbox: Outbox) -> None:
        self.rescued = 0  # Wake-ups that only the sweep caught. Each is a bug.
        self._ledger, self._cluster, self._waiting, self._binder = ledger, ledger.cluster, waiting, binder
        self._clock, self._outbox = clock, outbox
        self._sweeps = 0
        self._unswept: list[Shape] = []

    def __bool__(self) -> bool:
        return bool(self._unswept or self._waiting.turns.next())

    def take_in_changes(self) -> None:
        self._waiting.wake()
        self._binder.wake()
        self._cluster.changes.clear()

    def place(self, attempts: int) -> None:
        cluster, waiting = self._cluster, self._waiting
        for _ in range(attempts):
            if cluster.changes:
                self.take_in_changes()
            if (batch := waiting.turns.next()) is None:
                if not self._unswept:
                    return
                self._sweep(self._unswept.pop())
            elif not waiting.sleep_if_refused(batch):
                record = self._ledger.records[batch.pods.first]
                verdict = choose(cluster, record.pod, self._binder.setbacks.set_aside(record.pod.uid))
                if isinstance(verdict, Choice):
                    self._binder.start(record, verdict)
                else:
                    self._refuse(batch.shape, record.pod, verdict)
                    waiting.sleep_if_refused(batch)

    def plan_sweep(self) -> None:
        """Something has happened, so look at every sleeping shape again before long, in case a wake-up was missed."""
        if self._waiting.buckets and not self._clock.is_set(self):
            self._clock.after(SWEEP_S, self, self._begin_sweep)

    def _begin_sweep(self) -> None:
        self._sweeps += 1
        self._unswept = list(self._waiting.buckets)

    def _sweep(self, shape: Shape) -> None:
        bucket = self._waiting.buckets.get(shape)
        if bucket is None or bucket.is_open:
            return
        pod = self._ledger.records[next(iter(bucket)).pods.first].pod
        verdict = choose(self._cluster, pod)
        if isinstance(verdict, Choice):
            self.rescued += 1
            self._outbox.warn("core.scheduler", "the sweep found a sleeping pod that fits", pod=pod.key)
            self._waiting.open(shape)
        else:
            self._refuse(shape, pod, verdict, recount=self._sweeps % SWEEPS_PER_RECOUNT == 0)

    def _refuse(self, shape: Shape, pod: Pod, verdict: NoChoice, *, recount: bool = False) -> None:
        self._waiting.refuse(shape, pod, verdict, recount=recount)
        for claim in verdict.stale_pins:  # While a claim is pinned, autoscalers see no use in adding a node.
            self._outbox.send(unpin(claim))
