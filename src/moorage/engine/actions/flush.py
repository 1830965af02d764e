"""Looking again at the parked pods. It is a safety net for missed wake-ups, and it keeps their conditions true."""

from collections.abc import Collection, Hashable, Iterator
from functools import partial

from moorage.engine.controllers.handle import Handle
from moorage.engine.core.action import Action
from moorage.engine.core.topics import EVENT, LINE, RESERVED
from moorage.engine.cycle.cycle import Cycle
from moorage.engine.pending.pending import Pending
from moorage.engine.pending.quota_line import quota_line
from moorage.engine.placement.finder import NodeFinder
from moorage.engine.writers.binding.device_cleanup import DeviceCleanup
from moorage.fit.changes import NODES
from moorage.fit.choice import Choice, NoChoice
from moorage.fit.rule import Topic
from moorage.queues.scheduling_queue import Batch

FLUSH_S = 60
RECOUNT_S = 300  # How seldom a condition is rewritten just because its numbers have changed.


class Report(Action):
    """Tells the pods under a limit what holds them, and their place in line."""

    deadline_s = 5

    def __init__(self, handle: Handle, pending: Pending, device_cleanup: DeviceCleanup) -> None:
        super().__init__(handle.clock)
        self._pods, self._cluster, self._conditions = handle.ledger.pods, handle.ledger.cluster, handle.conditions
        self._pending, self._device_cleanup = pending, device_cleanup

    def delay_s(self, topics: Collection[Topic]) -> float | None:
        return self._pending.soon_s if self._pending.count else None

    def run(self, *, recount: bool = False) -> Iterator[None]:
        for info, held in quota_line(self._pods, self._pending, self._cluster):
            refusal = held or (info.batch and info.batch.pool and info.batch.pool.refusal)
            if refusal and info.batch and (recount or info.refusal is None or info.refusal.gist != refusal.gist):
                self._conditions.tell([info.pod.uid], refusal)
                self._device_cleanup.review(info.pod)
            yield


class Flush(Action):
    wakes_on = frozenset((EVENT, LINE, NODES))

    def __init__(
        self, handle: Handle, pending: Pending, finder: NodeFinder, cycle: Cycle, report: Report, *, recounts: bool
    ) -> None:
        """With `recounts`, the flush runs seldom, and also rewrites conditions in which only numbers have changed."""
        super().__init__(handle.clock)
        self.rescued = 0  # Wake-ups that only the flush caught. Each is a bug.
        self._pods, self._outbox, self._pending = handle.ledger.pods, handle.outbox, pending
        self._refusals: dict[Hashable, tuple[object, NoChoice]] = {}  # By signature, each with when it was found.
        self._finder, self._cycle, self._report, self._recounts = finder, cycle, report, recounts

    def delay_s(self, topics: Collection[Topic]) -> float | None:
        if not self._pending.count:
            return None
        if self._recounts:
            return RECOUNT_S
        # A change to a node can change the reasons even where nothing comes to fit.
        return self._pending.soon_s if NODES in topics else FLUSH_S

    def run(self) -> Iterator[None]:
        pending, self._refusals = self._pending, {}
        for reason in list(pending.pools):
            if (pool := pending.pools.get(reason)) is None or not pending.line.is_closed(pool):
                continue
            batch = next(iter(pool))
            if not reason.is_exact:  # Only a turn can tell.
                if not reason.still_holds(lambda: True):
                    pending.open(reason)
            elif not reason.still_holds(partial(self._fits, batch)):
                if not pool.is_kept:  # Whom a plan binds can change with fair shares, and that wakes nobody.
                    self.rescued += 1
                    pod = self._pods[batch.pods.first].pod
                    self._outbox.warn("core.scheduler", "the flush found a parked pod that can start", pod=pod.key)
                pending.open(reason)
            yield
        self._refusals = {}
        yield from self._report.run(recount=self._recounts)

    def _fits(self, batch: Batch) -> bool:
        """If it does not, its pool gets the present refusal."""
        info = self._pods[batch.pods.first]
        ledger = self._finder.ledger
        present, signature = (ledger.bookings, ledger.generation), ledger.cluster.signature_of(info.pod)
        as_of, known = self._refusals.get(signature, (None, None))
        verdict = known if known and as_of == present else self._finder.find_node(info)
        if isinstance(verdict, Choice):
            return True
        # Where no kept room was in the way, pools that differ only in their standing need not be searched one by one.
        if RESERVED not in verdict.wakes_on and not verdict.refusal.advice:
            self._refusals[signature] = present, verdict
        self._cycle.refuse(batch, info, verdict, recount=self._recounts)
        return False
