"""Whose turn it is, kept up as pods come and go so that no decision sorts anything.

    root ─▶ queues ─▶ applications ─▶ batches ─▶ pods

Each arrow is a `Heap` that holds only what has a pod awake below it. A batch that cannot be served leaves the lines
for a bucket, where it costs nothing until the bucket opens.
"""

from collections.abc import Callable, Collection, Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from operator import attrgetter

from moorage.model.counts import Groups
from moorage.model.pod import Pod
from moorage.model.refusal import Refusal
from moorage.model.resources import Tally
from moorage.queues.application import Application
from moorage.queues.heap import Heap, Heaps, Rank
from moorage.queues.policies import application_rank, pod_rank, standing
from moorage.queues.queue import Queue
from moorage.queues.queue_heaps import QueueHeaps


@dataclass(slots=True, eq=False, repr=False)
class Batch:
    """The waiting pods of one application that have one shape, and are alike to gangs and to preemption."""

    application: Application
    signature: Hashable
    key: Hashable  # Among the application's batches.
    pods: Heap[str] = field(default_factory=Heap)  # UIDs.
    pool: "UnschedulablePool | None" = None  # Where it sleeps; or if it is awake, the bucket whose baton it carries.
    is_parked: bool = False
    refusal: Refusal | None = None  # Why it last fell asleep.
    newcomers: dict[str, None] = field(default_factory=dict)  # Pods that have joined since then.


@dataclass(slots=True, eq=False, repr=False)
class UnschedulablePool:
    """Batches that one obstacle has stopped.

    Waking every batch at each change would be a waste. So an *open* bucket lets out only the first batch of each leaf,
    which passes the baton to the next once it has had its turn. The room of one pod that ends is seldom enough for
    even that many. It only sets buckets *ajar*, and of all those together just the batch that is due comes out.
    """

    key: Hashable  # Its owner's name for it.
    refusal: Refusal | None = None
    is_blocked: bool = False  # The refusal has nothing to do with the nodes.
    is_open: bool = False
    by_leaf: Heaps[Queue, Batch] = field(default_factory=Heaps)

    def __iter__(self) -> Iterator[Batch]:
        for line in self.by_leaf.values():
            yield from line


@dataclass(slots=True)
class _Backlog:
    """One application's batches."""

    rank: Rank = ()
    by_key: dict[Hashable, Batch] = field(default_factory=dict)
    active: Heap[Batch] = field(default_factory=Heap)
    with_pool: dict[Batch, None] = field(default_factory=dict)


