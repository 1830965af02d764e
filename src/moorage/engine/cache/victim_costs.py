"""What would be lost with each pod."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from heapq import heapify, heappop, heappush
from typing import TYPE_CHECKING

from moorage.engine.cache.victim_index import VictimIndex
from moorage.engine.core.pod_info import BOUND, WAITING_FOR_GANG, PodInfo
from moorage.model.counts import Counts
from moorage.model.disruption import DisruptionBudget, PriorityClass
from moorage.model.kinds import BUDGET, PRIORITY_CLASS, Follower, Kind
from moorage.queues.entitlement import Taken, count_taken
from moorage.queues.heap import Rank

if TYPE_CHECKING:
    from moorage.engine.core.gang import Gang

# A loss is a sum of these, and each is worse than all the lesser ones together. Zero is a pod that is leaving anyway.
HOLD, PLACEHOLDER, WORK, ORIGINATOR, GANG, OPTED_OUT, BUDGETED = (1 << bit for bit in range(7))

STEP = 100  # Pods that the roster takes in between two yields.


class VictimCosts:
    def __init__(self, victim_index: VictimIndex) -> None:
        self._victim_index = victim_index
        self._budgets: dict[str, dict[str, DisruptionBudget]] = {}  # By namespace and key.
        self._spent: dict[str, list[PodInfo]] = {}  # By budget: victims that its status may not show yet.
        self._opted_out: set[str] = set()  # Priority classes.
        self._stale_namespaces: dict[str, None] = {}

    def followers(self) -> dict[Kind, Follower]:
        return {BUDGET: self._set_budget, PRIORITY_CLASS: self._set_class}

    def catch_up(self) -> Iterator[None]:
        """It does not yield after its last step, so the roster is up to date when it ends."""
        while self._stale_namespaces or self._victim_index.stale:
            if self._stale_namespaces:
                self._victim_index.note_all(self._stale_namespaces.popitem()[0])
            self._victim_index.catch_up(self.of, STEP)
            if self._stale_namespaces or self._victim_index.stale:
                yield

    def of(self, info: PodInfo, chosen: "VictimSet | None" = None) -> int | None:
        """None for a pod that is never a victim. With a toll, the loss once those victims have gone."""
        pod, application, gang = info.pod, info.application, info.gang
        if info.leaving:
            return 0
        if info.phase is WAITING_FOR_GANG:
            return HOLD
        is_out_of_reach = pod.deleting or pod.constraints.lifelong or info.is_undeletable
        if info.phase is not BOUND or application is None or is_out_of_reach:
            return None
        loss = PLACEHOLDER if info.membership.is_placeholder else WORK
        if application.originator == pod.uid:
            loss += ORIGINATOR
        if gang is not None and not info.membership.is_placeholder:
            vital_roles = (
                gang.find_vital_roles(chosen.gangs[gang]) if chosen and gang in chosen.gangs else gang.vital_roles
            )
            loss += GANG * (info.membership.role in vital_roles)
        choice = pod.annotations.allow_preemption
        if choice == "false" or (choice != "true" and pod.priority_class in self._opted_out):
            loss += OPTED_OUT
        if self._budgets and any(
            self._left(each) <= (chosen.budgets[each.key] if chosen else 0) for each in self.budgets_of(info)
        ):
            loss += BUDGETED
        return loss

    def budgets_of(self, info: PodInfo) -> list[DisruptionBudget]:
        pod = info.pod
        return [each for each in self._budgets.get(pod.namespace, {}).values() if each.covers(pod.labels)]

    def spend(self, victim: PodInfo) -> None:
        for budget in self.budgets_of(victim):
            self._spent.setdefault(budget.key, []).append(victim)
            if self._left(budget) == 0:
                self._stale_namespaces[budget.namespace] = None

    def refund(self, victim: PodInfo) -> None:
        for budget in self.budgets_of(victim):
            if victim in self._spent.get(budget.key, ()):
                self._spent[budget.key].remove(victim)
                self._stale_namespaces[budget.namespace] = None

    def _left(self, budget: DisruptionBudget) -> int:
        return budget.allowed - len(self._spent.get(budget.key, ()))

    def _set_budget(self, key: str, budget: DisruptionBudget | None) -> None:
        def protected(each: DisruptionBudget | None) -> object:
            return each.selector if each and self._left(each) <= 0 else None

        namespace = key.partition("/")[0]
        budgets = self._budgets.setdefault(namespace, {})
        before = protected(budgets.pop(key, None))
        unseen = [each for each in self._spent.pop(key, ()) if each.leaving and not each.pod.deleting]
        if budget is not None:
            budgets[key], self._spent[key] = budget, unseen
        if protected(budget) != before:
            self._stale_namespaces[namespace] = None
        if not budgets:
            del self._budgets[namespace]
            if self._stale_namespaces.pop(namespace, self) is None:  # The namespace itself may be going.
                self._victim_index.note_all(namespace)

    def _set_class(self, name: str, priority_class: PriorityClass | None) -> None:
        opts_out = priority_class is not None and not priority_class.allows_preemption
        if opts_out != (name in self._opted_out):
            self._opted_out ^= {name}
            self._victim_index.note_all()


class VictimSet:
    """The victims of one choice so far. Each can make the next dearer, by using up a gang's spares or a budget."""

    def __init__(self, victim_costs: VictimCosts) -> None:
        self.worst = 0
        self.evictions = 0
        self.taken = Taken()
        self.gangs = defaultdict["Gang", Counts[str]](Counts)
        self.budgets = Counts[str]()
        self._victim_costs = victim_costs

    def add(self, info: PodInfo) -> None:
        loss = self._victim_costs.of(info, self) or 0
        self.worst = max(self.worst, loss)
        if loss > HOLD:
            self.evictions += 1
            count_taken(self.taken, info.leaf, info.request)
            if info.gang is not None:
                self.gangs[info.gang].add(info.membership.role, 1)
            for budget in self._victim_costs.budgets_of(info):
                self.budgets.add(budget.key, 1)

    def cheapest_first(self, infos: Iterable[PodInfo], rank: Callable[[PodInfo, int], Rank]) -> Iterator[PodInfo]:
        """Whoever takes one must `add` it before asking for the next."""

        def entry(info: PodInfo) -> tuple[Rank, str, PodInfo]:
            return rank(info, self._victim_costs.of(info, self) or 0), info.pod.uid, info

        heap = [entry(info) for info in infos]
        heapify(heap)
        while heap:
            known = heappop(heap)
            if self.evictions and (present := entry(known[-1])) > known:
                heappush(heap, present)
            else:
                yield known[-1]
