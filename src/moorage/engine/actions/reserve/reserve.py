"""Going down the line to decide which waiting jobs have a plan, and which gangs lead."""

from collections.abc import Collection, Iterable, Iterator
from functools import partial

from moorage.engine.actions.reserve.line import Line
from moorage.engine.actions.reserve.parts import Parts
from moorage.engine.actions.reserve.review import Review
from moorage.engine.actions.reserve.walk import Walk
from moorage.engine.controllers.gangs.registry import Gangs
from moorage.engine.controllers.handle import Handle
from moorage.engine.controllers.nominations import Nominations
from moorage.engine.core.action import Action, Throttle
from moorage.engine.core.gang import Gang
from moorage.engine.core.pod_info import WAITING, PodInfo
from moorage.engine.pending.pending import Pending
from moorage.engine.placement.finder import NodeFinder
from moorage.engine.placement.plan import Plan, Terms
from moorage.engine.placement.planning import Planning
from moorage.fit.rule import Topic

SINGLE_PODS_MAX = 32  # Those further back get their plans as the line moves.
REVIEW_EFFORT = 30  # Of one plan, in pods moved on trial.
THROTTLE = Throttle(0.001, 0.25, 60)  # That keeps runs to 1% of a core.
# Many plans of single pods cost more than a gang's one, and little hangs on their being made at once.
SINGLES_PROMPT_MAX, SINGLES_PAUSE_S = 8, 20


class Reserve(Action):
    deadline_s = 5

    def __init__(
        self,
        handle: Handle,
        pending: Pending,
        gangs: Gangs,
        nominations: Nominations,
        finder: NodeFinder,
        planning: Planning,
        *,
        enabled: bool,
    ) -> None:
        """Gangs and DaemonSets' pods get their plans even if it is not `enabled`."""
        super().__init__(handle.clock)
        self._cluster, self._pending, self._gangs = handle.ledger.cluster, pending, gangs
        self._planning, self._plans, self._enabled = planning, planning.plans, enabled
        self._parts = Parts(handle, gangs, nominations, finder)
        review = Review(handle.ledger, pending, planning, self.schedule)
        self._line = Line(handle.ledger, pending, gangs, planning, pending.line.root)
        self._pause_s, self._singles_due_s = THROTTLE.shortest_s, 0.0
        self._ledger = handle.ledger
        self._offered_at = self._standing()
        self._new_walk = partial(Walk, handle, pending, gangs, planning, self._parts, review)

    def delay_s(self, topics: Collection[Topic]) -> float | None:
        planning = self._planning
        if self._gangs.contenders or planning.daemonsets.waiting:
            return self._pause_s
        has_work = self._pending.count or planning.patience or planning.stallers or self._line
        return max(self._pause_s, self._singles_due_s - self._clock.now_s) if has_work else None

    def resume(self) -> Iterator[None]:
        """After a restart, make the plans again before any pod is placed. A pod that was never refused had none."""
        if self._gangs.contenders or any(info.batch and info.pod.condition for info in self._ledger.pods.values()):
            yield from self.run()

    def run(self) -> Iterator[None]:
        """A plan that this does not confirm has lost its reason, and ends."""
        planning, plans, effort, now_s = self._planning, self._plans, self._planning.effort, self._clock.now_s
        self._forget_ended()
        jobs, is_whole = self._line.jobs()
        has_singles = now_s >= self._singles_due_s
        if not (is_whole and has_singles):
            self.schedule((self._line.sort_due_s if has_singles else self._singles_due_s) - now_s)
        walk = self._new_walk(SINGLE_PODS_MAX * self._enabled)
        for rank, job in enumerate(jobs):
            if plan := plans.of(job):
                plan.rank = rank
        unconfirmed = planning.every_plan()
        self._gangs.keep_leaders({job.gang for job in jobs if job.gang})
        for rank, job in enumerate(jobs):
            if job.gang is not None:
                yield from walk.consider_gang(job.gang, rank)
            elif has_singles or job.first.pod.constraints.required_node:
                yield from walk.consider_pods(job.first, rank)
            else:
                walk.confirm(job)
        self._end(plan for plan in unconfirmed if plan not in walk.contest.plans and plan.terms is not Terms.STRICT)
        yield from self._clear_the_way()
        if has_singles:
            self._offer_yielding_room()
            self._singles_due_s = now_s + SINGLES_PAUSE_S * (walk.singles > SINGLES_PROMPT_MAX)
        effort = planning.effort - effort + REVIEW_EFFORT * len(walk.contest.plans)
        self._pause_s = THROTTLE.pause_s(effort)

    def _end(self, plans: Iterable[Plan]) -> None:
        for plan in plans:
            self._planning.interrupt(plan)

    def _offer_yielding_room(self) -> None:
        """Shares have moved, so a pod may no longer be behind the owner of the room that it would fit."""
        # A woken pod may be given a new condition. That is an event, and must not be reason enough to wake it again.
        if self._offered_at == (present := self._standing()):
            return
        self._offered_at = present
        for plan in self._plans.owners.values():
            if not plan.is_firm:
                self._cluster.changes.nodes |= {node: None for node, each in plan.outlooks.items() if each.gathered > 0}

    def _standing(self) -> object:
        """What the order of the line and the plans rest on."""
        pending, generation = self._pending, self._cluster.table.generation
        return self._ledger.bookings, pending.count, generation, pending.line.root.spec, self._plans.revision

    def _forget_ended(self) -> None:
        planning = self._planning
        planning.stallers.forget_ended()
        for identity, patience in list(planning.patience.items()):
            if _is_waiting(identity):
                patience.forget_ended()
            else:
                planning.forget(identity)
        for info in [each for each in planning.daemonsets.waiting if each.phase is not WAITING]:
            del planning.daemonsets.waiting[info]

    def _clear_the_way(self) -> Iterator[None]:
        leaders = list(self._gangs.leaders)
        holders = [(place, gang) for place, gang in enumerate(leaders) if gang.has_placeholders and gang.placed]
        for place, gang in enumerate(leaders[: holders[-1][0]] if holders else ()):
            if gang.leads and gang.members and gang.is_contending:
                self._parts.clear_the_way(gang, [junior for later, junior in holders if later > place])
                yield


def _is_waiting(identity: Gang | PodInfo) -> bool:
    if isinstance(identity, PodInfo):
        return identity.phase is WAITING
    return bool(identity.members) and identity.is_contending
