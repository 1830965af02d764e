"""Waiting pods: in line while something could come of it, and otherwise asleep on what stopped them."""

from collections.abc import Callable, Hashable, Iterable
from typing import NamedTuple

from msgspec.structs import replace

from moorage.engine.core.pod_info import PodInfo
from moorage.engine.facts import ApplicationHeld, Journal
from moorage.fit.changes import NODES
from moorage.fit.cluster import Cluster, Signature
from moorage.fit.queueing_hints import QueueingHints
from moorage.fit.reservations import RESERVED
from moorage.fit.search import NoChoice
from moorage.model.pod import Pod
from moorage.model.refusal import Reason, Refusal
from moorage.model.resources import NOTHING, Resources
from moorage.model.time_limits import TimeLimit
from moorage.queues.application import Application
from moorage.queues.queue import Queue
from moorage.queues.quota import OverLimit, Quota
from moorage.queues.scheduling_queue import Batch, SchedulingQueue, UnschedulablePool
from moorage.queues.tree import QueueTree

HINTED_TURNS_MAX = 500  # Each needs a search. If the room lasts that long, it is cheaper to open the buckets.


class Barred(NamedTuple):
    """Whom a reservation bars depends on their place in line, so its refusal speaks only for those further back."""

    signature: Signature
    leaf: Queue
    time_limit: TimeLimit | None  # A shorter pod may go around a plan.


class Behind(NamedTuple):
    """The jobs of a leaf whose first job has a plan. Backfill decides when they are tried."""

    leaf: Queue


class Stalled(NamedTuple):
    """Room for one pod of the shape is not what these pods lack: their gang needs more, or their placeholder less."""

    signature: Signature
    want: Hashable  # Pods with an equal one are refused alike.


class _Held(NamedTuple):
    quota: Quota
    request: Resources | None  # None if it is a slot that they wait for.


