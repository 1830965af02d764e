"""Deciding which waiting pods get a node that drains for them."""

from collections.abc import Collection, Iterator

from moorage.engine.cache.ledger import Ledger
from moorage.engine.core.action import Action
from moorage.engine.core.clock import Clock
from moorage.engine.core.job import plannable_job_of
from moorage.engine.core.node_reservations import NodeReservations
from moorage.engine.core.pod_info import PodInfo
from moorage.engine.pending.pending import Pending
from moorage.engine.pending.reasons import BehindPlan, OverQuota, RoomKept, waits_for
from moorage.engine.placement.draining import reserve_node
from moorage.engine.placement.plans import Plans
from moorage.fit.cluster import Signature
from moorage.fit.rule import Topic
from moorage.model.pod import Pod
from moorage.queues.quota_view import QuotaView
from moorage.queues.scheduling_queue import Batch

AGE_MIN_S = 2
ORDINARY_MAX = 200  # Each can cost every later pod a comparison. Those further back get theirs as the line moves.


class Reserve(Action):
    def __init__(
        self,
        ledger: Ledger,
        pending: Pending,
        reservations: NodeReservations,
        plans: Plans,
        clock: Clock,
        *,
        enabled: bool,
    ) -> None:
        """DaemonSets' pods get their nodes even if it is not `enabled`."""
        super().__init__(clock)
        self._pods, self._cluster, self._pending = ledger.pods, ledger.cluster, pending
        self._reservations, self._plans, self._enabled = reservations, plans, enabled

    def delay_s(self, topics: Collection[Topic]) -> float | None:
        return self._pending.soon_s if self._pending.count else None

    def run(self) -> Iterator[None]:
        """Go down the line. A reservation that this does not confirm has lost its reason, and ends."""
        reservations, quota_view = self._reservations, QuotaView()
        taken = {reservations.node_of[owner] for owner in reservations.daemonsets}
        unconfirmed, places_left = dict(reservations.node_of), ORDINARY_MAX
        hopeless: set[Signature] = set()
        for batch in self._batches():
            for place, info in enumerate(self._candidates(batch, places_left)):
                gang, request = info.gang, info.uncovered
                if batch.signature in hopeless or quota_view.over_limit(batch.application, request):
                    break
                if gang is not None and gang.over_limit(info):
                    break
                if place == 0 and gang is not None and gang.leads:
                    taken.update(gang.crowded_nodes(self._cluster.table, info.pod))
                if (node := reserve_node(self._cluster, reservations, info, taken)) is None:
                    hopeless.add(batch.signature)
                else:
                    taken.add(node)
                    unconfirmed.pop(info, None)
                    quota_view.charge(batch.application, request)
                    places_left -= info in reservations.ordinary
                yield
        for info in unconfirmed:
            reservations.cancel(info)
        self._pending.open_all(RoomKept)  # Shares have moved, so a pod may no longer be behind the owner of its node.

    def _batches(self) -> Iterator[Batch]:
        line = self._pending.line
        return line.in_order(
            each for each in line.applications() if not all(waits_for(one, BehindPlan) for one in line.batches_of(each))
        )

    def _candidates(self, batch: Batch, places_left: int) -> Iterator[PodInfo]:
        if not batch.pods or waits_for(batch, OverQuota):
            return
        first = self._pods[batch.pods.first]
        if first.gang is not None and not first.gang.may_reserve(first):
            return
        if self._plans.of(first.leaf) and plannable_job_of(first):
            return
        is_required = bool(first.pod.constraints.required_node)
        for uid in batch.pods.front(len(batch.pods) if is_required else places_left if self._enabled else 0):
            if uid in batch.pods and (is_required or self._is_old_enough(self._pods[uid].pod)):
                yield self._pods[uid]

    def _is_old_enough(self, pod: Pod) -> bool:
        if (young_s := pod.created_s + AGE_MIN_S - self._clock.now_s) > 0:
            self.schedule(young_s)
        return young_s <= 0
