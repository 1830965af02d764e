"""Finding victims for one pod, or for all that a gang lacks."""

from collections.abc import Generator, Hashable, Iterator, Sequence
from functools import partial

from moorage.engine.context import Context
from moorage.engine.gangs.arranging import in_seating_order
from moorage.engine.gangs.gang import Gang
from moorage.engine.holds import Holds
from moorage.engine.preemption.askers import Standing, contending_gang, standing_of
from moorage.engine.preemption.losses import Losses
from moorage.engine.preemption.plan import Plan
from moorage.engine.preemption.rights import Right
from moorage.engine.preemption.search import Search
from moorage.engine.preemption.shortlist import shortlist
from moorage.engine.preemption.victims import Clearance, Picker
from moorage.engine.record import WAITING, Record
from moorage.engine.reserving import Reserver
from moorage.fit.cluster import same_footprint
from moorage.queues.allowance import OverLimit

_OVERTAKEN = "the cluster changed while the plan was being made"


class Planner:
    """For one review. It keeps its shortlist from one pod to the next while they are alike."""

    def __init__(self, context: Context, losses: Losses, holds: Holds, reserver: Reserver) -> None:
        self._context, self._ledger, self._cluster = context, context.ledger, context.ledger.cluster
        self._losses, self._holds, self._reserver = losses, holds, reserver
        self._search: tuple[Hashable, Search] = None, Search()

    def preempt(self, askers: Sequence[Record], standing: Standing) -> Generator[None, None, str]:
        """Returns why that cannot be done, or else nothing."""
        plan, gang, queues = self._new_plan(), contending_gang(askers[0]), self._context.configuration.queues
        why_not = yield from self._fill(plan, askers, standing, gang)
        if not why_not:
            yield from plan.spare_the_needless()
            is_whole = gang is None or (gang.is_open and not gang.missing)
            is_current = plan.is_intact and is_whole and queues is self._context.configuration.queues
            why_not = "" if is_current and self._still_stands(askers, standing) else _OVERTAKEN
        if why_not:
            plan.abandon()
        else:
            plan.carry_out(standing.rights[askers[0].leaf].cause)
        return why_not

    def renominate(self, record: Record) -> None:
        """Promise the pod the node that it shows, if those who are leaving that make room enough."""
        picker = Picker(self._ledger, self._losses, right := Right(), record, ())
        if (clearance := picker.on(record.pod.nominated_node)) and not picker.over_limit(clearance.victims):
            plan = self._new_plan()
            plan.add(record, clearance)
            plan.carry_out(right.cause)

    def _new_plan(self) -> Plan:
        return Plan(self._ledger, self._losses, self._holds, self._context.removals, self._context.conditions)

    def _fill(
        self, plan: Plan, askers: Sequence[Record], standing: Standing, gang: Gang | None
    ) -> Generator[None, None, str]:
        for place, record in enumerate(in_seating_order(self._cluster, askers, has_spares=False)):
            yield from self._pause() if place else self._losses.catch_up()
            if record.phase is WAITING and (gang is None or gang.shortfall().wants(record.part.role)):
                found = yield from self._clear_room(record, standing.rights[record.leaf])
                if isinstance(found, str):
                    return f"{found}, for {record.pod.name} after {place:,} other members" if place else found
                plan.add(record, found)
        return ""

    def _still_stands(self, askers: Sequence[Record], standing: Standing) -> bool:
        """Other pods of their queues may have used up the guarantee meanwhile."""
        if not all(record.application for record in askers):
            return False
        queues, now_s = self._context.configuration.queues, self._context.clock.now_s
        return bool(standing.denial) or not standing_of(askers, queues, now_s, booked=True).denial

    def _clear_room(self, record: Record, right: Right) -> Generator[None, None, Clearance | str]:
        pod, cluster, is_entitled = record.pod, self._cluster, right.counts_on_departures
        barrier = cluster.reservations.barrier(pod, lambda _: False) if is_entitled else self._reserver.barrier(record)
        picker = Picker(self._ledger, self._losses, right, record, barrier)
        if node := pod.constraints.required_node:
            clearance = None if picker.over_limit(()) else picker.on(node)
        else:
            # An older search would not know what room has been left to spare by the plans since.
            if (kind := (cluster.shape_of(pod), record.leaf, pod.priority, is_entitled)) != self._search[0]:
                self._search = kind, Search()
            search = self._search[1]
            clearance = yield from search.best(picker, partial(shortlist, self._ledger, right, pod), self._pause)
        if record.phase is not WAITING or not same_footprint(record.pod, pod):
            return _OVERTAKEN
        if clearance is None:
            return "no node would have room even without all the pods that it may remove"
        within_limits = picker.within_limits(clearance)
        if isinstance(within_limits, OverLimit):
            return f"too little could be removed to fit the maximum for {within_limits.allowance.holder}"
        return within_limits

    def _pause(self) -> Iterator[None]:
        yield
        yield from self._losses.catch_up()