class Pending:
    def __init__(
        self, cluster: Cluster, tree: QueueTree, tell: Callable[[Iterable[str], Refusal], None], journal: Journal
    ) -> None:
        self.line = SchedulingQueue(tree.root, cluster.table.capacity, self._forget)
        self.count = 0
        self.pools: dict[Signature | Barred | Stalled, UnschedulablePool] = {}  # Of the pods that lack a node.
        self.hints = QueueingHints(cluster)  # Those of them that are closed.
        self.held: dict[Quota, dict[Hashable, UnschedulablePool]] = {}  # Of the pods that a limit holds.
        self.has_news = False  # Something has happened since the chores were last planned.
        self.news = 0  # How many things have happened in all.
        self.has_opened = False  # Some batches have woken since the leading gangs last looked.
        self._cluster, self._tell = cluster, tell
        self._journal = journal
        self._freed: dict[str, None] = {}  # The nodes for whose sake buckets are ajar.
        self._hinted_turns = 0
        self._slotless: dict[Application, bool] = {}  # And whether it is a queue's slot that each lacks.

    def add(self, info: PodInfo, application: Application) -> None:
        self.count += 1
        self._cluster.expect(info.pod, 1)
        pod, gang, signature = info.pod, info.gang, self._cluster.signature_of(info.pod)
        is_plain = gang is None and pod.may_preempt and not pod.priority and pod.time_limit is None
        part = None if is_plain else (gang, info.membership, pod.may_preempt, pod.priority, pod.time_limit)
        batch = info.batch = self.line.join(application, signature, info.pod, part)
        if gang is not None:
            gang.batches[batch], self.has_opened = None, True
        self.has_news = True
        if batch.is_parked:
            self._explain(batch)

    def remove(self, info: PodInfo) -> None:
        if (batch := info.batch) is None:
            return
        self.count -= 1
        info.batch = None
        pod, cluster = info.pod, self._cluster
        cluster.expect(pod, -1)
        if cluster.reservations.by_owner:
            cluster.reservations.cancel(pod.uid)
        self.line.leave(batch, pod.uid)
        if self._slotless and batch.application in self._slotless:
            self._journal.note(ApplicationHeld(batch.application, self._slotless.pop(batch.application), -1))
        if info.gang is not None and not batch.pods:
            info.gang.batches.pop(batch, None)

    def refile(self, info: PodInfo, application: Application) -> None:
        """The pod's shape has changed since it joined."""
        self.remove(info)
        self.add(info, application)

    def start_over(self) -> None:
        """The limits or the order have changed, so every pod gets a new place and a new turn."""
        self.line.reorder()
        self.has_opened = True

    def rouse(self, batches: Iterable[Batch]) -> None:
        for batch in batches:
            self.line.wake(batch)
            self.has_opened = True

    def eased(self, application: Application) -> None:
        """The application has given something back."""
        for quota in application.quotas if self.held else ():
            if quota in self.held:
                self._cluster.changes.publish(quota)

    def wake(self) -> None:
        """Open the buckets that the recent changes could help, or set them ajar if it is only by room."""
        changes, hinted = self._cluster.changes, self.line.hinted
        if NODES in changes.topics:
            self.line.reconsider_queues()
        for key in self.hints.touched():
            self.open(key)
        if changes.nodes and (helped := self.hints.helped_by(changes.nodes)):
            self._freed |= changes.nodes
            hinted |= dict.fromkeys(map(self.pools.__getitem__, helped))
            self.has_opened = True
        for quota in [topic for topic in changes.topics if isinstance(topic, Quota)] if self.held else ():
            for pool in self.held.get(quota, {}).values():
                if not pool.is_open and self._could_be_helped(pool):
                    hinted[pool], self.has_opened = None, True

    def next(self) -> Batch | None:
        """The batch whose turn it is."""
        if self._hinted_turns == HINTED_TURNS_MAX:
            for pool in list(self.line.hinted):
                self.hints.discard(pool.key)
                self.line.open(pool)
        if self.line.hinted:
            self._activate_first_hinted()
        elif self._hinted_turns or self._freed:
            self._freed, self._hinted_turns = {}, 0
        return self.line.next()

    def _activate_first_hinted(self) -> None:
        line = self.line
        self._hinted_turns += 1
        first = line.first_hinted()
        assert first is not None
        assert first.pool is not None
        if self._hinted_turns > 1 and not self._could_be_helped(first.pool):
            self._shut_the_hopeless()
            first = line.first_hinted()
        if first is not None and line.is_due(first):
            line.wake(first)

    def _could_be_helped(self, pool: UnschedulablePool) -> bool:
        if isinstance(key := pool.key, _Held):
            return not key.quota.check(key.request or NOTHING, needs_slot=key.request is None)
        return bool(self.hints.helped_by(self._freed, [key]))

    def _shut_the_hopeless(self) -> None:
        """Others have taken what was freed."""
        hinted = self.line.hinted
        held = [pool for pool in hinted if isinstance(pool.key, _Held)]
        helped = self.hints.helped_by(self._freed, [each.key for each in hinted if not isinstance(each.key, _Held)])
        self.line.hinted = dict.fromkeys((*filter(self._could_be_helped, held), *map(self.pools.__getitem__, helped)))

    def open(self, key: Signature | Barred | Stalled) -> None:
        self.hints.discard(key)
        self.line.open(self.pools[key])
        self.has_opened = True

    def open_barred(self) -> None:
        for key in [key for key in self.pools if isinstance(key, Barred)]:
            self.open(key)

    def hold(self, batch: Batch, request: Resources, over: OverLimit) -> None:
        """Put the batch to sleep until the allowance has room for this request."""
        key = _Held(over.quota, request if over.resource else None)
        pools = self.held.setdefault(over.quota, {})
        self._sleep(batch, pools.get(key) or pools.setdefault(key, UnschedulablePool(key)))
        if not over.resource and batch.application not in self._slotless:
            by_queue = self._slotless[batch.application] = isinstance(over.quota, Queue)
            self._journal.note(ApplicationHeld(batch.application, by_queue, 1))
        reservations = self._cluster.reservations
        for uid in sorted(reservations.by_owner.keys() & batch.pods.keys()):
            reservations.cancel(uid)

    def sleep_if_refused(self, batch: Batch, example: Pod, *, is_favoured: bool) -> bool:
        """Put the batch to sleep if another of its shape was refused, and nothing has happened since."""
        pool = self.pools.get(batch.signature)
        if pool is None or not self.line.is_shut(pool):
            pool = self.pools.get(_barred(batch, example))
            if pool is None or not self.line.is_shut(pool) or is_favoured or self.line.would_lead(batch, pool):
                return False
        self._sleep(batch, pool)
        return True

    def refuse(self, batch: Batch, example: Pod, verdict: NoChoice, *, recount: bool = False) -> None:
        """Close the shape's bucket. Those in it hear of a new cause at once, and of new counts only on `recount`."""
        key = _barred(batch, example) if RESERVED in verdict.wakes_on else batch.signature
        self._close(key, batch, example, verdict, recount=recount)

    def stall(self, batch: Batch, want: Hashable, example: Pod, verdict: NoChoice) -> None:
        """Put the batch to sleep until a node with room for the example gains some, or one of the topics changes."""
        self._close(Stalled(batch.signature, want), batch, example, verdict, recount=False)

    def defer(self, batch: Batch, refusal: Refusal) -> None:
        key = Behind(batch.application.queue)
        self._sleep(batch, self.pools.get(key) or self.pools.setdefault(key, UnschedulablePool(key, refusal)))

    def _close(self, key: Hashable, batch: Batch, example: Pod, verdict: NoChoice, *, recount: bool) -> None:
        pool = self.pools.get(key) or self.pools.setdefault(key, UnschedulablePool(key))
        # No new node would be the one that a DaemonSet's pod is for, so autoscalers are not to see it.
        refusal = (
            replace(verdict.refusal, reason=Reason.SKIPPED) if example.constraints.required_node else verdict.refusal
        )
        is_news = recount or (pool.refusal is not None and pool.refusal.gist != refusal.gist)
        pool.refusal, pool.is_blocked = refusal, verdict.blocked
        self.hints.add(key, example, verdict, wants_more=isinstance(key, Stalled))
        for other in pool if is_news else ():
            other.refusal = None
            self._explain(other)
        self._sleep(batch, pool)

    def _sleep(self, batch: Batch, pool: UnschedulablePool) -> None:
        self.line.sleep(batch, pool)
        self._explain(batch)

    def _explain(self, batch: Batch) -> None:
        """Pods under a limit are not told here, but when they are all lined up."""
        refusal = None if batch.pool is None or batch.application.limits else batch.pool.refusal
        if refusal is not None:
            same_cause = batch.refusal is not None and batch.refusal.gist == refusal.gist
            self._tell(batch.newcomers if same_cause else batch.pods, refusal)
        batch.refusal = refusal
        batch.newcomers.clear()

    def _forget(self, pool: UnschedulablePool) -> None:
        if isinstance(key := pool.key, _Held):
            del self.held[key.quota][key]
            if not self.held[key.quota]:
                del self.held[key.quota]
        else:
            del self.pools[key]
            self.hints.discard(key)


def is_held(batch: Batch) -> bool:
    return batch.is_parked and batch.pool is not None and isinstance(batch.pool.key, _Held)


def is_behind(batch: Batch) -> bool:
    return batch.is_parked and batch.pool is not None and isinstance(batch.pool.key, Behind)


def _barred(batch: Batch, example: Pod) -> Barred:
    return Barred(batch.signature, batch.application.queue, example.time_limit)
