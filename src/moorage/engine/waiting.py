"""Waiting pods: in line while something could come of it, and asleep by shape otherwise."""

from collections.abc import Callable, Iterable

from moorage.engine.record import Record
from moorage.fit.changes import NODES
from moorage.fit.cluster import Cluster, Shape
from moorage.fit.search import NoChoice
from moorage.fit.sleepers import Sleepers
from moorage.model.pod import Pod
from moorage.model.refusal import Refusal
from moorage.queues.tree import Application, QueueTree
from moorage.queues.turns import Batch, Bucket, Turns


class Waiting:
    def __init__(self, cluster: Cluster, tree: QueueTree, tell: Callable[[Iterable[str], Refusal], None]) -> None:
        self.turns = Turns(tree.root, cluster.table.capacity)
        self.buckets: dict[Shape, Bucket] = {}
        self.sleepers = Sleepers(cluster)  # The shapes whose buckets are closed.
        self._cluster, self._tell = cluster, tell

    def add(self, record: Record, application: Application) -> None:
        self._cluster.expect(record.pod, 1)
        batch = record.batch = self.turns.join(application, self._cluster.shape_of(record.pod), record.pod)
        if batch.asleep and batch.bucket is not None:
            self._explain(batch, batch.bucket.refusal)

    def remove(self, record: Record) -> None:
        if (batch := record.batch) is None:
            return
        record.batch = None
        self._cluster.expect(record.pod, -1)
        self.turns.leave(batch, record.pod.uid)
        if self.buckets and (bucket := self.buckets.get(batch.shape)) is not None and not bucket.by_leaf:
            del self.buckets[batch.shape]
            self.sleepers.discard(batch.shape)

    def refile(self, record: Record, application: Application) -> None:
        """The pod's shape has changed since it joined."""
        self.remove(record)
        self.add(record, application)

    def wake(self) -> None:
        """Open the buckets that the cluster's changes could help."""
        if NODES in self._cluster.changes.topics:
            self.turns.reconsider_queues()
        for shape in self.sleepers.helped():
            self.open(shape)

    def open(self, shape: Shape) -> None:
        self.sleepers.discard(shape)
        self.turns.open(self.buckets[shape])

    def sleep_if_refused(self, batch: Batch) -> bool:
        """Put the batch to sleep if another of its shape was refused, and nothing has happened since."""
        bucket = self.buckets.get(batch.shape) if self.buckets else None
        if bucket is None or bucket.is_open:
            return False
        self.turns.sleep(batch, bucket)
        self._explain(batch, bucket.refusal)
        return True

    def refuse(self, batch: Batch, example: Pod, verdict: NoChoice, *, recount: bool = False) -> None:
        """Close the shape's bucket. Those in it hear of a new cause at once, and of new counts only on `recount`."""
        bucket = self.buckets.setdefault(batch.shape, Bucket(verdict.refusal))
        is_news = recount or bucket.refusal.gist != verdict.refusal.gist
        bucket.refusal, bucket.is_open = verdict.refusal, False
        self.sleepers.add(batch.shape, example, verdict)
        for other in bucket if is_news else ():
            other.refusal = None
            self._explain(other, verdict.refusal)
        self.sleep_if_refused(batch)

    def _explain(self, batch: Batch, refusal: Refusal) -> None:
        same_cause = batch.refusal is not None and batch.refusal.gist == refusal.gist
        self._tell(batch.newcomers if same_cause else batch.pods, refusal)
        batch.refusal = refusal
        batch.newcomers.clear()
