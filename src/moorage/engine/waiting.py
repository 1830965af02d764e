"""Waiting pods: in line while something could come of it, and otherwise asleep on what stopped them."""

from collections.abc import Callable, Hashable, Iterable
from typing import NamedTuple

from msgspec.structs import replace

from moorage.engine.facts import ApplicationHeld, Journal
from moorage.engine.record import Record
from moorage.fit.changes import NODES
from moorage.fit.cluster import Cluster, Shape
from moorage.fit.reservations import RESERVED
from moorage.fit.search import NoChoice
from moorage.fit.sleepers import Sleepers
from moorage.model.pod import Pod
from moorage.model.refusal import Reason, Refusal
from moorage.model.resources import NOTHING, Resources
from moorage.model.time_limits import TimeLimit
from moorage.queues.allowance import Allowance, OverLimit
from moorage.queues.application import Application
from moorage.queues.queue import Queue
from moorage.queues.tree import QueueTree
from moorage.queues.turns import Batch, Bucket, Turns

AJAR_TURNS_MAX = 500  # Each needs a search. If the room lasts that long, it is cheaper to open the buckets.


class Barred(NamedTuple):
    """Whom a reservation bars depends on their place in line, so its refusal speaks only for those further back."""

    shape: Shape
    leaf: Queue
    time_limit: TimeLimit | None  # A shorter pod may go around a plan.


class Behind(NamedTuple):
    """The jobs of a leaf whose first job has a plan. Backfill decides when they are tried."""

    leaf: Queue


class Stalled(NamedTuple):
    """Room for one pod of the shape is not what these pods lack: their gang needs more, or their placeholder less."""

    shape: Shape
    want: Hashable  # Pods with an equal one are refused alike.


class _Held(NamedTuple):
    allowance: Allowance
    request: Resources | None  # None if it is a slot that they wait for.


