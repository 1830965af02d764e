"""Finding victims for one pod, or for all that a gang lacks."""

from collections.abc import Generator, Hashable, Iterator, Sequence
from functools import partial

from moorage.engine.actions.preempt.eligibility import Eligibility, eligibility_of
from moorage.engine.actions.preempt.plan import Plan
from moorage.engine.actions.preempt.rights import Right
from moorage.engine.actions.preempt.search import Search
from moorage.engine.actions.preempt.shortlist import shortlist
from moorage.engine.actions.preempt.victims import Candidate, VictimSelector
from moorage.engine.cache.victim_costs import VictimCosts
from moorage.engine.controllers.handle import Handle
from moorage.engine.controllers.nominations import Nominations
from moorage.engine.core.gang import Gang
from moorage.engine.core.job import job_of
from moorage.engine.core.pod_info import WAITING, PodInfo
from moorage.engine.placement.finder import NodeFinder
from moorage.engine.placement.job_search import in_placing_order
from moorage.fit.cluster import same_footprint
from moorage.queues.quota import OverLimit

_OVERTAKEN = "the cluster changed while the plan was being made"


class Planner:
    """For one run of the action. It keeps its shortlist from one pod to the next while they are alike."""

    def __init__(self, handle: Handle, victim_costs: VictimCosts, nominations: Nominations, finder: NodeFinder) -> None:
        self._handle, self._ledger, self._cluster = handle, handle.ledger, handle.ledger.cluster
        self._victim_costs, self._nominations, self._finder = victim_costs, nominations, finder
        self._search: tuple[Hashable, Search] = None, Search()

    def preempt(self, members: Sequence[PodInfo], eligibility: Eligibility) -> Generator[None, None, str]:
        """Returns why that cannot be done, or else nothing."""
        plan, gang, queues = self._new_plan(), job_of(members[0]).gang, self._handle.configuration.queues
        why_not = yield from self._fill(plan, members, eligibility, gang)
        if not why_not:
            yield from plan.spare_the_needless()
            is_whole = gang is None or (gang.is_open and not gang.missing)
            is_current = plan.is_intact and is_whole and queues is self._handle.configuration.queues
            why_not = "" if is_current and self._still_stands(members, eligibility) else _OVERTAKEN
        if why_not:
            plan.abandon()
        else:
            plan.carry_out(eligibility.rights[members[0].leaf].cause)
        return why_not

    def renominate(self, info: PodInfo) -> None:
        """Nominate the pod to the node in its status, if the pods that are leaving that node make room enough."""
        selector = VictimSelector(self._finder, self._victim_costs, right := Right(), info)
        if (candidate := selector.on(info.pod.nominated_node)) and not selector.over_limit(candidate.victims):
            plan = self._new_plan()
            plan.add(info, candidate)
            plan.carry_out(right.cause)

    def _new_plan(self) -> Plan:
        return Plan(
            self._ledger, self._victim_costs, self._nominations, self._handle.evictions, self._handle.conditions
        )

    def _fill(
        self, plan: Plan, members: Sequence[PodInfo], eligibility: Eligibility, gang: Gang | None
    ) -> Generator[None, None, str]:
        for place, info in enumerate(in_placing_order(self._cluster, members, has_spares=False)):
            yield from self._pause() if place else self._victim_costs.catch_up()
            if info.phase is WAITING and (gang is None or gang.shortfall().wants(info.membership.role)):
                found = yield from self._clear_room(info, eligibility.rights[info.leaf])
                if isinstance(found, str):
                    return f"{found}, for {info.pod.name} after {place:,} other members" if place else found
                plan.add(info, found)
        return ""

    def _still_stands(self, members: Sequence[PodInfo], eligibility: Eligibility) -> bool:
        """Other pods of their queues may have used up the guarantee meanwhile."""
        if not all(info.application for info in members):
            return False
        queues, now_s = self._handle.configuration.queues, self._handle.clock.now_s
        return bool(eligibility.denial) or not eligibility_of(members, queues, now_s, booked=True).denial

    def _clear_room(self, info: PodInfo, right: Right) -> Generator[None, None, Candidate | str]:
        pod, cluster = info.pod, self._cluster
        selector = VictimSelector(self._finder, self._victim_costs, right, info)
        if node := pod.constraints.required_node:
            candidate = None if selector.over_limit(()) else selector.on(node)
        else:
            # An older search would not know what room has been left to spare by the plans since.
            if (kind := (cluster.signature_of(pod), info.leaf, pod.priority, right.access)) != self._search[0]:
                self._search = kind, Search()
            search = self._search[1]
            candidate = yield from search.best(selector, partial(shortlist, self._ledger, right, pod), self._pause)
        if info.phase is not WAITING or not same_footprint(info.pod, pod):
            return _OVERTAKEN
        if candidate is None:
            return "no node would have room even without all the pods that it may remove"
        within_limits = selector.within_limits(candidate)
        if isinstance(within_limits, OverLimit):
            return f"too little could be removed to fit the maximum for {within_limits.quota.holder}"
        return within_limits

    def _pause(self) -> Iterator[None]:
        yield
        yield from self._victim_costs.catch_up()
