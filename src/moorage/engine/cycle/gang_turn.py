"""A gang's turn: all its missing members start, or the leader takes a part, or it sleeps."""

from collections.abc import Hashable
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from moorage.engine.cache.ledger import Ledger
from moorage.engine.controllers.gangs.pod_groups import PodGroupGang
from moorage.engine.controllers.nominations import Nominations
from moorage.engine.core.clock import Clock
from moorage.engine.core.gang import Gang
from moorage.engine.core.pod_info import BACKOFF, NOMINATED, WAITING_FOR_GANG, PodInfo
from moorage.engine.pending.pending import Pending
from moorage.engine.placement.job_search import Chooser, arrange, room_for
from moorage.engine.writers.binding.binder import Binder
from moorage.fit.choice import Choice
from moorage.fit.reservations import RESERVED
from moorage.fit.search import NoChoice
from moorage.model.refusal import Reason, Refusal
from moorage.model.resources import NOTHING, resources
from moorage.queues.quota import OverLimit
from moorage.queues.quota_view import QuotaView
from moorage.queues.scheduling_queue import Batch

REST_PER_MEMBER_S = 0.01  # After a trial that the count let through has failed. It keeps trials to 1% of a core.
NOT_WHOLE = "Its gang does not fit whole"


class _Stall(NamedTuple):
    want: Hashable
    verdict: NoChoice
    wants_any_room: bool = False  # Even where none of its members would fit.


class GangTurn:
    def __init__(
        self,
        ledger: Ledger,
        pending: Pending,
        nominations: Nominations,
        binder: Binder,
        choose: Chooser,
        clock: Clock,
    ) -> None:
        self._ledger, self._cluster, self._pending = ledger, ledger.cluster, pending
        self._nominations, self._binder, self._choose, self._clock = nominations, binder, choose, clock

    def serve(self, gang: Gang, batch: Batch, info: PodInfo, choice: Choice) -> None:
        """The member could start if it were alone. The last to be seated always goes by the checks on the whole."""
        if not gang.is_contending:
            self._seat(gang, {info: choice})
            return
        if (obstacle := self._start_whole(gang)) is None:
            return
        shortfall = gang.shortfall()
        if gang.leads and shortfall.count > 1 and shortfall.wants(info.membership.role):
            self._nominations.seat(info, choice)
            self._pending.has_news = True
        elif isinstance(obstacle, OverLimit):
            needed = obstacle.used + obstacle.wanted - obstacle.quota.allocated[obstacle.resource]
            self._pending.hold(batch, resources({obstacle.resource: max(needed, 0)}), obstacle)
        else:
            example = replace(info.pod, request=NOTHING) if obstacle.wants_any_room else info.pod
            self._pending.stall(batch, obstacle.want, example, obstacle.verdict)

    def _start_whole(self, gang: Gang) -> _Stall | OverLimit | None:
        missing = gang.missing
        if (room := room_for(self._cluster, gang.wanting)) < missing:
            advice = f"It needs {missing:,} more pods at once, and there is room for {room:,} at most."
            return _Stall((missing, frozenset(gang.wanting.items())), _refusal(advice))
        if obstacle := gang.admit(QuotaView(), gang.lacking()) or self._room_for_reserve(gang):
            return obstacle
        if missing > 1 and (rest_s := gang.rests_until_s - self._clock.now_s) > 0:
            self._clock.after(rest_s, (GangTurn, gang), partial(self._pending.rouse, gang.batches))
            return _Stall(gang, _refusal(""))
        placement = arrange(self._cluster, gang, self._choose)
        if placement.short:
            gang.rests_until_s = self._clock.now_s + REST_PER_MEMBER_S * len(placement.choices)
            topics = {topic: None for verdict in placement.misfits.values() for topic in verdict.wakes_on}
            names = [info.pod.name for info in placement.misfits]
            return _Stall(gang, _refusal(f"With the others placed, {names[0]} has no node." if names else "", *topics))
        if over := gang.admit(QuotaView(), placement.choices):  # It has spares, and took some that are too large.
            placement = arrange(self._cluster, gang, self._choose, only=gang.lacking())
            if placement.short:
                return over
        self._seat(gang, placement.choices)
        return None

    def _seat(self, gang: Gang, choices: dict[PodInfo, Choice]) -> None:
        """They may have to wait for members that count as seated, but whose room is not ready."""
        is_ready = not (gang.at[WAITING_FOR_GANG] or gang.at[NOMINATED] or gang.at[BACKOFF])
        for info, choice in choices.items():
            (self._binder.start if is_ready else self._nominations.seat)(info, choice)

    def _room_for_reserve(self, gang: Gang) -> _Stall | None:
        """Without this, drivers could fill a cluster that has no quotas, and all wait for executors for ever.

        The first goes ahead regardless, since only its own pending pods can make an autoscaler add nodes.
        """
        if not isinstance(gang, PodGroupGang) or gang.is_half_started:
            return None
        if not self._ledger.is_expected_to_run_short(gang.unused_minimum):
            return None
        why = "Other PodGroups have pods to come, and the cluster has no room for its minResources beside theirs."
        return _Stall(gang, _refusal(why, RESERVED), wants_any_room=True)


def _refusal(advice: str, *wakes_on: Hashable) -> NoChoice:
    return NoChoice(Refusal(Reason.UNSCHEDULABLE, NOT_WHOLE, advice=advice), wakes_on)
