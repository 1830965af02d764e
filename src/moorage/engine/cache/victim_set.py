"""The victims of one choice, and what they cost together."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from heapq import heapify, heappop, heappush
from typing import NamedTuple

from moorage.engine.cache.victim_costs import BUDGETED, CONDEMNED, GANG, GangCost, VictimCosts
from moorage.engine.core.gang import Gang
from moorage.engine.core.pod_info import PodInfo
from moorage.model.counts import Counts
from moorage.model.resources import Tally
from moorage.queues.entitlement import Taken, count_taken
from moorage.queues.heap import Rank

VictimKey = Callable[[PodInfo, int], Rank]  # Of a pod and its loss. The first item is its class, and lower goes first.


class Cost(NamedTuple):
    loss: int  # The worst among the victims.
    gangs: int  # The PodGroups that go whole.
    evictions: int


class GangCosts(dict[Gang, GangCost | None]):
    """Worked out once for each search, since a PodGroup may have a thousand members."""

    def __init__(self, victim_costs: VictimCosts) -> None:
        self.victim_costs = victim_costs

    def __missing__(self, gang: Gang) -> GangCost | None:
        cost = self[gang] = self.victim_costs.of_gang(gang)
        return cost


class VictimSet:
    """Each victim can make the next dearer, by using up a gang's spares or a budget, or free, by breaking its gang."""

    def __init__(self, gang_costs: GangCosts) -> None:
        self.victims: dict[PodInfo, int] = {}  # Those that are needed, each with its loss.
        self.broken: dict[Gang, GangCost] = {}  # The PodGroups whose other members follow them.
        self.taken = Taken()  # By the victims that are needed.
        self._gone = defaultdict[Gang | None, Counts[str]](Counts)  # By role.
        self._spent = Counts[str]()  # By budget.
        self._victim_costs, self._gang_costs = gang_costs.victim_costs, gang_costs

    def loss_of(self, info: PodInfo) -> int:
        if info.pod_group in self.broken and not info.leaving:
            return CONDEMNED
        return self._victim_costs.of(info, self._gone.get(info.gang), self._spent) or 0

    def would_break(self, info: PodInfo) -> Gang | None:
        """The PodGroup that would have to go whole if the pod were taken next."""
        return info.pod_group if info.pod_group and self.loss_of(info) & GANG else None

    def add(self, info: PodInfo) -> None:
        gang, loss = self.would_break(info), self.loss_of(info)
        self.victims[info] = loss
        if gang is not None and (whole := self._gang_costs[gang]) is not None:
            self.broken[gang] = whole
        if loss:
            count_taken(self.taken, info.leaf, info.request)
        if loss > CONDEMNED:
            self._gone[info.gang].add(info.membership.role, not info.is_superseded)
            for budget in self._victim_costs.budgets_of(info):
                self._spent.add(budget.key, 1)

    @property
    def remnant(self) -> list[PodInfo]:
        """The members of the broken PodGroups that are not needed."""
        return [each for whole in self.broken.values() for each in whole.members if each not in self.victims]

    @property
    def cost(self) -> Cost:
        singles = {info: loss for info, loss in self.victims.items() if info.pod_group not in self.broken}
        evicted, wholes = [info for info, loss in singles.items() if loss > CONDEMNED], self.broken.values()
        worst = max([0, *singles.values(), *(whole.loss for whole in wholes)])
        if wholes and self._victim_costs.overspends(
            [self._victim_costs.spending(evicted), *(w.spending for w in wholes)]
        ):
            worst |= BUDGETED
        return Cost(worst, len(wholes), len(evicted) + sum(len(whole.members) for whole in wholes))

    def cheapest_first(
        self, infos: Collection[PodInfo], key: VictimKey, short: Mapping[str, int], first: Collection[Gang] = ()
    ) -> Iterator[PodInfo]:
        """The caller must `add` each that it takes before it asks for the next.

        Of the PodGroups in one class, the one that makes up most of what is `short` goes first, and then the smallest.
        The members of those in `first` go before all other pods.
        """
        shares = _shares(infos, short)

        def entry(info: PodInfo, loss: int, gang_key: Rank = ()) -> tuple[Rank, str, PodInfo]:
            victim_class, *rest = key(info, loss)
            return (info.pod_group not in first, victim_class, gang_key, *rest), info.pod.uid, info

        def present_entry(info: PodInfo) -> tuple[Rank, str, PodInfo]:
            if (gang := self.would_break(info)) is None or (whole := self._gang_costs[gang]) is None:
                return entry(info, self.loss_of(info))
            eldest = whole.members[0].pod  # It ends the key, so that the members of one gang stay together.
            return entry(info, whole.loss, (-shares[gang], len(whole.members), -eldest.created_s, eldest.uid))

        # An entry can only rise, so a gang is priced only if one of its members comes to the top.
        heap = [entry(info, self.loss_of(info)) for info in infos]
        heapify(heap)
        while heap:
            known = heappop(heap)
            if (present := present_entry(known[-1])) > known:
                heappush(heap, present)
            else:
                yield known[-1]


def _shares(infos: Iterable[PodInfo], short: Mapping[str, int]) -> dict[Gang | None, float]:
    """For each PodGroup, how much it has of what would still be short without all the single pods. At most 1."""
    totals = defaultdict[Gang | None, Tally](Tally)
    for info in infos:
        totals[info.pod_group].add(info.request)
    singles = totals.pop(None, Tally())
    left = {name: amount - singles[name] for name, amount in short.items() if amount > singles[name]}
    return {gang: min([1, *(total[name] / left[name] for name in left)]) for gang, total in totals.items()}
