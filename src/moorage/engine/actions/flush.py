"""Looking again at the pods that are asleep: a safety net for missed wake-ups, which also keeps their reasons true."""

from collections.abc import Iterator
from functools import partial
from typing import Protocol

from moorage.engine.context import Context
from moorage.engine.core.action import Action
from moorage.engine.core.pod_info import PodInfo
from moorage.engine.pending.pending import Barred, Behind, Pending, Stalled
from moorage.engine.pending.quota_line import line_up
from moorage.engine.writers.binding.device_cleanup import DeviceCleanup
from moorage.fit.choice import Choice, choose
from moorage.fit.search import NoChoice
from moorage.queues.scheduling_queue import Batch

SWEEP_S = 60
RECOUNT_S = 300  # How seldom a condition is rewritten just because its numbers have changed.


class Refuse(Protocol):
    def __call__(self, batch: Batch, info: PodInfo, verdict: NoChoice, *, recount: bool) -> None: ...


class Sweeper:
    def __init__(self, context: Context, pending: Pending, device_cleanup: DeviceCleanup, refuse: Refuse) -> None:
        self.rescued = 0  # Wake-ups that only the sweep caught. Each is a bug.
        self.line_up = Action(context.clock, partial(self._tell_the_limited, recount=False))
        self.sweep = Action(context.clock, partial(self._look_again, recount=False))
        self.recount = Action(context.clock, partial(self._look_again, recount=True))
        self._pods, self._cluster, self._pending = context.ledger.pods, context.ledger.cluster, pending
        self._conditions, self._outbox = context.conditions, context.outbox
        self._device_cleanup, self._refuse = device_cleanup, refuse

    def plan(self, soon_s: float) -> None:
        self.line_up.plan(soon_s)
        self.sweep.plan(SWEEP_S)
        self.recount.plan(RECOUNT_S)

    def _look_again(self, *, recount: bool) -> Iterator[None]:
        for signature in list(self._pending.pools):
            pool = self._pending.pools.get(signature)
            if pool is None or pool.is_open or isinstance(signature, Barred | Behind):
                continue
            if isinstance(
                signature, Stalled
            ):  # Only a turn can tell. A greedy trial may succeed where the last did not.
                self._pending.open(signature)
                continue
            batch = next(iter(pool))
            info = self._pods[batch.pods.first]
            verdict = choose(self._cluster, info.pod)
            if isinstance(verdict, Choice):
                self.rescued += 1
                self._outbox.warn("core.scheduler", "the sweep found a sleeping pod that fits", pod=info.pod.key)
                self._pending.open(signature)
            else:
                self._refuse(batch, info, verdict, recount=recount)
            yield
        yield from self._tell_the_limited(recount=recount)

    def _tell_the_limited(self, *, recount: bool) -> Iterator[None]:
        for info, held in line_up(self._pods, self._pending.line, self._cluster.table.capacity):
            refusal = held or (info.batch and info.batch.pool and info.batch.pool.refusal)
            if refusal and info.batch and (recount or info.refusal is None or info.refusal.gist != refusal.gist):
                self._conditions.tell([info.pod.uid], refusal)
                self._device_cleanup.review(use.key for use in info.pod.constraints.device_claims)
            yield
