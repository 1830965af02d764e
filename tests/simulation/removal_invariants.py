"""What must be true of every pod that the scheduler removes: there is a reason, and it is not in vain."""

from dataclasses import dataclass, field

from moorage.engine.commands import Delete, MarkPreempted, SetCondition
from moorage.engine.core.pod_info import NOMINATED
from moorage.model.kinds import NODE
from tests import reference
from tests.reference_limits import Charge, broken_limit, charges
from tests.reference_preemption import broken_law, excess, holder_of, is_entitled


@dataclass
class _Plan:
    """The evictions that are decided together, and the books as they stood then."""

    cause: object  # A gang, a single pod's record, or None for a quota.
    holders: dict  # By record.
    leaving: set
    askers: list
    victims: dict = field(default_factory=dict)  # Each with its beneficiary.

    def staying(self, *spared):
        gone = (self.leaving | set(self.victims)) - set(spared)
        return {info: each for info, each in self.holders.items() if info not in gone}


class RemovalInvariants:
    """For one process."""

    def __init__(self, process):
        self._process, self._engine, self._simulation = process, process.engine, process.simulation
        self._plan = None
        self._justified = set()  # UIDs.

    def check_request(self, request):
        if isinstance(request, SetCondition) and request.nominated_node:
            info = self._engine.pods[request.pod.uid]
            assert (info.is_nominated, info.node) == (True, request.nominated_node), f"{info} is nominated"
        if isinstance(request, Delete | MarkPreempted) and not request.pod.is_placeholder:
            assert request.pod.uid in self._justified, f"{request.pod.name} is removed for no reason"
            beneficiary = self._engine.evictions.under_way[request.pod.uid].beneficiary
            assert not beneficiary or beneficiary.is_nominated, f"{beneficiary} no longer waits for {request.pod.name}"

    def check_decision(self):
        """Judge the latest plan, now that all its victims are known."""
        plan, self._plan = self._plan, None
        if plan is None or not self._simulation.checking:
            return
        for victim in plan.victims:
            pod = victim.pod
            assert pod.scheduler == "yunikorn", f"{pod.name} is evicted, and is another scheduler's"
            assert not pod.constraints.lifelong, f"{pod.name} is evicted, and is a DaemonSet's"
            assert pod.node, f"{pod.name} is evicted, and does not run"
        if plan.cause is None:
            self._check_quota(plan)
            return
        for victim, asker in plan.victims.items():
            self._check_right(plan, asker, victim)
        obstacle = self._obstacle(plan, plan.staying())
        assert not obstacle, f"{list(plan.victims)} are evicted in vain: {obstacle}"
        for victim in plan.victims:
            assert self._is_needed(plan, victim), f"{victim} is evicted needlessly for {plan.askers}"
        if len(plan.askers) > 1:
            self._simulation.feats["gang preemption"] += 1

    def note_eviction(self, info, beneficiary):
        cause = beneficiary and self._cause(beneficiary)
        if self._plan is None or self._plan.cause is not cause:
            self.check_decision()
            self._plan = self._new_plan(cause, beneficiary)
        self._plan.victims[info] = beneficiary
        self._justified.add(info.pod.uid)

    @staticmethod
    def _cause(beneficiary):
        """A member beyond its gang's minimum preempts alone."""
        gang = beneficiary.gang
        has_company = gang and sum(_is_new_asker(each) for each in gang.members.values()) > 1
        return gang if has_company else beneficiary

    def _new_plan(self, cause, beneficiary):
        infos = [each for each in self._engine.pods.values() if each.node]
        holders = {each: holder_of(each) for each in infos}
        askers = [each for each in infos if each is cause or (cause and each.gang is cause and _is_new_asker(each))]
        if beneficiary is not None and self._simulation.checking:
            assert beneficiary in askers, f"no node is kept for {beneficiary}"
            self._process.gang_invariants.check_may_evict(beneficiary)
        return _Plan(cause, holders, {each for each in infos if each.leaving}, askers)

    def _check_quota(self, plan):
        assert self._engine.configuration.queues.quota_preemption_enabled, f"{list(plan.victims)} made way for nobody"
        victims = list(plan.victims)
        for place, victim in enumerate(victims):
            before = plan.staying(*victims[place:]).values()
            enforced = (queue for queue in victim.leaf.lineage if queue.spec.properties.quota_preemption_delay_s)
            is_over = any(victim.request[name] for queue in enforced for name in excess(queue, before))
            assert is_over, f"{victim} is evicted from a queue that is within its maximum"
            self._simulation.feats["eviction for a quota"] += 1

    def _check_right(self, plan, asker, victim):
        if asker.pod.constraints.required_node:
            assert victim.node == asker.pod.constraints.required_node, f"{victim} is not in the way of {asker}"
            assert victim.pod.priority <= asker.pod.priority, f"{victim} outranks {asker}"
            self._simulation.feats["eviction for a DaemonSet"] += 1
            return
        assert self._engine.configuration.queues.preemption_enabled, f"{asker} preempts, and that is turned off"
        assert asker.pod.may_preempt, f"{asker} preempts against its policy"
        due_s = min(each.pod.created_s + each.leaf.spec.properties.preemption_delay_s for each in plan.askers)
        assert due_s <= self._simulation.timeline.now_s, f"{asker} preempts before its delay is over"
        before, after = plan.staying(*plan.victims).values(), plan.staying().values()
        law = broken_law(plan.holders[asker], plan.holders[victim], before, after)
        assert not law, f"{asker} evicts {victim}, against the law that {law}"
        self._simulation.feats["eviction for a guarantee"] += 1

    def _is_needed(self, plan, victim):
        staying = plan.staying(victim)
        others = [(asker, other) for other, asker in plan.victims.items() if not asker.pod.constraints.required_node]
        keeps_rights = all(is_entitled(plan.holders[a], plan.holders[v], staying.values()) for a, v in others)
        return not keeps_rights or self._obstacle(plan, staying) or self._is_in_the_way_of_a_reserve(plan, staying)

    def _is_in_the_way_of_a_reserve(self, plan, staying):
        reserves = self._process.gang_invariants.reserves()
        return reserves and any(self._broken_limit(asker, staying, reserves) for asker in plan.askers)

    def _obstacle(self, plan, staying):
        """Gang members are seated one by one, so only the rules that hold in any order can be put to them."""
        for asker in plan.askers:
            pod, told = plan.holders[asker].pod, self._process.told
            facts = reference.Facts(told, [each.pod for info, each in staying.items() if info is not asker])
            rules = reference.EXCLUSIONS
            if len(plan.askers) == 1:
                rules += (reference.has_companions, reference.keeps_the_spread, reference.has_attach_slots)
            for rule in rules:
                if not rule(facts, pod, told[NODE][pod.node]):
                    return f"{asker} breaks {rule.__name__}"
            if limit := self._broken_limit(asker, staying):
                return f"{asker} breaks a limit of {limit[0]}"
        return None

    def _broken_limit(self, asker, staying, reserves=()):
        beside = [*charges(each for info, each in staying.items() if info is not asker), *reserves]
        return broken_limit(self._engine, Charge(asker.application, asker.request.named()), beside)


def _is_new_asker(info):
    """It has a promise, and has not been told yet."""
    return info.phase is NOMINATED and not info.is_preemptor and not _is_swapping(info)


def _is_swapping(info):
    return any(each.is_discarded and each.gang is info.gang for each in info.awaited)
