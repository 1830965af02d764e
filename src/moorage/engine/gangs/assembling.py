"""A gang's turn: all its missing members start, or the leader takes a part, or it sleeps."""

from collections.abc import Hashable
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from moorage.engine.binding.binder import Binder
from moorage.engine.clock import Clock
from moorage.engine.gangs.arranging import Chooser, arrange, room_for
from moorage.engine.gangs.gang import Gang
from moorage.engine.gangs.pod_groups import PodGroupGang
from moorage.engine.holds import Holds
from moorage.engine.ledger import Ledger
from moorage.engine.record import HELD, PROMISED, RESTING, Record
from moorage.engine.waiting import Waiting
from moorage.fit.choice import Choice
from moorage.fit.reservations import RESERVED
from moorage.fit.search import NoChoice
from moorage.model.refusal import Reason, Refusal
from moorage.model.resources import NOTHING, resources
from moorage.queues.allowance import OverLimit
from moorage.queues.promises import Promises
from moorage.queues.turns import Batch

REST_PER_MEMBER_S = 0.01  # After a trial that the count let through has failed. It keeps trials to 1% of a core.
NOT_WHOLE = "Its gang does not fit whole"


class _Stall(NamedTuple):
    want: Hashable
    verdict: NoChoice
    wants_any_room: bool = False  # Even where none of its members would fit.


class Assembler:
    def __init__(
        self,
        ledger: Ledger,
        waiting: Waiting,
        holds: Holds,
        binder: Binder,
        choose: Chooser,
        clock: Clock,
    ) -> None:
        self._ledger, self._cluster, self._waiting = ledger, ledger.cluster, waiting
        self._holds, self._binder, self._choose, self._clock = holds, binder, choose, clock

    def serve(self, gang: Gang, batch: Batch, record: Record, choice: Choice) -> None:
        """The member could start if it were alone. The last to be seated always goes by the checks on the whole."""
        if not gang.is_contending:
            self._seat(gang, {record: choice})
            return
        if (obstacle := self._start_whole(gang)) is None:
            return
        shortfall = gang.shortfall()
        if gang.leads and shortfall.count > 1 and shortfall.wants(record.part.role):
            self._holds.seat(record, choice)
            self._waiting.has_news = True
        elif isinstance(obstacle, OverLimit):
            needed = obstacle.used + obstacle.wanted - obstacle.allowance.allocated[obstacle.resource]
            self._waiting.hold(batch, resources({obstacle.resource: max(needed, 0)}), obstacle)
        else:
            example = replace(record.pod, request=NOTHING) if obstacle.wants_any_room else record.pod
            self._waiting.stall(batch, obstacle.want, example, obstacle.verdict)

    def _start_whole(self, gang: Gang) -> _Stall | OverLimit | None:
        missing = gang.missing
        if (room := room_for(self._cluster, gang.wanting)) < missing:
            advice = f"It needs {missing:,} more pods at once, and there is room for {room:,} at most."
            return _Stall((missing, frozenset(gang.wanting.items())), _refusal(advice))
        if obstacle := gang.admit(Promises(), gang.lacking()) or self._room_for_reserve(gang):
            return obstacle
        if missing > 1 and (rest_s := gang.rests_until_s - self._clock.now_s) > 0:
            self._clock.after(rest_s, (Assembler, gang), partial(self._waiting.rouse, gang.batches))
            return _Stall(gang, _refusal(""))
        arrangement = arrange(self._cluster, gang, self._choose)
        if arrangement.short:
            gang.rests_until_s = self._clock.now_s + REST_PER_MEMBER_S * len(arrangement.choices)
            topics = {topic: None for verdict in arrangement.misfits.values() for topic in verdict.wakes_on}
            names = [record.pod.name for record in arrangement.misfits]
            return _Stall(gang, _refusal(f"With the others placed, {names[0]} has no node." if names else "", *topics))
        if over := gang.admit(Promises(), arrangement.choices):  # It has spares, and took some that are too large.
            arrangement = arrange(self._cluster, gang, self._choose, only=gang.lacking())
            if arrangement.short:
                return over
        self._seat(gang, arrangement.choices)
        return None

    def _seat(self, gang: Gang, choices: dict[Record, Choice]) -> None:
        """They may have to wait for members that count as seated, but whose room is not ready."""
        is_ready = not (gang.at[HELD] or gang.at[PROMISED] or gang.at[RESTING])
        for record, choice in choices.items():
            (self._binder.start if is_ready else self._holds.seat)(record, choice)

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
