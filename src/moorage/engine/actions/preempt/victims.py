"""The fewest and cheapest pods whose going would let a pod start on one node, tried against every filter."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace

from moorage.engine.actions.preempt.claimed import DeviceShortage
from moorage.engine.actions.preempt.rights import Right
from moorage.engine.cache.statement import Moment, Statement
from moorage.engine.cache.victim_costs import VictimCosts
from moorage.engine.cache.victim_set import Cost, GangCosts, VictimKey, VictimSet
from moorage.engine.core.gang import Gang
from moorage.engine.core.job import job_of
from moorage.engine.core.pod_info import PodInfo
from moorage.engine.placement.finder import NodeFinder
from moorage.engine.writers.evictions import Evictions
from moorage.fit.choice import Choice
from moorage.model.resources import Resources, resources, sum_of
from moorage.queues.heap import Rank
from moorage.queues.queue import Queue
from moorage.queues.quota import OverLimit


@dataclass(frozen=True, slots=True)
class Candidate:
    choice: Choice
    victims: list[PodInfo]  # Those that the pod needs gone.
    broken: Collection[Gang]  # The PodGroups whose other members go with them.
    cost: Cost
    short: Collection[str]  # The resources in which guarantees were judged.
    has_room_to_spare: bool  # For another such pod, without further victims.


class VictimSelector:
    """Picks the victims for one pod."""

    def __init__(
        self, finder: NodeFinder, victim_costs: VictimCosts, evictions: Evictions, right: Right, preemptor: PodInfo
    ) -> None:
        self._finder, self._ledger, self._cluster = finder, finder.ledger, finder.ledger.cluster
        self._victim_costs, self._evictions, self._right, self._preemptor = victim_costs, evictions, right, preemptor
        self._gang_costs, self._breakable = GangCosts(victim_costs), dict[Gang, bool]()
        self._wanted, job = preemptor.pod.request.named(), job_of(preemptor)
        self._devices = DeviceShortage(self._ledger, preemptor)
        self.pods_to_come = job.missing  # This pod, and the members of its gang that will follow it.
        # The last member of a PodGroup makes room in quota for the rest of its `minResources` too.
        is_last = job.gang is not None and job.missing == 1
        self._charge = sum_of(job.gang.charges([preemptor]).values()) if job.gang and is_last else preemptor.request
        overs = (self._over_limit((), resources({name: amount})) for name, amount in self._charge.named().items())
        self.short_of_quota = (
            [over.resource for over in overs if over and over.resource] if preemptor.payer.limits else []
        )
        self._was_refused = False  # In the last walk, earlier victims may have ruled a later one out.

    def on(self, node: str, first: Collection[Gang] = ()) -> Candidate | None:
        """The members of the gangs in `first` are taken before any other pod."""
        found = self._cheapest_on(node, first) if self._cluster.node(node) and self._right.may_try() else None
        return found if found and self._right.accepts(found.victims, (self._preemptor, found.choice)) else None

    def _cheapest_on(self, node: str, first: Collection[Gang]) -> Candidate | None:
        candidates = self._within_reach(self._ledger.victim_index.on_node[node])
        lacking_now = self._lacking(node)
        with self._ledger.what_if(Moment.LATER) as statement:
            statement.keep_claims_of(self._preemptor)
            statement.look_at(node)
            lacking = self._lacking(node)
            if not self._right.covers(short := [*(lacking or lacking_now), *self.short_of_quota]):
                return None

            def largest_first(info: PodInfo, loss: int) -> Rank:
                return -min(1, *(info.request[name] / lacking[name] for name in lacking)), loss

            rank = self._devices.ranking(candidates, self._rank) if self._devices.is_in(lacking) else self._rank
            found = self._clear(node, candidates, short, rank, first)
            if found is None and self._was_refused and lacking:
                # Small victims can use up what a queue has to spare, where one large one would have done.
                found = self._clear(node, candidates, short, largest_first, first)
            if found is not None and _has_bystanders(found):
                again = self._clear(node, candidates, short, rank, found.broken)
                return again if again is not None and again.cost <= found.cost else found
            return found

    def within_limits(self, candidate: Candidate) -> Candidate | OverLimit:
        """Add victims from any node until the pod's queues have room for it too."""
        if self.over_limit(candidate.victims) is None:
            return candidate
        found = self._ease_limits(candidate, candidate.broken)
        if isinstance(found, Candidate) and _has_bystanders(found):
            again = self._ease_limits(candidate, found.broken)
            return again if isinstance(again, Candidate) and again.cost <= found.cost else found
        return found

    def over_limit(self, victims: Iterable[PodInfo]) -> OverLimit | None:
        return self._over_limit(victims, self._charge)

    # Room on one node.

    def _clear(
        self, node: str, candidates: list[PodInfo], short: Collection[str], key: VictimKey, first: Collection[Gang]
    ) -> Candidate | None:
        """Take pods away until it fits. Then put back each that it can do with, the last taken first."""
        with self._ledger.what_if() as statement:
            statement.keep_claims_of(self._preemptor)
            chosen, lacking, self._was_refused = VictimSet(self._gang_costs), self._lacking(node), False
            for info in chosen.cheapest_first(candidates, key, lacking, first) if lacking else ():
                if not (any(info.request[name] for name in lacking) or self._devices.could_be_eased(info, lacking)):
                    continue
                if not self._allows(info, short, chosen):
                    self._was_refused |= bool(chosen.victims)
                    continue
                statement.remove(info)
                chosen.add(info)
                if not (lacking := self._lacking(node)):
                    break
            if lacking:
                return None
            taken = list(chosen.victims)
            is_last_needed = (choice := self._choose(node)) is not None
            if choice is None:  # A port, a volume or an anti-affinity may be in the way.
                if self._will_pass_anyway(node):
                    return None
                taken += self._vacate_all(statement, [each for each in candidates if each not in taken], short, first)
                if (choice := self._choose(node)) is None:
                    return None
            choice = self._reprieve(statement, taken, taken[:-1] if is_last_needed else list(taken), choice)
            has_room_to_spare = not self._lacking(node, pods=2)
            if (priced := self._price(taken, short)) is None or self._would_be_in_vain(priced, node):
                return None
            return Candidate(choice, taken, priced.broken, priced.cost, short, has_room_to_spare)

    def _vacate_all(
        self, statement: Statement, infos: list[PodInfo], short: Collection[str], first: Collection[Gang]
    ) -> list[PodInfo]:
        """Each is judged as if it were the only victim, since most will be put back."""
        nobody = VictimSet(self._gang_costs)
        in_order = nobody.cheapest_first(infos, self._rank, {}, first)
        allowed = [each for each in in_order if self._allows(each, short, nobody)]
        for info in allowed:
            statement.remove(info)
        return allowed

    def _reprieve(self, statement: Statement, taken: list[PodInfo], doubtful: list[PodInfo], choice: Choice) -> Choice:
        for info in reversed(doubtful):
            statement.put_back(info)
            if (without := self._choose(choice.node)) is None:
                statement.remove(info)
            else:
                taken.remove(info)
                choice = without
        return choice

    def _will_pass_anyway(self, node: str) -> bool:
        """Whether the obstacle is only some neighbours on other nodes, whose deletion is under way."""
        has_peers = self._preemptor.pod.constraints.peers is not None
        return has_peers and bool(going := self._going_elsewhere(node)) and self._passes_without(going, node)

    def _would_be_in_vain(self, chosen: VictimSet, node: str) -> bool:
        """Its affinity or its spread may rest on pods that will be gone by the time that its victims are."""
        peers = self._preemptor.pod.constraints.peers
        if peers is None or not (peers.affinity or peers.spread) or not chosen.victims:
            return False
        going = [*chosen.remnant, *self._going_elsewhere(node)]
        selected = [
            each
            for each in going
            if any(pods.takes_in(each.pod.namespace, each.pod.labels, in_doubt=True) for pods in peers.selectors)
        ]
        return bool(selected) and not self._passes_without(selected, node)

    def _going_elsewhere(self, node: str) -> list[PodInfo]:
        leaving = (each for others in self._ledger.leaving_from.values() for each in others if each.node != node)
        return [each for each in leaving if each.pod.deleting or each.pod.uid in self._evictions.under_way]

    def _passes_without(self, infos: list[PodInfo], node: str) -> bool:
        with self._ledger.what_if() as statement:
            statement.keep_claims_of(self._preemptor)
            for info in infos:
                statement.remove(info)
            return self._choose(node) is not None

    def _lacking(self, node: str, pods: int = 1) -> Mapping[str, int]:
        host = self._cluster.table.hosts[node]
        amounts = (
            (name, host.used[name] + pods * each - host.allocatable[name]) for name, each in self._wanted.items()
        )
        return self._devices.lacking(node) | {name: amount for name, amount in amounts if amount > 0}

    def _choose(self, node: str) -> Choice | None:
        return self._finder.try_node(self._preemptor, node, self._right.access)

    # Room in quota.

    def _ease_limits(self, candidate: Candidate, first: Collection[Gang]) -> Candidate | OverLimit:
        chosen, short = VictimSet(self._gang_costs), candidate.short
        for info in candidate.victims:
            chosen.add(info)
        while (over := self.over_limit(chosen.victims)) is not None:
            before, name = len(chosen.victims), over.resource
            everyone = (each for infos in self._ledger.victim_index.on_node.values() for each in infos if name)
            sharing = self._within_reach(each for each in everyone if _could_ease(each, over))
            excess = over.used + over.wanted * self.pods_to_come - over.limit
            for info in chosen.cheapest_first(sharing, self._rank, {name: excess}, first):
                if info not in chosen.victims and self._allows(info, short, chosen):
                    chosen.add(info)
                    still = self.over_limit(chosen.victims)
                    if still is None or (still.quota, still.resource) != (over.quota, name):
                        break
            if len(chosen.victims) == before:
                return over
        victims, chosen = list(chosen.victims), VictimSet(self._gang_costs)
        for info in reversed(victims[len(candidate.victims) : -1]):
            if self.over_limit([each for each in victims if each is not info]) is None:
                victims.remove(info)
        for info in victims:
            chosen.add(info)
        return replace(candidate, victims=victims, broken=chosen.broken, cost=chosen.cost)

    def _over_limit(self, victims: Iterable[PodInfo], request: Resources) -> OverLimit | None:
        preemptor = self._preemptor
        if not preemptor.payer.limits:
            return None
        quota_view = Moment.LATER.quota_view()
        for info in victims:
            quota_view.refund(info.payer, info.refund)
        holder, reserve = preemptor.reserve
        if holder is not None:
            quota_view.refund(holder, reserve)
        return quota_view.over_limit(preemptor.payer, request)

    # Who may be taken.

    def _rank(self, info: PodInfo, loss: int) -> Rank:
        return self._right.rank(info, loss, self._victim_costs.work_of(info))

    def _within_reach(self, infos: Iterable[PodInfo]) -> list[PodInfo]:
        return [each for each in infos if self._right.reaches(each, self._victim_costs.of(each))]

    def _allows(self, info: PodInfo, short: Collection[str], chosen: VictimSet) -> bool:
        if self._devices.would_lose_a_claim(info, chosen.victims):
            return False
        gang = chosen.would_break(info)
        return self._right.allows(info, short, chosen.taken) and (gang is None or self._may_break(gang))

    def _may_break(self, gang: Gang) -> bool:
        """A PodGroup is as safe as its safest member."""
        if gang not in self._breakable:
            members = whole.members if (whole := self._gang_costs[gang]) else []
            is_reached = bool(members) and len(self._within_reach(members)) == len(members)
            self._breakable[gang] = is_reached and gang is not self._preemptor.gang
        return self._breakable[gang]

    def _price(self, victims: list[PodInfo], short: Collection[str]) -> VictimSet | None:
        chosen = VictimSet(self._gang_costs)
        for info in victims:
            if not self._allows(info, short, chosen):
                return None
            chosen.add(info)
        return chosen


def _has_bystanders(candidate: Candidate) -> bool:
    """Whether a PodGroup goes whole, and so may free the room of victims outside it."""
    return bool(candidate.broken) and any(each.pod_group not in candidate.broken for each in candidate.victims)


def _could_ease(info: PodInfo, over: OverLimit) -> bool:
    """No pod is evicted for the sake of a user's or a group's limit."""
    is_under_it = info.application is not None and over.quota in info.application.quotas
    return is_under_it and isinstance(over.quota, Queue) and info.refund[over.resource] > 0
