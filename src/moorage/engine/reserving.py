"""Deciding which waiting pods get a node kept for them."""

from collections.abc import Iterator, Sequence
from functools import cache

from moorage.engine.chore import Chore
from moorage.engine.clock import Clock
from moorage.engine.record import Record
from moorage.engine.waiting import Waiting
from moorage.fit.choice import node_to_reserve
from moorage.fit.cluster import Cluster, Shape
from moorage.fit.rule import Check
from moorage.model.pod import Pod
from moorage.queues.application import Application
from moorage.queues.line import Rank
from moorage.queues.order import in_order, position
from moorage.queues.turns import Batch

AGE_MIN_S = 2
ORDINARY_MAX = 200  # Each can cost every later pod a comparison. Those further back get theirs as the line moves.


class Reserver:
    """Its review is a chore, so it runs only when nothing more can be placed."""

    def __init__(self, records: dict[str, Record], cluster: Cluster, waiting: Waiting, clock: Clock) -> None:
        self.enabled = True
        self.review = Chore(clock, self._review)
        self._records, self._cluster, self._waiting, self._clock = records, cluster, waiting, clock
        self._reservations = cluster.reservations

    def barrier(self, pod: Pod, application: Application) -> Sequence[Check]:
        if not self._reservations.by_owner:
            return ()
        capacity = self._cluster.table.capacity

        @cache
        def position_of(uid: str) -> Rank:
            owner = self._records[uid] if uid != pod.uid else Record(pod, application=application)
            assert owner.application is not None
            return position(owner.application, owner.pod, capacity)

        return self._reservations.barrier(pod, lambda owner: position_of(owner) < position_of(pod.uid))

    def reserve(self, record: Record, taken: dict[str, None]) -> bool:
        """Keep, move or end a pod's reservation. `taken` has the nodes of the pods ahead of it, and gains its own."""
        pod, application = record.pod, record.application
        assert application is not None
        node = None if application.over_limit(pod.request) else node_to_reserve(self._cluster, pod, taken)
        if node is None:
            self._reservations.cancel(pod.uid)
            return False
        if pod.uid not in self._reservations.by_node[node]:
            self._reservations.reserve(pod, node)
        taken[node] = None
        return True

    def _review(self) -> Iterator[None]:
        reservations = self._reservations
        required: dict[str, None] = {}
        for uid in [uid for uid, (pod, _) in reservations.by_owner.items() if pod.constraints.required_node]:
            if uid in reservations.by_owner:
                self.reserve(self._records[uid], required)
                yield
        taken, owners = dict(required), set[str]()
        hopeless: set[Shape] = set()
        for batch in self._batches():
            for uid in batch.pods.front(ORDINARY_MAX - len(owners)) if batch.shape not in hopeless else ():
                if uid not in batch.pods or not self._is_due(self._records[uid].pod):
                    continue
                if not self.reserve(self._records[uid], taken):
                    hopeless |= set() if batch.application.is_limited else {batch.shape}
                    yield
                    break
                owners.add(uid)
                yield
        for uid, (pod, _) in list(reservations.by_owner.items()):
            if uid not in owners and not pod.constraints.required_node:
                reservations.cancel(uid)
        self._waiting.open_barred()  # Shares have moved, so a pod may no longer be behind the owner that barred it.

    def _batches(self) -> Iterator[Batch]:
        turns = self._waiting.turns
        for application in in_order(turns.applications(), self._cluster.table.capacity):
            yield from sorted(turns.batches_of(application), key=lambda batch: batch.pods.first_rank)

    def _is_due(self, pod: Pod) -> bool:
        if pod.constraints.required_node:
            return True
        if (young_s := pod.created_s + AGE_MIN_S - self._clock.now_s) > 0:
            self.review.plan(young_s)
        return self.enabled and young_s <= 0