class Waiting:
    def __init__(
        self, cluster: Cluster, tree: QueueTree, tell: Callable[[Iterable[str], Refusal], None], journal: Journal
    ) -> None:
        self.turns = Turns(tree.root, cluster.table.capacity, self._forget)
        self.count = 0
        self.buckets: dict[Shape | Barred | Stalled, Bucket] = {}  # Of the pods that lack a node.
        self.sleepers = Sleepers(cluster)  # Those of them that are closed.
        self.held: dict[Allowance, dict[Hashable, Bucket]] = {}  # Of the pods that a limit holds.
        self.has_news = False  # Something has happened since the chores were last planned.
        self.news = 0  # How many things have happened in all.
        self.has_opened = False  # Some batches have woken since the leading gangs last looked.
        self._cluster, self._tell = cluster, tell
        self._journal = journal
        self._freed: dict[str, None] = {}  # The nodes for whose sake buckets are ajar.
        self._ajar_turns = 0
        self._slotless: dict[Application, bool] = {}  # And whether it is a queue's slot that each lacks.

    def add(self, record: Record, application: Application) -> None:
        self.count += 1
        self._cluster.expect(record.pod, 1)
        pod, gang, shape = record.pod, record.gang, self._cluster.shape_of(record.pod)
        is_plain = gang is None and pod.may_preempt and not pod.priority and pod.time_limit is None
        part = None if is_plain else (gang, record.part, pod.may_preempt, pod.priority, pod.time_limit)
        batch = record.batch = self.turns.join(application, shape, record.pod, part)
        if gang is not None:
            gang.batches[batch], self.has_opened = None, True
        self.has_news = True
        if batch.asleep:
            self._explain(batch)

    def remove(self, record: Record) -> None:
        if (batch := record.batch) is None:
            return
        self.count -= 1
        record.batch = None
        pod, cluster = record.pod, self._cluster
        cluster.expect(pod, -1)
        if cluster.reservations.by_owner:
            cluster.reservations.cancel(pod.uid)
        self.turns.leave(batch, pod.uid)
        if self._slotless and batch.application in self._slotless:
            self._journal.note(ApplicationHeld(batch.application, self._slotless.pop(batch.application), -1))
        if record.gang is not None and not batch.pods:
            record.gang.batches.pop(batch, None)

    def refile(self, record: Record, application: Application) -> None:
        """The pod's shape has changed since it joined."""
        self.remove(record)
        self.add(record, application)

    def start_over(self) -> None:
        """The limits or the order have changed, so every pod gets a new place and a new turn."""
        self.turns.reorder()
        self.has_opened = True

    def rouse(self, batches: Iterable[Batch]) -> None:
        for batch in batches:
            self.turns.wake(batch)
            self.has_opened = True

    def eased(self, application: Application) -> None:
        """The application has given something back."""
        for allowance in application.allowances if self.held else ():
            if allowance in self.held:
                self._cluster.changes.publish(allowance)

    def wake(self) -> None:
        """Open the buckets that the recent changes could help, or set them ajar if it is only by room."""
        changes, ajar = self._cluster.changes, self.turns.ajar
        if NODES in changes.topics:
            self.turns.reconsider_queues()
        for key in self.sleepers.touched():
            self.open(key)
        if changes.nodes and (helped := self.sleepers.helped_by(changes.nodes)):
            self._freed |= changes.nodes
            ajar |= dict.fromkeys(map(self.buckets.__getitem__, helped))
            self.has_opened = True
        for allowance in [topic for topic in changes.topics if isinstance(topic, Allowance)] if self.held else ():
            for bucket in self.held.get(allowance, {}).values():
                if not bucket.is_open and self._could_be_helped(bucket):
                    ajar[bucket], self.has_opened = None, True

    def next(self) -> Batch | None:
        """The batch whose turn it is."""
        if self._ajar_turns == AJAR_TURNS_MAX:
            for bucket in list(self.turns.ajar):
                self.sleepers.discard(bucket.key)
                self.turns.open(bucket)
        if self.turns.ajar:
            self._wake_first_ajar()
        elif self._ajar_turns or self._freed:
            self._freed, self._ajar_turns = {}, 0
        return self.turns.next()

    def _wake_first_ajar(self) -> None:
        turns = self.turns
        self._ajar_turns += 1
        first = turns.first_ajar()
        assert first is not None
        assert first.bucket is not None
        if self._ajar_turns > 1 and not self._could_be_helped(first.bucket):
            self._shut_the_hopeless()
            first = turns.first_ajar()
        if first is not None and turns.is_due(first):
            turns.wake(first)

    def _could_be_helped(self, bucket: Bucket) -> bool:
        if isinstance(key := bucket.key, _Held):
            return not key.allowance.check(key.request or NOTHING, needs_slot=key.request is None)
        return bool(self.sleepers.helped_by(self._freed, [key]))

    def _shut_the_hopeless(self) -> None:
        """Others have taken what was freed."""
        ajar = self.turns.ajar
        held = [bucket for bucket in ajar if isinstance(bucket.key, _Held)]
        helped = self.sleepers.helped_by(self._freed, [each.key for each in ajar if not isinstance(each.key, _Held)])
        self.turns.ajar = dict.fromkeys((*filter(self._could_be_helped, held), *map(self.buckets.__getitem__, helped)))

    def open(self, key: Shape | Barred | Stalled) -> None:
        self.sleepers.discard(key)
        self.turns.open(self.buckets[key])
        self.has_opened = True

    def open_barred(self) -> None:
        for key in [key for key in self.buckets if isinstance(key, Barred)]:
            self.open(key)

    def hold(self, batch: Batch, request: Resources, over: OverLimit) -> None:
        """Put the batch to sleep until the allowance has room for this request."""
        key = _Held(over.allowance, request if over.resource else None)
        buckets = self.held.setdefault(over.allowance, {})
        self._sleep(batch, buckets.get(key) or buckets.setdefault(key, Bucket(key)))
        if not over.resource and batch.application not in self._slotless:
            by_queue = self._slotless[batch.application] = isinstance(over.allowance, Queue)
            self._journal.note(ApplicationHeld(batch.application, by_queue, 1))
        reservations = self._cluster.reservations
        for uid in sorted(reservations.by_owner.keys() & batch.pods.keys()):
            reservations.cancel(uid)

    def sleep_if_refused(self, batch: Batch, example: Pod, *, is_favoured: bool) -> bool:
        """Put the batch to sleep if another of its shape was refused, and nothing has happened since."""
        bucket = self.buckets.get(batch.shape)
        if bucket is None or not self.turns.is_shut(bucket):
            bucket = self.buckets.get(_barred(batch, example))
            if bucket is None or not self.turns.is_shut(bucket) or is_favoured or self.turns.would_lead(batch, bucket):
                return False
        self._sleep(batch, bucket)
        return True

    def refuse(self, batch: Batch, example: Pod, verdict: NoChoice, *, recount: bool = False) -> None:
        """Close the shape's bucket. Those in it hear of a new cause at once, and of new counts only on `recount`."""
        key = _barred(batch, example) if RESERVED in verdict.wakes_on else batch.shape
        self._close(key, batch, example, verdict, recount=recount)

    def stall(self, batch: Batch, want: Hashable, example: Pod, verdict: NoChoice) -> None:
        """Put the batch to sleep until a node with room for the example gains some, or one of the topics changes."""
        self._close(Stalled(batch.shape, want), batch, example, verdict, recount=False)

    def defer(self, batch: Batch, refusal: Refusal) -> None:
        key = Behind(batch.application.queue)
        self._sleep(batch, self.buckets.get(key) or self.buckets.setdefault(key, Bucket(key, refusal)))

    def _close(self, key: Hashable, batch: Batch, example: Pod, verdict: NoChoice, *, recount: bool) -> None:
        bucket = self.buckets.get(key) or self.buckets.setdefault(key, Bucket(key))
        # No new node would be the one that a DaemonSet's pod is for, so autoscalers are not to see it.
        refusal = (
            replace(verdict.refusal, reason=Reason.SKIPPED) if example.constraints.required_node else verdict.refusal
        )
        is_news = recount or (bucket.refusal is not None and bucket.refusal.gist != refusal.gist)
        bucket.refusal, bucket.is_blocked = refusal, verdict.blocked
        self.sleepers.add(key, example, verdict, wants_more=isinstance(key, Stalled))
        for other in bucket if is_news else ():
            other.refusal = None
            self._explain(other)
        self._sleep(batch, bucket)

    def _sleep(self, batch: Batch, bucket: Bucket) -> None:
        self.turns.sleep(batch, bucket)
        self._explain(batch)

    def _explain(self, batch: Batch) -> None:
        """Pods under a limit are not told here, but when they are all lined up."""
        refusal = None if batch.bucket is None or batch.application.limits else batch.bucket.refusal
        if refusal is not None:
            same_cause = batch.refusal is not None and batch.refusal.gist == refusal.gist
            self._tell(batch.newcomers if same_cause else batch.pods, refusal)
        batch.refusal = refusal
        batch.newcomers.clear()

    def _forget(self, bucket: Bucket) -> None:
        if isinstance(key := bucket.key, _Held):
            del self.held[key.allowance][key]
            if not self.held[key.allowance]:
                del self.held[key.allowance]
        else:
            del self.buckets[key]
            self.sleepers.discard(key)


def is_held(batch: Batch) -> bool:
    return batch.asleep and batch.bucket is not None and isinstance(batch.bucket.key, _Held)


def is_behind(batch: Batch) -> bool:
    return batch.asleep and batch.bucket is not None and isinstance(batch.bucket.key, Behind)


def _barred(batch: Batch, example: Pod) -> Barred:
    return Barred(batch.shape, batch.application.queue, example.time_limit)
