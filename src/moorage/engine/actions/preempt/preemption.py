"""One preemption, from the first nomination to the evictions."""

from collections.abc import Iterator

from moorage.engine.actions.preempt.remnants import GOES_WHOLE
from moorage.engine.actions.preempt.rights import Right
from moorage.engine.actions.preempt.victims import Candidate
from moorage.engine.cache.ledger import Ledger
from moorage.engine.cache.statement import Moment
from moorage.engine.cache.victim_costs import CONDEMNED, VictimCosts
from moorage.engine.controllers.nominations import Nominations
from moorage.engine.core.gang import Gang
from moorage.engine.core.pod_info import BOUND, NOMINATED, PodInfo
from moorage.engine.writers.conditions import Conditions
from moorage.engine.writers.evictions import Evictions
from moorage.model.refusal import Reason, Refusal
from moorage.model.resources import sum_of


class Preemption:
    """A large gang takes many steps. Each is booked, as a nomination and as victims marked as leaving, so that the
    next can build on it whatever happens in between. The cluster hears of none of it before `carry_out`.
    """

    def __init__(
        self,
        ledger: Ledger,
        victim_costs: VictimCosts,
        nominations: Nominations,
        evictions: Evictions,
        conditions: Conditions,
    ) -> None:
        self._ledger, self._victim_costs, self._nominations = ledger, victim_costs, nominations
        self._evictions, self._conditions = evictions, conditions
        self._nominated: dict[PodInfo, None] = {}
        self._victims: dict[PodInfo, PodInfo] = {}  # Each with the pod that it makes way for.
        self._gangs: dict[Gang, None] = {}  # Those of the victims.
        self._condemned: dict[PodInfo, None] = {}  # The members of the PodGroups that it breaks.

    def add(self, info: PodInfo, candidate: Candidate) -> None:
        for gang in candidate.broken:
            self.condemn(gang)
        for victim in candidate.victims:
            self._victims[victim] = info
            self._victim_costs.spend(victim)
            if victim.gang is not None:
                self._gangs[victim.gang], victim.gang.is_in_doubt = None, True
            self._ledger.set_leaving(victim, leaving=True)
        self._nominations.nominate(info, candidate.choice, candidate.victims)
        self._nominated[info] = None

    def condemn(self, gang: Gang) -> None:
        """They are not marked as leaving, so that the rule on guarantees still applies to any that a member needs."""
        for info in gang.running:
            self._condemned[info] = None
            self._victim_costs.condemn(info)
            self._victim_costs.spend(info)

    @property
    def broken(self) -> list[Gang]:
        """The PodGroups that its victims leave below their minimum."""
        gangs = dict.fromkeys(victim.pod_group for victim, _ in self._running_victims())
        return [gang for gang in gangs if gang is not None and gang.is_broken()]

    @property
    def has_room_unused(self) -> bool:
        """Whether it evicts pods that it does not need, and also others, whose room those might have replaced."""
        gangs = {victim.pod_group for victim, _ in self._running_victims()}
        return len(gangs) > 1 and any(gang.running for gang in self.broken)

    def spare_the_needless(self) -> Iterator[None]:
        """A later member's victim may have left room that makes an earlier one's unnecessary."""
        for victim, info in reversed(list(self._victims.items())) if len(self._nominated) > 1 else ():
            if victim.phase is BOUND and victim.leaving and self._leaves_room_for(victim, info):
                self._ledger.set_leaving(victim, leaving=False)
                awaited, info.awaited = info.awaited, tuple(each for each in info.awaited if each is not victim)
                if self._stands_without(victim):
                    self._victim_costs.refund(victim)
                    del self._victims[victim]
                else:
                    self._ledger.set_leaving(victim, leaving=True)
                    info.awaited = awaited
                yield

    def _leaves_room_for(self, victim: PodInfo, info: PodInfo) -> bool:
        if victim.pod.deleting or victim.is_discarded or info.phase is not NOMINATED:
            return False
        host, others = self._ledger.cluster.table.hosts[victim.node], self._ledger.leaving_from[victim.node]
        freed = sum_of(each.pod.request for each in others if each is not victim)
        return all(host.used[name] - freed[name] <= host.allocatable[name] for name in info.pod.request.named())

    def _stands_without(self, victim: PodInfo) -> bool:
        for info in {each.payer: each for each in self._nominated if each.is_nominated}.values():
            quota_view = Moment.LATER.quota_view()
            quota_view.refund(info.payer, info.request)
            if quota_view.over_limit(info.payer, info.request):
                return False
        gang = next(iter(self._nominated)).pod_group
        if gang is not None and gang.over_quota((), Moment.LATER.quota_view()):  # The rest of its `minResources`.
            return False
        return all(map(self._nominations.keeps_its_place, list(self._ledger.nominated_on[victim.node])))

    @property
    def is_intact(self) -> bool:
        """A PodGroup may have gained or lost members since it was priced."""
        remnant = (info for gang in self.broken for info in gang.running)
        return (
            all(info.phase is NOMINATED for info in self._nominated)
            and all(victim.leaving or not victim.node for victim in self._victims)
            and all(self._victim_costs.of(info) == CONDEMNED for info in remnant)
        )

    def carry_out(self, right: Right) -> None:
        victims = dict(self._running_victims())
        beneficiaries = {victim.pod_group: info for victim, info in victims.items()}
        remnant = {each: beneficiaries[gang] for gang in self.broken for each in gang.running}
        self._close()
        right.exercise()
        for victim, info in (victims | remnant).items():
            verb = "Moved" if right.is_move else "Preempted"
            rest = f"in queue {info.leaf.path}, because {right.cause}.{f' {GOES_WHOLE}' * (victim in remnant)}"
            in_full = f"{verb} for pod {info.pod.key} of application {info.payer.id} {rest}"
            is_neighbour = victim.pod.namespace == info.pod.namespace
            why = in_full if is_neighbour else f"{verb} for a pod of another namespace {rest}"
            self._evictions.evict(victim, why, info, in_full, is_move=right.is_move)
        for info in self._nominated:
            info.awaited = tuple(each for each in info.awaited if each.node)
            info.is_preemptor = True
            self._nominations.pursue(info)
            reason = Reason.SKIPPED if info.pod.constraints.required_node else Reason.UNSCHEDULABLE
            why = f"Waiting for other pods to leave node {info.node}, which is kept for it"
            self._conditions.tell([info.pod.uid], Refusal(reason, why))

    def abandon(self) -> None:
        self._close()
        for info in self._nominated:
            if info.phase is NOMINATED:
                self._nominations.drop(info)
        for victim in self._victims:
            if not (victim.pod.deleting or victim.is_discarded):
                self._victim_costs.refund(victim)
                self._ledger.set_leaving(victim, leaving=False)

    def _close(self) -> None:
        for info in self._condemned:
            self._victim_costs.pardon(info)
            if not info.leaving:
                self._victim_costs.refund(info)
        for gang in self._gangs:
            if gang.members:
                gang.changed()
            gang.is_in_doubt = False

    def _running_victims(self) -> Iterator[tuple[PodInfo, PodInfo]]:
        """Some may have begun to leave of their own accord."""
        for victim, info in self._victims.items():
            if victim.phase is BOUND and not (victim.pod.deleting or victim.is_discarded):
                yield victim, info
