"""The fewest and cheapest pods whose going would let a pod start on one node, tried against every filter."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, replace

from moorage.engine.actions.preempt.rights import Right
from moorage.engine.actions.preempt.shortlist import Cost
from moorage.engine.cache.statement import Statement
from moorage.engine.cache.victim_costs import VictimCosts, VictimSet
from moorage.engine.core.pod_info import PodInfo
from moorage.engine.placement.finder import NodeFinder
from moorage.fit.choice import Choice
from moorage.model.resources import NOTHING
from moorage.queues.heap import Rank
from moorage.queues.queue import Queue
from moorage.queues.quota import OverLimit


@dataclass(frozen=True, slots=True)
class Candidate:
    choice: Choice
    victims: list[PodInfo]
    cost: Cost
    has_room_to_spare: bool  # For another such pod, without further victims.


class VictimSelector:
    """Picks the victims for one pod."""

    def __init__(self, finder: NodeFinder, victim_costs: VictimCosts, right: Right, preemptor: PodInfo) -> None:
        self._finder, self._ledger, self._cluster = finder, finder.ledger, finder.ledger.cluster
        self._victim_costs, self._right, self._preemptor = victim_costs, right, preemptor
        self._wanted = preemptor.pod.request.named()
        self._was_refused = False  # In the last walk, earlier victims may have ruled a later one out.

    def on(self, node: str) -> Candidate | None:
        if self._cluster.node(node) is None:
            return None
        candidates = self._within_reach(self._ledger.victim_index.on_node[node])
        with self._ledger.what_if(self._right.moment) as statement:
            statement.look_at(node)
            host, lacking = self._cluster.table.hosts[node], self._lacking(node)
            short = {name: host.used[name] + self._wanted[name] - host.allocatable[name] for name in lacking}

            def largest_first(info: PodInfo, loss: int) -> Rank:
                return -min(1, *(info.pod.request[name] / short[name] for name in short)), loss

            # Small victims can use up what a queue has to spare, where one large one would have done.
            return self._clear(node, candidates, self._right.rank) or (
                self._clear(node, candidates, largest_first) if self._was_refused and short else None
            )

    def _clear(self, node: str, candidates: list[PodInfo], rank: Callable[[PodInfo, int], Rank]) -> Candidate | None:
        """Take pods away until it fits. Then put back each that it can do with, the last taken first."""
        at_first = self._lacking(node)
        with self._ledger.what_if() as statement:
            if (taken := self._make_room(statement, node, candidates, rank)) is None:
                return None
            is_last_needed = (choice := self._choose(node)) is not None
            if choice is None:  # A port, a volume or an anti-affinity may be in the way.
                if self._will_pass_anyway(node):
                    return None
                chosen = VictimSet(self._victim_costs)
                rest = chosen.cheapest_first((each for each in candidates if each not in taken), self._right.rank)
                for info in [each for each in rest if self._right.allows(each, (), chosen)]:
                    statement.vacate(info)
                    taken.append(info)
                if (choice := self._choose(node)) is None:
                    return None
            choice = self._reprieve(statement, taken, taken[:-1] if is_last_needed else list(taken), choice)
            cost = self._price(taken, at_first)
            return cost and Candidate(choice, taken, cost, has_room_to_spare=not self._lacking(node, pods=2))

    def _will_pass_anyway(self, node: str) -> bool:
        """Whether the obstacle is only some neighbours on other nodes, whose deletion is under way."""
        if self._preemptor.pod.constraints.peers is None:
            return False
        leaving = (each for others in self._ledger.leaving_from.values() for each in others if each.node != node)
        going = [each for each in leaving if each.is_discarded or each.pod.deleting]
        with self._ledger.what_if() as statement:
            for info in going:
                statement.vacate(info)
            return bool(going) and self._choose(node) is not None

    def _make_room(
        self, statement: Statement, node: str, candidates: list[PodInfo], rank: Callable[[PodInfo, int], Rank]
    ) -> list[PodInfo] | None:
        chosen, taken, lacking, self._was_refused = (
            VictimSet(self._victim_costs),
            list[PodInfo](),
            self._lacking(node),
            False,
        )
        for info in chosen.cheapest_first(candidates, rank) if lacking else ():
            if not any(info.pod.request[name] for name in lacking):
                continue
            if not self._right.allows(info, lacking, chosen):
                self._was_refused |= bool(taken)
                continue
            statement.vacate(info)
            chosen.add(info)
            taken.append(info)
            if not (lacking := self._lacking(node)):
                break
        return None if lacking else taken

    def within_limits(self, candidate: Candidate) -> Candidate | OverLimit:
        """Add victims from any node until the pod's queues have room for it too."""
        if self.over_limit(candidate.victims) is None:
            return candidate
        chosen, victims = VictimSet(self._victim_costs), list(candidate.victims)
        for info in victims:
            chosen.add(info)
        while (over := self.over_limit(victims)) is not None:
            before, lacking = len(victims), (over.resource,)
            everyone = (each for infos in self._ledger.victim_index.on_node.values() for each in infos)
            sharing = (each for each in everyone if _could_ease(each, over) and each not in victims)
            for info in chosen.cheapest_first(self._within_reach(sharing) if over.resource else (), self._right.rank):
                if self._right.allows(info, lacking, chosen):
                    chosen.add(info)
                    victims.append(info)
                    still = self.over_limit(victims)
                    if still is None or (still.quota, still.resource) != (over.quota, over.resource):
                        break
            if len(victims) == before:
                return over
        for info in reversed(victims[len(candidate.victims) : -1]):
            if self.over_limit([each for each in victims if each is not info]) is None:
                victims.remove(info)
        return replace(candidate, victims=victims)

    def over_limit(self, victims: Iterable[PodInfo]) -> OverLimit | None:
        preemptor = self._preemptor
        if not preemptor.payer.limits:
            return None
        quota_view = self._right.moment.quota_view()
        for info in victims:
            quota_view.refund(info.payer, info.refund)
        holder, reserve = preemptor.gang.reserve if preemptor.gang else (None, NOTHING)
        if holder is not None:
            quota_view.refund(holder, reserve)
        return quota_view.over_limit(preemptor.payer, preemptor.request)

    def _within_reach(self, infos: Iterable[PodInfo]) -> list[PodInfo]:
        return [each for each in infos if self._right.reaches(each, self._victim_costs.of(each), self._preemptor)]

    def _lacking(self, node: str, pods: int = 1) -> list[str]:
        host = self._cluster.table.hosts[node]
        return [name for name, amount in self._wanted.items() if host.free(name) < pods * amount]

    def _choose(self, node: str) -> Choice | None:
        return self._finder.try_node(self._preemptor, node, self._right.access)

    def _reprieve(self, statement: Statement, taken: list[PodInfo], doubtful: list[PodInfo], choice: Choice) -> Choice:
        for info in reversed(doubtful):
            statement.add(info, Choice(info.node))
            if (without := self._choose(choice.node)) is None:
                statement.vacate(info)
            else:
                taken.remove(info)
                choice = without
        return choice

    def _price(self, victims: list[PodInfo], lacking: Collection[str]) -> Cost | None:
        chosen = VictimSet(self._victim_costs)
        for info in victims:
            if not self._right.allows(info, lacking, chosen):
                return None
            chosen.add(info)
        return Cost(chosen.worst, chosen.evictions)


def _could_ease(info: PodInfo, over: OverLimit) -> bool:
    """No running pod is removed for the sake of a user's or a group's limit."""
    is_under_it = info.application is not None and over.quota in info.application.quotas
    may_go = info.is_nominated or isinstance(over.quota, Queue)
    return is_under_it and may_go and info.refund[over.resource] > 0
