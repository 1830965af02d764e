"""A gang's turn: all its missing members start, or a leader takes a part, or the batch is parked."""

from collections.abc import Hashable
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from moorage.engine.controllers.gangs.pod_groups import PodGroupGang
from moorage.engine.controllers.handle import Handle
from moorage.engine.controllers.nominations import Nominations
from moorage.engine.core.gang import NOT_WHOLE, Gang
from moorage.engine.core.job import Job
from moorage.engine.core.pod_info import BACKOFF, NOMINATED, WAITING_FOR_GANG, PodInfo
from moorage.engine.core.topics import LINE, RESERVED
from moorage.engine.pending.pending import Pending
from moorage.engine.pending.reasons import GangShort
from moorage.engine.placement.finder import NodeFinder
from moorage.engine.placement.job_search import place_job
from moorage.engine.writers.binding.binder import Binder
from moorage.fit.choice import Choice, NoChoice
from moorage.fit.demand import count_fitting
from moorage.model.refusal import Reason, Refusal
from moorage.model.resources import NOTHING, resources
from moorage.queues.quota import OverLimit
from moorage.queues.scheduling_queue import Batch


class _NoRoom(NamedTuple):
    need: Hashable  # Gangs with an equal need are refused alike.
    verdict: NoChoice
    wants_any_room: bool = False  # Even where none of its members would fit.


class GangTurn:
    def __init__(
        self, handle: Handle, pending: Pending, finder: NodeFinder, binder: Binder, nominations: Nominations
    ) -> None:
        self._cluster, self._min_resources, self._clock = handle.ledger.cluster, handle.min_resources, handle.clock
        self._pending, self._finder, self._binder, self._nominations = pending, finder, binder, nominations

    def serve(self, gang: Gang, batch: Batch, info: PodInfo, choice: Choice) -> None:
        """The member could have this node if it were alone."""
        if not gang.is_contending:
            self._place(gang, {info: choice})
            return
        if (obstacle := self._start_whole(gang, Job(info, gang))) is None:
            return
        shortfall = gang.shortfall()
        # The last member is never placed this way, since it must pass the checks on the whole gang.
        if gang.leads and shortfall.count > 1 and shortfall.wants(info.membership.role):
            self._nominations.place(info, choice)
            self._cluster.changes.publish(LINE)
        elif isinstance(obstacle, OverLimit):
            needed = obstacle.used + obstacle.wanted - obstacle.quota.allocated[obstacle.resource]
            self._pending.park_over_quota(batch, resources({obstacle.resource: max(needed, 0)}), obstacle)
        else:
            example = replace(info.pod, request=NOTHING) if obstacle.wants_any_room else info.pod
            self._pending.park_refused(batch, example, obstacle.verdict, GangShort(batch.signature, obstacle.need))

    def _start_whole(self, gang: Gang, job: Job) -> _NoRoom | OverLimit | None:
        missing, cluster = job.missing, self._cluster
        if short := job.places_short(lambda demand: count_fitting(cluster, demand, cluster.table.free)):
            advice = f"It needs {missing:,} more pods at once, and there is room for {missing - short:,} at most."
            return _NoRoom((missing, frozenset(job.demands.items())), _refusal(advice))
        if obstacle := gang.over_quota(job.members) or self._room_for_minimum(gang):
            return obstacle
        if missing > 1 and (backoff_s := gang.backoff_until_s - self._clock.now_s) > 0:
            self._clock.after(backoff_s, (GangTurn, gang), partial(self._pending.activate, gang.batches))
            return _NoRoom(gang, _refusal(""))
        placement = place_job(self._finder, job)
        if placement.short:
            gang.backoff_until_s = self._clock.now_s + placement.backoff_s
            topics = {topic: None for verdict in placement.misfits.values() for topic in verdict.wakes_on}
            names = [info.pod.name for info in placement.misfits]
            return _NoRoom(gang, _refusal(f"With the others placed, {names[0]} has no node." if names else "", *topics))
        if over := gang.over_quota(placement.choices):  # It has spares, and took some that are too large.
            placement = place_job(self._finder, job, only=job.members)
            if placement.short:
                return over
        self._place(gang, placement.choices)
        return None

    def _place(self, gang: Gang, choices: dict[PodInfo, Choice]) -> None:
        """The pods may have to wait for other members, which hold a node that is not ready for them."""
        is_ready = not (gang.at[WAITING_FOR_GANG] or gang.at[NOMINATED] or gang.at[BACKOFF])
        for info, choice in choices.items():
            (self._binder.start if is_ready else self._nominations.place)(info, choice)

    def _room_for_minimum(self, gang: Gang) -> _NoRoom | None:
        """Without this, drivers could fill a cluster that has no quotas, and all wait for executors for ever.

        The first goes ahead regardless, since only its own pending pods can make an autoscaler add nodes.
        """
        if not isinstance(gang, PodGroupGang) or gang.is_half_started:
            return None
        if not self._min_resources.would_crowd_out(gang, gang.unused_minimum):
            return None
        why = "Other PodGroups have pods to come, and its nodes have no room for its minResources beside theirs."
        return _NoRoom(gang, _refusal(why, RESERVED), wants_any_room=True)


def _refusal(advice: str, *wakes_on: Hashable) -> NoChoice:
    return NoChoice(Refusal(Reason.UNSCHEDULABLE, NOT_WHOLE, advice=advice), wakes_on)
