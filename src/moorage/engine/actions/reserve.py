"""Deciding which waiting pods get a node kept for them."""

from collections.abc import Collection, Iterator, Sequence
from functools import cache

from moorage.engine.actions.backfill.planner import Planner
from moorage.engine.cache.ledger import Ledger
from moorage.engine.core.action import Action
from moorage.engine.core.clock import Clock
from moorage.engine.core.job import job_of
from moorage.engine.core.pod_info import PodInfo
from moorage.engine.pending.pending import Pending, is_behind, is_held
from moorage.engine.placement.bind_failures import BindFailures
from moorage.engine.placement.precedence import precedes
from moorage.fit.choice import Choice, choose, node_to_reserve
from moorage.fit.cluster import Signature
from moorage.fit.reservations import RESERVED
from moorage.fit.rule import Filter
from moorage.fit.search import NoChoice
from moorage.model.pod import Pod
from moorage.model.resources import NOTHING
from moorage.queues.order import in_order
from moorage.queues.quota_view import QuotaView
from moorage.queues.scheduling_queue import Batch

EXPECTED = "whose room is needed for the minResources of running PodGroups"
AGE_MIN_S = 2
ORDINARY_MAX = 200  # Each can cost every later pod a comparison. Those further back get theirs as the line moves.


class Reserver:
    """Its review is a chore, so it runs only when nothing more can be placed."""

    def __init__(
        self, ledger: Ledger, pending: Pending, bind_failures: BindFailures, planner: Planner, clock: Clock
    ) -> None:
        self.enabled, self._planner = True, planner
        self.review = Action(clock, self._review)
        self._pods, self._cluster, self._pending, self._clock = ledger.pods, ledger.cluster, pending, clock
        self._ledger, self._reservations, self._bind_failures = ledger, ledger.cluster.reservations, bind_failures

    def barrier(self, info: PodInfo) -> Sequence[Filter]:
        if self._ledger.expecting and self.is_crowding_out(info):
            return [Filter.fixed(EXPECTED, ~self._cluster.table.everywhere(), (RESERVED,))]
        planned = self._planner.barrier(info, self._planner.ahead_of(info)) if self._planner.top_jobs else []
        if not self._reservations.by_owner:
            return planned
        is_ahead = cache(lambda uid: precedes(self._pods[uid], info, self._cluster.table.capacity))
        return [*planned, *self._reservations.barrier(info.pod, is_ahead)]

    def is_crowding_out(self, info: PodInfo) -> bool:
        """Whether the pod would take room that running PodGroups need for their coming members."""
        is_exempt = info.pod.constraints.required_node or (info.gang and info.gang.expected != NOTHING)
        return not is_exempt and self._ledger.is_expected_to_run_short(info.pod.request)

    def choose(self, info: PodInfo) -> Choice | NoChoice:
        """With the pod's setbacks and others' reservations taken into account."""
        is_anything_kept = self._reservations.by_owner or self._ledger.expecting or self._planner.top_jobs
        barrier = self.barrier(info) if is_anything_kept else ()
        return choose(self._cluster, info.pod, self._bind_failures.set_aside(info.pod.uid), barrier)

    def reserve(self, pod: Pod, taken: Collection[str] = ()) -> str | None:
        """Make, keep or move a pod's reservation. `taken` has the nodes of the pods ahead of it."""
        node = node_to_reserve(self._cluster, pod, taken)
        if node is not None and pod.uid not in self._reservations.by_node[node]:
            self._reservations.reserve(pod, node)
        return node

    def _review(self) -> Iterator[None]:
        """Go down the line. A reservation that this does not confirm has lost its reason, and ends."""
        reservations, quota_view = self._reservations, QuotaView()
        taken = {node for pod, node in reservations.by_owner.values() if pod.constraints.required_node}
        unconfirmed, places_left = dict(reservations.by_owner), ORDINARY_MAX
        hopeless: set[Signature] = set()
        for batch in self._batches():
            for place, info in enumerate(self._candidates(batch, places_left)):
                pod, request = info.pod, info.gang.uncovered(info) if info.gang else info.request
                if batch.signature in hopeless or quota_view.over_limit(batch.application, request):
                    break
                if info.gang is not None and info.gang.over_limit(info):
                    break
                if place == 0 and info.gang is not None and info.gang.leads:
                    taken.update(info.gang.crowded_nodes(self._cluster.table, pod))
                if (node := self.reserve(pod, taken)) is None:
                    hopeless.add(batch.signature)
                else:
                    taken.add(node)
                    unconfirmed.pop(pod.uid, None)
                    quota_view.make(batch.application, request)
                    places_left -= not pod.constraints.required_node
                yield
        for uid in unconfirmed:
            reservations.cancel(uid)
        self._pending.open_barred()  # Shares have moved, so a pod may no longer be behind the owner that barred it.

    def _candidates(self, batch: Batch, places_left: int) -> Iterator[PodInfo]:
        if not batch.pods or is_held(batch):
            return
        first = self._pods[batch.pods.first]
        if first.gang is not None and not first.gang.may_reserve(first):
            return
        if self._planner.plan_of(first.leaf) and job_of(first):
            return
        is_required = bool(first.pod.constraints.required_node)
        for uid in batch.pods.front(len(batch.pods) if is_required else places_left if self.enabled else 0):
            if uid in batch.pods and (is_required or self._is_old_enough(self._pods[uid].pod)):
                yield self._pods[uid]

    def _batches(self) -> Iterator[Batch]:
        line = self._pending.line
        hopeful = (each for each in line.applications() if not all(map(is_behind, line.batches_of(each))))
        for application in in_order(hopeful, self._cluster.table.capacity):
            yield from sorted(line.batches_of(application), key=lambda batch: batch.pods.first_rank)

    def _is_old_enough(self, pod: Pod) -> bool:
        if (young_s := pod.created_s + AGE_MIN_S - self._clock.now_s) > 0:
            self.review.plan(young_s)
        return young_s <= 0