class SchedulingQueue:
    def __init__(self, root: Queue, capacity: Tally, on_emptied: Callable[[UnschedulablePool], None]) -> None:
        self._root, self._capacity, self._on_emptied = root, capacity, on_emptied
        self._applications = Heaps[Queue, Application]()
        self._queues = QueueHeaps(self._applications, capacity)
        self._pools = Groups[Queue, UnschedulablePool]()  # Those in which each leaf has a batch.
        self._sleeping_queues = QueueHeaps(self._pools, capacity)
        self._backlogs: dict[Application, _Backlog] = {}
        self._unranked: dict[Application, None] = {}
        self.backfill_lines = Heaps[Queue, Application]()  # Sleepers too, for the leaves that backfill.
        self.hinted: dict[UnschedulablePool, None] = {}

    def next(self) -> Batch | None:
        """The batch whose first pod is due."""
        self._settle()
        leaf = self._queues.first_below(self._root)
        return None if leaf is None else self._backlogs[self._applications[leaf].first].active.first

    def first_hinted(self) -> Batch | None:
        """The first in line of the batches whose buckets are ajar."""
        self._settle()
        for leaf in self._sleeping_queues.all_below(self._root) if self.hinted else ():
            if pools := self._pools[leaf].keys() & self.hinted.keys():
                return min((pool.by_leaf[leaf] for pool in pools), key=attrgetter("first_rank")).first
        return None

    def is_due(self, batch: Batch) -> bool:
        """Whether a batch that is asleep would have the next turn if it woke."""
        rival = self.next()
        return rival is None or self._position(batch) < self._position(rival)

    def is_shut(self, pool: UnschedulablePool) -> bool:
        """Nothing has happened, since its last refusal, that could help it."""
        return not (pool.is_open or pool in self.hinted)

    def applications(self) -> Iterable[Application]:
        """Those with a waiting pod."""
        return self._backlogs.keys()

    def line_of(self, leaf: Queue) -> Iterator[Application]:
        """For a leaf that backfills."""
        self._settle()
        line = self.backfill_lines.get(leaf)
        return (entry[-1] for entry in (line.entries_in_order() if line else ()))

    def batches_of(self, application: Application) -> Collection[Batch]:
        backlog = self._backlogs.get(application)
        return backlog.by_key.values() if backlog else ()

    def would_lead(self, batch: Batch, pool: UnschedulablePool) -> bool:
        """Whether the batch is ahead of all those of its leaf in the bucket."""
        line = pool.by_leaf.get(batch.application.queue)
        return not line or self._backlogs[batch.application].rank + batch.pods.first_rank < line.first_rank

    def join(self, application: Application, signature: Hashable, pod: Pod, part: Hashable = None) -> Batch:
        backlog, key = self._backlogs.get(application), signature if part is None else (signature, part)
        if backlog is None:
            backlog = self._backlogs[application] = _Backlog(application_rank(application))
        batch = backlog.by_key.get(key)
        if batch is None:
            for only in backlog.by_key.values() if len(backlog.by_key) == 1 else ():
                self._line_up(only, backlog)
            batch = backlog.by_key[key] = Batch(application, signature, key)
        batch.pods.put(pod.uid, pod_rank(pod))
        if batch.refusal is not None:
            batch.newcomers[pod.uid] = None
        self._line_up(batch, backlog)
        self._unranked[application] = None
        return batch

    def leave(self, batch: Batch, uid: str) -> None:
        backlog = self._backlogs[batch.application]
        batch.pods.discard(uid)
        batch.newcomers.pop(uid, None)
        if batch.pool is not None and not (batch.is_parked and batch.pods):
            self._leave_pool(batch)
        if not batch.pods:
            backlog.active.discard(batch)
            del backlog.by_key[batch.key]
        elif batch.is_parked or len(backlog.by_key) > 1:  # An only batch need not move up until another comes.
            self._line_up(batch, backlog)
        self._unranked[batch.application] = None

    def sleep(self, batch: Batch, pool: UnschedulablePool) -> None:
        pool.is_open = False
        self.hinted.pop(pool, None)
        if batch.is_parked and batch.pool is pool:
            return
        self._leave_pool(batch)
        backlog = self._backlogs[batch.application]
        backlog.active.discard(batch)
        batch.pool, batch.is_parked, backlog.with_pool[batch] = pool, True, None
        self._line_up(batch, backlog)
        self._unranked[batch.application] = None

    def open(self, pool: UnschedulablePool) -> None:
        pool.is_open = True
        self.hinted.pop(pool, None)
        for line in list(pool.by_leaf.values()):
            self._wake(line.first, pool)

    def rouse(self, application: Application) -> None:
        """Wake all the application's batches."""
        backlog = self._backlogs.get(application)
        for batch in list(backlog.with_pool) if backlog else ():
            self.wake(batch)

    def wake(self, batch: Batch) -> None:
        if batch.is_parked and batch.pool is not None:
            self._wake(batch, batch.pool)

    def reconsider(self, application: Application) -> None:
        """The application's totals have changed, and with them its queues'."""
        self._unranked[application] = None

    def reconsider_queues(self) -> None:
        """Shares are fractions of the cluster, so they all change when it does."""
        self._queues.rank_all()
        self._sleeping_queues.rank_all()

    def reorder(self) -> None:
        """Wake every batch and make the lines anew, since ranks under different policies do not compare."""
        for lines in (self._queues, self._sleeping_queues, self._applications, self.backfill_lines):
            lines.clear()
        for application, backlog in self._backlogs.items():
            for batch in backlog.with_pool:
                if batch.is_parked and batch.pool is not None:
                    self._get_up(batch, batch.pool)
                batch.pool = None
                self._line_up(batch, backlog)
            backlog.with_pool.clear()
            self._unranked[application] = None

    def _position(self, batch: Batch) -> Rank:
        application = batch.application
        return standing(application.queue, self._capacity), self._backlogs[application].rank, batch.pods.first_rank

    def _line_up(self, batch: Batch, backlog: _Backlog) -> None:
        if batch.pool is None or not batch.is_parked:
            backlog.active.put(batch, batch.pods.first_rank)
            return
        leaf = batch.application.queue
        if leaf not in batch.pool.by_leaf:
            self._pools.add(leaf, batch.pool, 1)
        line = batch.pool.by_leaf[leaf]
        line.put(batch, backlog.rank + batch.pods.first_rank)
        if batch.pool.is_open and line.first is batch:  # It may have overtaken the one with the baton.
            self._wake(batch, batch.pool)

    def _wake(self, batch: Batch, pool: UnschedulablePool) -> None:
        self._get_up(batch, pool)
        self._line_up(batch, self._backlogs[batch.application])
        self._unranked[batch.application] = None

    def _get_up(self, batch: Batch, pool: UnschedulablePool) -> None:
        batch.is_parked, leaf = False, batch.application.queue
        pool.by_leaf.discard(leaf, batch)
        if leaf not in pool.by_leaf:
            self._pools.add(leaf, pool, -1)
        if not pool.by_leaf:
            self.hinted.pop(pool, None)
            self._on_emptied(pool)

    def _leave_pool(self, batch: Batch) -> None:
        pool, leaf = batch.pool, batch.application.queue
        if pool is None:
            return
        if batch.is_parked:
            self._get_up(batch, pool)
        elif pool.is_open and leaf in pool.by_leaf:
            self._wake(pool.by_leaf[leaf].first, pool)
        batch.pool = None
        del self._backlogs[batch.application].with_pool[batch]

    def _settle(self) -> None:
        while self._unranked:
            application, _ = self._unranked.popitem()
            self.rank_application(application)
            self.rank_queues(application.queue)

    def rank_application(self, application: Application) -> None:
        backlog, leaf = self._backlogs.get(application), application.queue
        if backlog is None:
            return
        rank = application_rank(application)
        if moved := rank != backlog.rank:
            backlog.rank = rank
            for batch in list(backlog.with_pool):
                if batch.is_parked:
                    self._line_up(batch, backlog)
                else:
                    self._leave_pool(batch)
        if leaf.spec.properties.backfill:
            self._file_in_whole_line(application, backlog, moved=moved)
        if not backlog.active:
            self._applications.discard(leaf, application)
            if not backlog.by_key:
                del self._backlogs[application]
        elif moved or application not in self._applications.get(leaf, ()):
            self._applications[leaf].put(application, rank)

    def _file_in_whole_line(self, application: Application, backlog: _Backlog, *, moved: bool) -> None:
        if not backlog.by_key:
            self.backfill_lines.discard(application.queue, application)
        elif moved or application not in self.backfill_lines.get(application.queue, ()):
            self.backfill_lines[application.queue].put(application, backlog.rank)

    def rank_queues(self, queue: Queue) -> None:
        self._queues.rank(queue)
        if self._pools or self._sleeping_queues:
            self._sleeping_queues.rank(queue)
