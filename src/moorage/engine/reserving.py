"""Deciding which waiting pods get a node kept for them."""

from collections.abc import Collection, Iterator, Sequence
from functools import cache

from moorage.engine.backfill.job import job_of
from moorage.engine.backfill.planner import Planner
from moorage.engine.binding.setbacks import Setbacks
from moorage.engine.chore import Chore
from moorage.engine.clock import Clock
from moorage.engine.ledger import Ledger
from moorage.engine.precedence import precedes
from moorage.engine.record import Record
from moorage.engine.waiting import Waiting, is_behind, is_held
from moorage.fit.choice import Choice, choose, node_to_reserve
from moorage.fit.cluster import Shape
from moorage.fit.reservations import RESERVED
from moorage.fit.rule import Check
from moorage.fit.search import NoChoice
from moorage.model.pod import Pod
from moorage.model.resources import NOTHING
from moorage.queues.order import in_order
from moorage.queues.promises import Promises
from moorage.queues.turns import Batch

EXPECTED = "whose room is needed for the minResources of running PodGroups"
AGE_MIN_S = 2
ORDINARY_MAX = 200  # Each can cost every later pod a comparison. Those further back get theirs as the line moves.


class Reserver:
    """Its review is a chore, so it runs only when nothing more can be placed."""

    def __init__(self, ledger: Ledger, waiting: Waiting, setbacks: Setbacks, planner: Planner, clock: Clock) -> None:
        self.enabled, self._planner = True, planner
        self.review = Chore(clock, self._review)
        self._records, self._cluster, self._waiting, self._clock = ledger.records, ledger.cluster, waiting, clock
        self._ledger, self._reservations, self._setbacks = ledger, ledger.cluster.reservations, setbacks

    def barrier(self, record: Record) -> Sequence[Check]:
        if self._ledger.expecting and self.is_crowding_out(record):
            return [Check.fixed(EXPECTED, ~self._cluster.table.everywhere(), (RESERVED,))]
        planned = self._planner.barrier(record, self._planner.ahead_of(record)) if self._planner.fronts else []
        if not self._reservations.by_owner:
            return planned
        is_ahead = cache(lambda uid: precedes(self._records[uid], record, self._cluster.table.capacity))
        return [*planned, *self._reservations.barrier(record.pod, is_ahead)]

    def is_crowding_out(self, record: Record) -> bool:
        """Whether the pod would take room that running PodGroups need for their coming members."""
        is_exempt = record.pod.constraints.required_node or (record.gang and record.gang.expected != NOTHING)
        return not is_exempt and self._ledger.is_expected_to_run_short(record.pod.request)

    def choose(self, record: Record) -> Choice | NoChoice:
        """With the pod's setbacks and others' reservations taken into account."""
        is_anything_kept = self._reservations.by_owner or self._ledger.expecting or self._planner.fronts
        barrier = self.barrier(record) if is_anything_kept else ()
        return choose(self._cluster, record.pod, self._setbacks.set_aside(record.pod.uid), barrier)

    def reserve(self, pod: Pod, taken: Collection[str] = ()) -> str | None:
        """Make, keep or move a pod's reservation. `taken` has the nodes of the pods ahead of it."""
        node = node_to_reserve(self._cluster, pod, taken)
        if node is not None and pod.uid not in self._reservations.by_node[node]:
            self._reservations.reserve(pod, node)
        return node

    def _review(self) -> Iterator[None]:
        """Go down the line. A reservation that this does not confirm has lost its reason, and ends."""
        reservations, promises = self._reservations, Promises()
        taken = {node for pod, node in reservations.by_owner.values() if pod.constraints.required_node}
        unconfirmed, places_left = dict(reservations.by_owner), ORDINARY_MAX
        hopeless: set[Shape] = set()
        for batch in self._batches():
            for place, record in enumerate(self._candidates(batch, places_left)):
                pod, request = record.pod, record.gang.uncovered(record) if record.gang else record.request
                if batch.shape in hopeless or promises.over_limit(batch.application, request):
                    break
                if record.gang is not None and record.gang.over_limit(record):
                    break
                if place == 0 and record.gang is not None and record.gang.leads:
                    taken.update(record.gang.crowded_nodes(self._cluster.table, pod))
                if (node := self.reserve(pod, taken)) is None:
                    hopeless.add(batch.shape)
                else:
                    taken.add(node)
                    unconfirmed.pop(pod.uid, None)
                    promises.make(batch.application, request)
                    places_left -= not pod.constraints.required_node
                yield
        for uid in unconfirmed:
            reservations.cancel(uid)
        self._waiting.open_barred()  # Shares have moved, so a pod may no longer be behind the owner that barred it.

    def _candidates(self, batch: Batch, places_left: int) -> Iterator[Record]:
        if not batch.pods or is_held(batch):
            return
        first = self._records[batch.pods.first]
        if first.gang is not None and not first.gang.may_reserve(first):
            return
        if self._planner.plan_of(first.leaf) and job_of(first):
            return
        is_required = bool(first.pod.constraints.required_node)
        for uid in batch.pods.front(len(batch.pods) if is_required else places_left if self.enabled else 0):
            if uid in batch.pods and (is_required or self._is_old_enough(self._records[uid].pod)):
                yield self._records[uid]

    def _batches(self) -> Iterator[Batch]:
        turns = self._waiting.turns
        hopeful = (each for each in turns.applications() if not all(map(is_behind, turns.batches_of(each))))
        for application in in_order(hopeful, self._cluster.table.capacity):
            yield from sorted(turns.batches_of(application), key=lambda batch: batch.pods.first_rank)

    def _is_old_enough(self, pod: Pod) -> bool:
        if (young_s := pod.created_s + AGE_MIN_S - self._clock.now_s) > 0:
            self.review.plan(young_s)
        return young_s <= 0
