"""Finding victims for one pod, or for all that a gang lacks."""

from collections.abc import Collection, Hashable, Sequence
from functools import partial
from itertools import islice

from moorage.engine.actions.preempt import effort
from moorage.engine.actions.preempt.effort import Steps
from moorage.engine.actions.preempt.eligibility import Eligibility, still_holds
from moorage.engine.actions.preempt.preemption import Preemption
from moorage.engine.actions.preempt.rights import Right
from moorage.engine.actions.preempt.search import Search
from moorage.engine.actions.preempt.shortlist import Shortlist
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
from moorage.fit.table import Mask
from moorage.model.pod import Pod
from moorage.queues.quota import OverLimit

ROOMY_GANGS_MAX, NODES_PER_GANG_MAX = 4, 2  # That are tried in the hope of breaking fewer gangs.
DOMAINS_MAX = 8  # That are tried for a job with a required topology.

_NO_DOMAIN = "no {} would have room for it even without all the pods that it may remove"
_OVERTAKEN = "the cluster changed while its victims were being chosen"
_NO_NODE = "no node would have room even without all the pods that it may remove"


class Evaluator:
    """Reuses a search for as long as successive pods are alike."""

    def __init__(self, handle: Handle, victim_costs: VictimCosts, nominations: Nominations, finder: NodeFinder) -> None:
        self.is_booking = False  # An unfinished preemption has booked something, so no other may be worked on.
        self._handle, self._ledger, self._cluster = handle, handle.ledger, handle.ledger.cluster
        self._victim_costs, self._advance = victim_costs, finder.advance
        self._new_selector = partial(VictimSelector, finder, victim_costs, handle.evictions)
        self._new_preemption = partial(
            Preemption, handle.ledger, victim_costs, nominations, handle.evictions, handle.conditions
        )
        self._search: tuple[Hashable, Search] = None, Search()
        self._has_other_domain = False  # The last attempt had a choice of domains, and has not taken the last.

    def forget_search(self) -> None:
        """An old search does not know what has become cheap since."""
        self._search = None, Search()

    def preempt(self, members: Sequence[PodInfo], eligibility: Eligibility) -> Steps[str]:
        """Returns why that cannot be done, or else nothing."""
        gang, queues = job_of(members[0]).gang, self._handle.configuration.queues
        preemption: Preemption | str = ""
        for attempt in range(DOMAINS_MAX):
            fill = partial(self._fill, members, eligibility, gang, attempt)
            found = yield from fill(())
            preemption = found if isinstance(found, Preemption) or not preemption else preemption
            if isinstance(found, Preemption) or not self._has_other_domain:
                break
        if isinstance(preemption, Preemption) and len(members) > 1 and preemption.has_room_unused:
            # The earlier members did not know which gangs the later ones would break.
            broken = preemption.broken
            preemption.abandon()
            if isinstance(preemption := (yield from fill(broken)), str):
                preemption = yield from fill(())
        if isinstance(preemption, Preemption):
            for _ in preemption.spare_the_needless():
                yield effort.BOOKING
            is_whole = gang is None or (gang.is_open and not gang.missing)
            is_current = preemption.is_intact and is_whole and queues is self._handle.configuration.queues
            is_current = is_current and not any(map(self._ledger.holds.ordered_on, members))
            right = eligibility.rights[members[0].leaf] if members[0].application else None
            if is_current and right and still_holds(eligibility, members) and right.accepts((), None):
                preemption.carry_out(right)
            else:
                preemption.abandon()
                preemption = _OVERTAKEN
        self.is_booking = False
        yield self._search[1].take_effort()
        return preemption if isinstance(preemption, str) else ""

    def renominate(self, info: PodInfo) -> None:
        """Nominate the pod to the node in its status, if the pods that are leaving that node make room enough."""
        selector = self._new_selector(right := Right(), info)
        if (candidate := selector.on(info.pod.nominated_node)) and not selector.over_limit(candidate.victims):
            preemption = self._new_preemption()
            preemption.add(info, candidate)
            preemption.carry_out(right)

    def _fill(
        self,
        members: Sequence[PodInfo],
        eligibility: Eligibility,
        gang: Gang | None,
        attempt: int,
        broken: Collection[Gang],
    ) -> Steps[Preemption | str]:
        """The members of the PodGroups in `broken` are free from the start. Each attempt takes the next best domain."""
        preemption, self._has_other_domain = self._new_preemption(), False
        if self.is_booking:
            self.forget_search()
        for each in broken:
            preemption.condemn(each)
        for place, info in enumerate(in_placing_order(self._cluster, members, has_spares=False)):
            if place:
                yield effort.BOOKING + self._search[1].take_effort()
            yield from effort.catch_up(self._victim_costs)
            if info.phase is WAITING and (gang is None or gang.shortfall().wants(info.membership.role)):
                right = eligibility.rights.get(info.leaf)
                found: Candidate | str = _OVERTAKEN
                if right and info.pod.constraints.pod_sets:
                    found = yield from self._clear_domain(
                        info, right, members, 0 if self._has_other_domain else attempt
                    )
                elif right:
                    found = yield from self._clear_room(info, right)
                if isinstance(found, str):
                    preemption.abandon()
                    return f"{found}, for {info.pod.name} after {place:,} other members" if place else found
                self.is_booking = True
                preemption.add(info, found)
                if found.broken:
                    self.forget_search()
        return preemption

    def _clear_domain(
        self, info: PodInfo, right: Right, members: Sequence[PodInfo], skip: int
    ) -> Steps[Candidate | str]:
        """The first pod of a set or a slice chooses the domain for the rest, so it must choose by the cost of all."""
        pod, among = info.pod, None
        for pod_set, level, slice_size, nodes in self._cluster.pod_sets.confinements(pod):
            if nodes is None:
                peers = (each.pod for each in members if each.phase is WAITING and each.pod.request == pod.request)
                count = sum(pod_set in each.constraints.pod_sets for each in peers)
                domains = self._shortlist(right, info, among).domains(level, min(count, slice_size or count))
                if not (best := list(islice(domains, skip, skip + 2))):
                    return _NO_DOMAIN.format(level.title)
                among, skip = best[0], 0 if len(best) > 1 else skip
                self._has_other_domain |= len(best) > 1
        if among is None:
            return (yield from self._clear_room(info, right))
        self.forget_search()
        found = yield from self._clear_room(info, right, among)
        self.forget_search()
        return found

    def _clear_room(self, info: PodInfo, right: Right, among: Mask | None = None) -> Steps[Candidate | str]:
        pod, selector = info.pod, self._new_selector(right, info)
        if node := pod.constraints.required_node:
            candidate = None if selector.over_limit(()) else selector.on(node)
        elif any(name in right.borrowed for name in selector.short_of_quota):
            return "it is held by a maximum in a resource that its queue only borrows"
        else:
            kind = self._cluster.signature_of(pod), info.leaf, pod.priority, right.cause, self._advance.barring(info)
            if kind != self._search[0]:
                self._search = kind, Search()
            shortlist, pause = partial(self._shortlist, right, info, among), partial(self._pause, info, pod)
            candidate = yield from self._search[1].best(selector, lambda: shortlist().nodes(), pause)
            if candidate is not None and candidate.broken and selector.pods_to_come > 1:
                candidate = _with_roomiest_gang(candidate, selector, shortlist())
        if not _is_unchanged(info, pod):
            return _OVERTAKEN
        if candidate is None:
            return _NO_NODE
        within_limits = selector.within_limits(candidate)
        if isinstance(within_limits, OverLimit):
            return f"too little could be removed to fit the maximum for {within_limits.quota.holder}"
        return within_limits

    def _shortlist(self, right: Right, info: PodInfo, among: Mask | None) -> Shortlist:
        if barring := self._advance.barring(info):
            among = self._advance.outside(barring) & (True if among is None else among)
        return Shortlist(self._ledger, self._victim_costs, right, info.pod, among)

    def _pause(self, info: PodInfo, pod: Pod, spent: int) -> Steps[bool]:
        yield spent
        yield from effort.catch_up(self._victim_costs)
        return _is_unchanged(info, pod)


def _with_roomiest_gang(cheapest: Candidate, selector: VictimSelector, shortlist: Shortlist) -> Candidate:
    """The gang that is cheapest for one member may leave the next to break another."""
    for gang, nodes in islice(shortlist.roomiest_gangs(selector.pods_to_come, cheapest.cost.loss), ROOMY_GANGS_MAX):
        for node in nodes[:NODES_PER_GANG_MAX]:
            found = selector.on(node, first=[gang])
            if found is not None and list(found.broken) == [gang] and found.cost.loss <= cheapest.cost.loss:
                return found
    return cheapest


def _is_unchanged(info: PodInfo, pod: Pod) -> bool:
    return info.phase is WAITING and same_footprint(info.pod, pod)
