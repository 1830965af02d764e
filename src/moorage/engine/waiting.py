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
from moorage.model.resources import Resources
from moorage.model.time_limits import TimeLimit
from moorage.queues.allowance import Allowance, OverLimit
from moorage.queues.application import Application
from moorage.queues.queue import Queue
from moorage.queues.tree import QueueTree
from moorage.queues.turns import Batch, Bucket, Turns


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
        """Open the buckets that the recent changes could help."""
        topics = self._cluster.changes.topics
        if NODES in topics:
            self.turns.reconsider_queues()
        for key in self.sleepers.helped():
            self.open(key)
        for allowance in [topic for topic in topics if isinstance(topic, Allowance)] if self.held else ():
            for key, bucket in list(self.held.get(allowance, {}).items()):
                assert isinstance(key, _Held)
                if not allowance.check(key.request or Resources(), needs_slot=key.request is None):
                    self.turns.open(bucket)
                    self.has_opened = True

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
        if bucket is None or bucket.is_open:
            bucket = self.buckets.get(_barred(batch, example))
            if bucket is None or bucket.is_open or is_favoured or self.turns.would_lead(batch, bucket):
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


def _barred(batch: Batch, example: Pod) -> Barred:
    return Barred(batch.shape, batch.application.queue, example.time_limit)
