"""What would be lost with each pod."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import NamedTuple

from moorage.engine.cache.victim_index import VictimIndex
from moorage.engine.core.gang import Gang
from moorage.engine.core.pod_info import BOUND, PodInfo
from moorage.fit.table import Scores
from moorage.model.counts import Counts
from moorage.model.disruption import DisruptionBudget, PriorityClass
from moorage.model.kinds import BUDGET, PRIORITY_CLASS, Follower, Kind

# A loss is a sum of these, and each is worse than all the lesser ones together. Zero is a pod that is leaving anyway.
CONDEMNED, PLACEHOLDER, WORK, ORIGINATOR, GANG, OPTED_OUT, BUDGETED = (1 << bit for bit in range(7))

PODS_PER_STEP = 100  # That the index takes in between two yields.


class GangCost(NamedTuple):
    """Of a PodGroup that goes whole."""

    members: list[PodInfo]
    loss: int
    spending: Counts[str]  # By budget.


class VictimCosts:
    def __init__(self, victim_index: VictimIndex, own_costs: Callable[[], Scores | None] | None = None) -> None:
        """`own_costs` gives a policy's cost for each slot of the index."""
        self._victim_index, self._own_costs = victim_index, own_costs
        self._budgets: dict[str, dict[str, DisruptionBudget]] = {}  # By namespace and key.
        self._spent: dict[str, dict[PodInfo, None]] = {}  # By budget: victims that its status may not show yet.
        self._condemned: dict[PodInfo, None] = {}
        self._opted_out: set[str] = set()  # Priority classes.
        self._stale_namespaces: dict[str, None] = {}

    def followers(self) -> dict[Kind, Follower]:
        return {BUDGET: self._set_budget, PRIORITY_CLASS: self._set_class}

    def catch_up(self) -> Iterator[None]:
        """No yield follows the last step, so the index is up to date on return."""
        while self._stale_namespaces or self._victim_index.stale:
            if self._stale_namespaces:
                self._victim_index.note_all(self._stale_namespaces.popitem()[0])
            self._victim_index.catch_up(self.of, PODS_PER_STEP)
            if self._stale_namespaces or self._victim_index.stale:
                yield

    def of(self, info: PodInfo, gone: Mapping[str, int] | None = None, spent: Counts[str] | None = None) -> int | None:
        """None for a pod that is never a victim.

        `gone` counts other victims in its gang, by role. `spent` counts all other victims, by budget.
        """
        pod, application, gang = info.pod, info.application, info.gang
        if info.leaving:
            return 0
        is_out_of_reach = pod.deleting or pod.constraints.lifelong or info.is_undeletable
        if info.phase is not BOUND or application is None or is_out_of_reach:
            return None
        if info in self._condemned:
            return CONDEMNED
        loss = PLACEHOLDER if info.membership.is_placeholder else WORK
        if gang is not None and not (info.membership.is_placeholder or info.is_superseded):
            vital_roles = gang.find_vital_roles(gone or {}) if gone or gang.is_in_doubt else gang.vital_roles
            loss += GANG * (info.membership.role in vital_roles)
        if application.originator == pod.uid and not (loss & GANG and info.pod_group):  # Then all members cost alike.
            loss += ORIGINATOR
        choice = pod.annotations.allow_preemption
        if choice == "false" or (choice != "true" and pod.priority_class in self._opted_out):
            loss += OPTED_OUT
        if self._budgets and any(
            self._left(each) <= (spent[each.key] if spent else 0) for each in self.budgets_of(info)
        ):
            loss += BUDGETED
        return loss

    def work_of(self, info: PodInfo) -> float:
        """It orders victims of equal loss. Only the order means anything."""
        if self._own_costs is None or (costs := self._own_costs()) is None:
            return -info.saved_s
        return math.inf if (slot := self._victim_index.slot_of(info)) is None else float(costs[slot])

    def work_column(self) -> Scores:
        """Likewise, for each slot of the index."""
        costs = self._own_costs() if self._own_costs else None
        return -self._victim_index.columns[-2].astype(float) if costs is None else costs

    def of_gang(self, gang: Gang) -> GangCost | None:
        """None if it cannot go whole, because some member cannot be evicted."""
        members, loss = gang.running, WORK | GANG
        for info in members:
            if (own := self.of(info)) is None:
                return None
            loss |= own & OPTED_OUT
        spending = self.spending(members)
        return GangCost(members, loss | BUDGETED * self.overspends([spending]), spending)

    def condemn(self, info: PodInfo) -> None:
        """An unfinished preemption breaks the pod's PodGroup, so its room costs nothing more."""
        self._condemned[info] = None
        self._victim_index.note(info)

    def pardon(self, info: PodInfo) -> None:
        del self._condemned[info]
        self._victim_index.note(info)

    # Disruption budgets.

    def is_beyond_budget(self, gang: Gang) -> bool:
        """Whether to evict all of a PodGroup would overspend a budget. Its members are of one namespace."""
        member = next(iter(gang.members.values()), None)
        has_budgets = member is not None and member.pod.namespace in self._budgets
        return has_budgets and self.overspends([self.spending(gang.running)])

    def budgets_of(self, info: PodInfo) -> list[DisruptionBudget]:
        pod = info.pod
        return [each for each in self._budgets.get(pod.namespace, {}).values() if each.covers(pod.labels)]

    def spending(self, victims: Iterable[PodInfo]) -> Counts[str]:
        """How many of them each budget covers."""
        return Counts(Counter(budget.key for info in victims for budget in self.budgets_of(info)))

    def overspends(self, spendings: Iterable[Mapping[str, int]]) -> bool:
        total = sum(map(Counter, spendings), Counter[str]())
        budgets = (self._budgets.get(key.partition("/")[0], {}).get(key) for key in total)
        return any(budget is not None and total[budget.key] > self._left(budget) for budget in budgets)

    def spend(self, victim: PodInfo) -> None:
        """A victim counts once, however often it is spent."""
        for budget in self.budgets_of(victim):
            self._spent[budget.key][victim] = None
            if self._left(budget) == 0:
                self._stale_namespaces[budget.namespace] = None

    def refund(self, victim: PodInfo) -> None:
        namespace = victim.pod.namespace
        for key in self._budgets.get(namespace, ()):  # Its labels may have changed since.
            if victim in self._spent[key]:
                del self._spent[key][victim]
                self._stale_namespaces[namespace] = None

    def _left(self, budget: DisruptionBudget) -> int:
        return budget.allowed - len(self._spent.get(budget.key, ()))

    def _set_budget(self, key: str, budget: DisruptionBudget | None) -> None:
        def protected(each: DisruptionBudget | None) -> object:
            return each.selector if each and self._left(each) <= 0 else None

        namespace = key.partition("/")[0]
        budgets = self._budgets.setdefault(namespace, {})
        before = protected(budgets.pop(key, None))
        spent = self._spent.pop(key, ())
        unseen = {each: None for each in spent if (each.leaving or each in self._condemned) and not each.pod.deleting}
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
