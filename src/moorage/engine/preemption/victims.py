"""The fewest and cheapest pods whose going would let a pod start on one node, tried against every filter."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace

from moorage.engine.ledger import Ledger
from moorage.engine.preemption.losses import Losses, Toll
from moorage.engine.preemption.rights import Right
from moorage.engine.preemption.shortlist import Cost
from moorage.engine.record import Record
from moorage.fit.choice import Choice, choose_on
from moorage.fit.rule import Check
from moorage.fit.trial import Trial, trying
from moorage.model.resources import NOTHING
from moorage.queues.allowance import OverLimit
from moorage.queues.line import Rank
from moorage.queues.promises import LEAVING_PART, Promises
from moorage.queues.queue import Queue


@dataclass(frozen=True, slots=True)
class Clearance:
    choice: Choice
    victims: list[Record]
    cost: Cost
    has_room_to_spare: bool  # For another such pod, without further victims.


class Picker:
    """Picks the victims for one pod."""

    def __init__(self, ledger: Ledger, losses: Losses, right: Right, asker: Record, barrier: Sequence[Check]) -> None:
        self._ledger, self._cluster, self._losses = ledger, ledger.cluster, losses
        self._right, self._asker, self._barrier = right, asker, barrier
        self._wanted = asker.pod.request.named()
        self._was_refused = False  # In the last walk, earlier victims may have ruled a later one out.

    def on(self, node: str) -> Clearance | None:
        if self._cluster.node(node) is None:
            return None
        candidates = self._within_reach(self._ledger.roster.on_node[node])
        with trying(self._cluster) as trial:
            if self._right.counts_on_departures:
                self._ledger.look_ahead(trial, node)
            host, lacking = self._cluster.table.hosts[node], self._lacking(node)
            short = {name: host.used[name] + self._wanted[name] - host.allocatable[name] for name in lacking}

            def largest_first(record: Record, loss: int) -> Rank:
                return -min(1, *(record.pod.request[name] / short[name] for name in short)), loss

            # Small victims can use up what a queue has to spare, where one large one would have done.
            return self._clear(node, candidates, self._right.rank) or (
                self._clear(node, candidates, largest_first) if self._was_refused and short else None
            )

    def _clear(self, node: str, candidates: list[Record], rank: Callable[[Record, int], Rank]) -> Clearance | None:
        """Take pods away until it fits. Then put back each that it can do with, the last taken first."""
        at_first = self._lacking(node)
        with trying(self._cluster) as trial:
            if (taken := self._make_room(trial, node, candidates, rank)) is None:
                return None
            is_last_needed = (choice := self._choose(node)) is not None
            if choice is None:  # A port, a volume or an anti-affinity may be in the way.
                if self._will_pass_anyway(node):
                    return None
                toll = Toll(self._losses)
                rest = toll.cheapest_first((each for each in candidates if each not in taken), self._right.rank)
                for record in [each for each in rest if self._right.allows(each, (), toll)]:
                    trial.remove(record.pod, node)
                    taken.append(record)
                if (choice := self._choose(node)) is None:
                    return None
            choice = self._reprieve(trial, taken, taken[:-1] if is_last_needed else list(taken), choice)
            cost = self._price(taken, at_first)
            return cost and Clearance(choice, taken, cost, has_room_to_spare=not self._lacking(node, pods=2))

    def _will_pass_anyway(self, node: str) -> bool:
        """Whether the obstacle is only some neighbours on other nodes, whose deletion is under way."""
        if self._asker.pod.constraints.peers is None:
            return False
        leaving = (each for others in self._ledger.leaving_from.values() for each in others if each.node != node)
        going = [each for each in leaving if each.is_doomed or each.pod.deleting]
        with trying(self._cluster) as trial:
            for record in going:
                trial.remove(record.pod, record.node)
            return bool(going) and self._choose(node) is not None

    def _make_room(
        self, trial: Trial, node: str, candidates: list[Record], rank: Callable[[Record, int], Rank]
    ) -> list[Record] | None:
        toll, taken, lacking, self._was_refused = Toll(self._losses), list[Record](), self._lacking(node), False
        for record in toll.cheapest_first(candidates, rank) if lacking else ():
            if not any(record.pod.request[name] for name in lacking):
                continue
            if not self._right.allows(record, lacking, toll):
                self._was_refused |= bool(taken)
                continue
            trial.remove(record.pod, node)
            toll.add(record)
            taken.append(record)
            if not (lacking := self._lacking(node)):
                break
        return None if lacking else taken

    def within_limits(self, clearance: Clearance) -> Clearance | OverLimit:
        """Add victims from any node until the pod's queues have room for it too."""
        if self.over_limit(clearance.victims) is None:
            return clearance
        toll, victims = Toll(self._losses), list(clearance.victims)
        for record in victims:
            toll.add(record)
        while (over := self.over_limit(victims)) is not None:
            before, lacking = len(victims), (over.resource,)
            everyone = (each for records in self._ledger.roster.on_node.values() for each in records)
            sharing = (each for each in everyone if _could_ease(each, over) and each not in victims)
            for record in toll.cheapest_first(self._within_reach(sharing) if over.resource else (), self._right.rank):
                if self._right.allows(record, lacking, toll):
                    toll.add(record)
                    victims.append(record)
                    still = self.over_limit(victims)
                    if still is None or (still.allowance, still.resource) != (over.allowance, over.resource):
                        break
            if len(victims) == before:
                return over
        for record in reversed(victims[len(clearance.victims) : -1]):
            if self.over_limit([each for each in victims if each is not record]) is None:
                victims.remove(record)
        return replace(clearance, victims=victims)

    def over_limit(self, victims: Iterable[Record]) -> OverLimit | None:
        asker = self._asker
        if not asker.payer.limits:
            return None
        promises = Promises(without=LEAVING_PART if self._right.counts_on_departures else None)
        for record in victims:
            promises.give_back(record.payer, record.refund)
        holder, reserve = asker.gang.reserve if asker.gang else (None, NOTHING)
        if holder is not None:
            promises.give_back(holder, reserve)
        return promises.over_limit(asker.payer, asker.request)

    def _within_reach(self, records: Iterable[Record]) -> list[Record]:
        return [each for each in records if self._right.reaches(each, self._losses.of(each), self._asker)]

    def _lacking(self, node: str, pods: int = 1) -> list[str]:
        host = self._cluster.table.hosts[node]
        return [name for name, amount in self._wanted.items() if host.free(name) < pods * amount]

    def _choose(self, node: str) -> Choice | None:
        return choose_on(self._cluster, self._asker.pod, node, self._barrier)

    def _reprieve(self, trial: Trial, taken: list[Record], doubtful: list[Record], choice: Choice) -> Choice:
        for record in reversed(doubtful):
            trial.add(record.pod, choice.node)
            if (without := self._choose(choice.node)) is None:
                trial.remove(record.pod, choice.node)
            else:
                taken.remove(record)
                choice = without
        return choice

    def _price(self, victims: list[Record], lacking: Collection[str]) -> Cost | None:
        toll = Toll(self._losses)
        for record in victims:
            if not self._right.allows(record, lacking, toll):
                return None
            toll.add(record)
        return Cost(toll.worst, toll.evictions)


def _could_ease(record: Record, over: OverLimit) -> bool:
    """No running pod is removed for the sake of a user's or a group's limit."""
    is_under_it = record.application is not None and over.allowance in record.application.allowances
    may_go = record.is_promised or isinstance(over.allowance, Queue)
    return is_under_it and may_go and record.refund[over.resource] > 0
