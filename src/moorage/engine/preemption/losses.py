"""What would be lost with each pod."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from heapq import heapify, heappop, heappush
from typing import TYPE_CHECKING

from moorage.engine.preemption.roster import Roster
from moorage.engine.record import BOUND, HELD, Record
from moorage.engine.removals import Removals
from moorage.model.counts import Counts
from moorage.model.disruption import DisruptionBudget, PriorityClass
from moorage.model.kinds import BUDGET, PRIORITY_CLASS, Follower, Kind
from moorage.queues.entitlement import Taken, count_taken
from moorage.queues.line import Rank

if TYPE_CHECKING:
    from moorage.engine.gangs.gang import Gang

# A loss is a sum of these, and each is worse than all the lesser ones together. Zero is a pod that is leaving anyway.
HOLD, PLACEHOLDER, WORK, ORIGINATOR, GANG, OPTED_OUT, BUDGETED = (1 << bit for bit in range(7))

STEP = 100  # Pods that the roster takes in between two yields.


class Losses:
    def __init__(self, roster: Roster, removals: Removals) -> None:
        self._roster, self._removals = roster, removals
        self._budgets: dict[str, dict[str, DisruptionBudget]] = {}  # By namespace and key.
        self._spent: dict[str, list[Record]] = {}  # By budget: victims that its status may not show yet.
        self._opted_out: set[str] = set()  # Priority classes.
        self._stale_namespaces: dict[str, None] = {}

    def followers(self) -> dict[Kind, Follower]:
        return {BUDGET: self._set_budget, PRIORITY_CLASS: self._set_class}

    def catch_up(self) -> Iterator[None]:
        """It does not yield after its last step, so the roster is up to date when it ends."""
        while self._stale_namespaces or self._roster.stale:
            if self._stale_namespaces:
                self._roster.note_all(self._stale_namespaces.popitem()[0])
            self._roster.catch_up(self.of, STEP)
            if self._stale_namespaces or self._roster.stale:
                yield

    def of(self, record: Record, toll: "Toll | None" = None) -> int | None:
        """None for a pod that is never a victim. With a toll, the loss once those victims have gone."""
        pod, application, gang = record.pod, record.application, record.gang
        if record.leaving:
            return 0
        if record.phase is HELD:
            return HOLD
        is_out_of_reach = pod.deleting or pod.constraints.lifelong or record in self._removals.shunned
        if record.phase is not BOUND or application is None or is_out_of_reach:
            return None
        loss = PLACEHOLDER if record.part.is_placeholder else WORK
        if application.originator == pod.uid:
            loss += ORIGINATOR
        if gang is not None and not record.part.is_placeholder:
            vital_roles = gang.find_vital_roles(toll.gangs[gang]) if toll and gang in toll.gangs else gang.vital_roles
            loss += GANG * (record.part.role in vital_roles)
        choice = pod.annotations.allow_preemption
        if choice == "false" or (choice != "true" and pod.priority_class in self._opted_out):
            loss += OPTED_OUT
        if self._budgets and any(
            self._left(each) <= (toll.budgets[each.key] if toll else 0) for each in self.budgets_of(record)
        ):
            loss += BUDGETED
        return loss

    def budgets_of(self, record: Record) -> list[DisruptionBudget]:
        pod = record.pod
        return [each for each in self._budgets.get(pod.namespace, {}).values() if each.covers(pod.labels)]

    def spend(self, victim: Record) -> None:
        for budget in self.budgets_of(victim):
            self._spent.setdefault(budget.key, []).append(victim)
            if self._left(budget) == 0:
                self._stale_namespaces[budget.namespace] = None

    def refund(self, victim: Record) -> None:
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
                self._roster.note_all(namespace)

    def _set_class(self, name: str, priority_class: PriorityClass | None) -> None:
        opts_out = priority_class is not None and not priority_class.allows_preemption
        if opts_out != (name in self._opted_out):
            self._opted_out ^= {name}
            self._roster.note_all()


class Toll:
    """The victims of one choice so far. Each can make the next dearer, by using up a gang's spares or a budget."""

    def __init__(self, losses: Losses) -> None:
        self.worst = 0
        self.evictions = 0
        self.taken = Taken()
        self.gangs = defaultdict["Gang", Counts[str]](Counts)
        self.budgets = Counts[str]()
        self._losses = losses

    def add(self, record: Record) -> None:
        loss = self._losses.of(record, self) or 0
        self.worst = max(self.worst, loss)
        if loss > HOLD:
            self.evictions += 1
            count_taken(self.taken, record.leaf, record.request)
            if record.gang is not None:
                self.gangs[record.gang].add(record.part.role, 1)
            for budget in self._losses.budgets_of(record):
                self.budgets.add(budget.key, 1)

    def cheapest_first(self, records: Iterable[Record], rank: Callable[[Record, int], Rank]) -> Iterator[Record]:
        """Whoever takes one must `add` it before asking for the next."""

        def entry(record: Record) -> tuple[Rank, str, Record]:
            return rank(record, self._losses.of(record, self) or 0), record.pod.uid, record

        heap = [entry(record) for record in records]
        heapify(heap)
        while heap:
            known = heappop(heap)
            if self.evictions and (present := entry(known[-1])) > known:
                heappush(heap, present)
            else:
                yield known[-1]
