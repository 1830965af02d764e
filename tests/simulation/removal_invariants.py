"""What must be true of every pod that the scheduler removes: there is a reason, and it is not in vain."""

from collections import Counter
from dataclasses import dataclass, field
from functools import partial
from itertools import combinations

from msgspec.structs import replace

from moorage.engine.commands import Delete, MarkPreempted, SetCondition
from moorage.engine.core.pod_info import NOMINATED
from moorage.fit.devices.inventory import DeviceGrant
from moorage.model.kinds import DEVICE_CLAIM, DEVICE_SLICE, NODE
from moorage.model.pod_groups import Disruption
from moorage.model.resources import NOTHING
from tests import reference
from tests.device_manifests import DEVICES
from tests.reference_gangs import missing_members, siblings_of, subgroup_key
from tests.reference_limits import Charge, broken_limit, charges, total
from tests.reference_preemption import (
    broken_law,
    broken_protection,
    excess,
    holder_of,
    is_entitled,
    is_short,
    overbooked,
)
from tests.simulation.gang_invariants import group_key
from tests.simulation.move_invariants import check_move


@dataclass
class _Plan:
    """The evictions that are decided together, and the books as they stood then."""

    cause: object  # A gang, a single pod, or None for a maximum and for what is left over after a restart.
    holders: dict  # By `PodInfo`.
    leaving: set
    preemptors: list
    victims: dict = field(default_factory=dict)  # Each with its beneficiary.
    needed: list = field(default_factory=list)  # The victims that do not merely go with their PodGroup.
    is_move: bool = False

    @property
    def followers(self):
        return [each for each in self.victims if each not in self.needed]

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
            is_awaited = not beneficiary or beneficiary.is_nominated
            assert is_awaited or self._must_follow(request.pod), f"{beneficiary} no longer waits for {request.pod.name}"

    def _must_follow(self, pod):
        """Whether its PodGroup is short even with all the victims that nobody awaits and that could be spared."""
        gang, under_way = self._engine.pods[pod.uid].pod_group, self._engine.evictions.under_way

        def could_stay(info):
            if (eviction := under_way.get(info.pod.uid)) is None:
                return info.node and not (info.leaving or info.pod.deleting)
            return not (eviction.is_sent or not eviction.beneficiary or info in eviction.beneficiary.awaited)

        if gang is not None and gang.disruption is Disruption.ALL:
            return True
        return gang is not None and is_short(gang, [each.pod for each in gang.members.values() if could_stay(each)])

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
        self._check_pod_groups(plan)
        if plan.cause is None:
            self._check_quota(plan)
            return
        for victim, preemptor in plan.victims.items():
            (partial(check_move, self._process) if plan.is_move else self._check_right)(plan, preemptor, victim)
        obstacle = self._obstacle(plan, plan.staying()) or self._obstacle(plan, plan.staying(*plan.followers))
        assert not obstacle, f"{list(plan.victims)} are evicted in vain: {obstacle}"
        for victim in plan.needed:
            assert self._is_needed(plan, victim), f"{victim} is evicted needlessly for {plan.preemptors}"
        if len(plan.preemptors) > 1:
            self._simulation.feats["gang preemption"] += 1

    def note_eviction(self, info, beneficiary, *, is_move):
        cause = beneficiary and self._cause(beneficiary)
        if self._plan is None or self._plan.cause is not cause:
            self.check_decision()
            self._plan = self._new_plan(cause, beneficiary)
        if info in beneficiary.awaited if beneficiary else not self._is_left_over(info):
            self._plan.needed.append(info)
        self._plan.victims[info], self._plan.is_move = beneficiary, is_move
        self._justified.add(info.pod.uid)

    def _is_left_over(self, info):
        """Whether its PodGroup is short already, and preemption has had a hand in that."""
        if (gang := info.pod_group) is None or (
            group := self._engine.gangs.objects.find(info.pod.namespace, info.pod.group)[1]
        ) is None:
            return False
        members = [
            each
            for each in self._engine.pods.values()
            if each.gang and each.pod.group and group_key(each.pod) == group_key(info.pod)
        ]
        staying = [each.pod for each in members if each.node and not (each.leaving or each.pod.deleting)]
        is_preempted = any(each.pod.was_preempted or each.pod.uid in self._justified for each in members)
        key = subgroup_key(group, info.pod)
        is_split = key and len(siblings_of(group, info.pod, staying)) < group.subgroups[key[0]].size
        return is_preempted and (gang.disruption is Disruption.ALL or is_split or missing_members(group, staying, 0))

    def _check_pod_groups(self, plan):
        """Each either keeps its minimum and loses only the pods that are needed, or goes whole."""
        staying = plan.staying()
        for gang in dict.fromkeys(each.pod_group for each in plan.victims if each.pod_group):
            victims = [each for each in plan.victims if each.pod_group is gang]
            left = [each for each in staying if each.pod_group is gang and not each.pod.deleting]
            remnant = [each for each in left if each.pod.node] if is_short(gang, [each.pod for each in left]) else []
            assert not remnant, f"{victims} are evicted, and leave {remnant} below their minimum"
            if followers := [each for each in victims if each not in plan.needed]:
                spared = [each.pod for each in left + followers]
                assert plan.cause is None or is_short(gang, spared), f"{followers} are evicted, and could have run on"
                self._simulation.broken_gangs.append((self._process, {each.pod.uid for each in victims}))
                self._simulation.feats["eviction of a whole PodGroup"] += 1

    @staticmethod
    def _cause(beneficiary):
        """A member beyond its gang's minimum preempts alone."""
        gang = beneficiary.gang
        has_company = gang and sum(_is_new_preemptor(each) for each in gang.members.values()) > 1
        return gang if has_company else beneficiary

    def _new_plan(self, cause, beneficiary):
        infos = [each for each in self._engine.pods.values() if each.node]
        holders = {each: holder_of(each) for each in infos}
        preemptors = [
            each for each in infos if each is cause or (cause and each.gang is cause and _is_new_preemptor(each))
        ]
        if beneficiary is not None and self._simulation.checking:
            assert beneficiary in preemptors, f"no node is kept for {beneficiary}"
            self._process.gang_invariants.check_may_evict(beneficiary)
        return _Plan(cause, holders, {each for each in infos if each.leaving}, preemptors)

    def _check_quota(self, plan):
        victims = list(plan.victims)
        for victim in plan.needed:
            assert self._engine.configuration.queues.quota_preemption_enabled, f"{victim} makes way for nobody"
            place = victims.index(victim)
            before = plan.staying(*victims[place:]).values()
            enforced = (queue for queue in victim.leaf.lineage if queue.spec.properties.quota_preemption_delay_s)
            is_over = any(victim.request[name] for queue in enforced for name in excess(queue, before))
            assert is_over, f"{victim} is evicted from a queue that is within its maximum"
            _check_of_age(victim, self._simulation.timeline.now_s)
            self._simulation.feats["eviction for a quota"] += 1

    def _check_right(self, plan, preemptor, victim):
        if preemptor.pod.constraints.required_node:
            is_in_the_way = victim.node == preemptor.pod.constraints.required_node
            assert is_in_the_way or victim not in plan.needed, f"{victim} is not in the way of {preemptor}"
            assert victim.pod.priority <= preemptor.pod.priority, f"{victim} outranks {preemptor}"
            self._simulation.feats["eviction for a DaemonSet"] += 1
            return
        assert self._engine.configuration.queues.preemption_enabled, f"{preemptor} preempts, and that is turned off"
        assert preemptor.pod.may_preempt, f"{preemptor} preempts against its policy"
        due_s = min(each.pod.created_s + each.leaf.spec.properties.preemption_delay_s for each in plan.preemptors)
        assert due_s <= self._simulation.timeline.now_s, f"{preemptor} preempts before its delay is over"
        _check_of_age(victim, self._simulation.timeline.now_s)
        if victim.leaf is preemptor.leaf:
            properties = victim.leaf.spec.properties
            assert properties.preempts_by_priority, f"{preemptor} evicts {victim} of its own queue"
            assert properties.preemption_policy != "disabled", f"{victim} is evicted against its queue's policy"
            assert victim.pod.priority < preemptor.pod.priority, f"{preemptor} does not outrank {victim}"
            self._simulation.feats["eviction for a priority"] += 1
            return
        before, after = plan.staying(*plan.victims).values(), plan.staying(*plan.followers).values()
        pair = plan.holders[preemptor], plan.holders[victim]
        law = broken_protection(*pair)
        if victim in plan.needed:
            laws = [broken_law(*pair, before, after, short) for short in self._shortages(plan, preemptor)]
            law = all(laws) and laws[0]
        assert not law, f"{preemptor} evicts {victim}, against the law that {law}"
        self._simulation.feats["eviction for a guarantee"] += 1
        if preemptor.devices and victim.devices:
            self._simulation.feats["eviction for a device"] += 1

    def _shortages(self, plan, preemptor):
        """Each set of resources that may have been short. The order in which a gang's members chose is not known."""
        holder, node = plan.holders[preemptor], self._process.told[NODE][plan.holders[preemptor].pod.node]
        others = [each for each in plan.staying(*plan.victims).values() if each is not holder]
        surely = overbooked(holder, node, others) if len(plan.preemptors) == 1 else set()
        maybe = overbooked(holder, node, [each for each in plan.holders.values() if each is not holder])
        claimed = preemptor.request.beyond(preemptor.pod.request).named()
        doubtful = sorted({*maybe, *claimed, *self._short_of_quota(plan, preemptor)} - surely)
        return [surely | set(some) for count in range(len(doubtful) + 1) for some in combinations(doubtful, count)]

    def _short_of_quota(self, plan, preemptor):
        charged = [*charges(plan.holders.values()), *self._process.gang_invariants.reserves()]
        to_come = Counter(getattr(preemptor.gang, "unused_minimum", NOTHING).named())
        for quota in preemptor.payer.limits:
            used = to_come + total(each for each in charged if quota in each.application.quotas)
            yield from (name for name, most in quota.maximum.items() if used[name] > most)

    def _is_needed(self, plan, victim):
        """A pod is not taken for room that a broken PodGroup frees anyway, unless a guarantee protects that room."""
        if any(
            each.pod.request[DEVICES] and each.node in self._engine.cluster.table.withheld for each in plan.preemptors
        ):
            return True  # Claims that have yet to be written may be what holds the node's other devices.
        if any(map(self._may_overlap, plan.preemptors)) or any(map(self._has_unseen_rivals, plan.preemptors)):
            return True
        if any(self._engine.planning.daemonsets.on_node[each.node] for each in plan.preemptors):
            return True  # The preemptor must also leave the room that is kept for a DaemonSet's pod.
        is_by_priority = any(each.leaf is victim.leaf for each in plan.preemptors)
        if (plan.is_move or is_by_priority) and (
            self._engine.plans.owners or self._engine.min_resources.owners or self._has_earlier_moves(plan)
        ):
            return True  # Likewise for any room that is kept.
        followers = plan.followers
        is_simple = len(plan.preemptors) == 1 and not plan.preemptors[0].payer.limits
        is_guaranteed = any(queue.spec.guaranteed for each in followers for queue in each.leaf.lineage)
        is_bystander = all(each.gang is not victim.gang for each in followers)
        gang = victim.pod_group
        goes_whole = gang is not None and not gang.running and is_short(gang, [])
        spared = [each for each in plan.victims if each.pod_group is gang] if goes_whole else [victim]
        staying = plan.staying(*spared, *(() if is_simple and is_bystander and not is_guaranteed else followers))
        others = [(plan.victims[each], each) for each in plan.needed]
        keeps_rights = all(
            is_entitled(
                plan.holders[preemptor], plan.holders[other], staying.values(), self._shortages(plan, preemptor)[0]
            )
            for preemptor, other in others
            if not (preemptor.pod.constraints.required_node or plan.is_move or preemptor.leaf is other.leaf)
        )
        return not keeps_rights or self._obstacle(plan, staying) or self._is_in_the_way_of_a_reserve(plan, staying)

    def _is_in_the_way_of_a_reserve(self, plan, staying):
        reserves = self._process.gang_invariants.reserves()
        return reserves and any(self._broken_limit(preemptor, staying, reserves) for preemptor in plan.preemptors)

    def _obstacle(self, plan, staying):
        """Gang members are seated one by one, so only the rules that hold in any order can be put to them."""
        for preemptor in plan.preemptors:
            pod, told = plan.holders[preemptor].pod, self._process.told
            told = told | {DEVICE_CLAIM: self._claims_of(each for each in staying if each is not preemptor)}
            facts = reference.Facts(told, [each.pod for info, each in staying.items() if info is not preemptor])
            rules = (*reference.EXCLUSIONS, *[reference.has_extended_devices] * (not self._may_overlap(preemptor)))
            if len(plan.preemptors) == 1:
                rules += (reference.has_companions, reference.keeps_the_spread, reference.has_attach_slots)
            for rule in (*rules, *[reference.has_devices] * (not self._are_devices_owed(preemptor.node))):
                if not rule(facts, pod, told[NODE][pod.node]):
                    return f"{preemptor} breaks {rule.__name__}"
            if limit := self._broken_limit(preemptor, staying):
                return f"{preemptor} breaks a limit of {limit[0]}"
        return None

    def _claims_of(self, staying):
        """The claims once only these pods are left, and have been given the devices that are booked for them."""
        staying, claims = list(staying), dict(self._engine.cluster.devices.claims)
        uids = {each.pod.uid for each in staying}
        grants = [grant for each in staying for grant in each.grants if isinstance(grant, DeviceGrant)]
        for key, claim in claims.items():
            own = [grant for grant in grants if grant.claim_uid == claim.uid]
            if booked := next((grant.allocation for grant in own if grant.allocation), None):
                claims[key] = claim if claim.allocation else replace(claim, allocation=booked, taken=booked.taken)
            elif claim.reserved_for and not own and uids.isdisjoint(each.uid for each in claim.reserved_for):
                claims[key] = replace(claim, allocation=None, taken=(), reserved_for=())
        return claims

    def _has_unseen_rivals(self, preemptor):
        """Devices can be taken by a write in doubt, by a claim that outlives its pod, or for an extended resource.

        Nor does a preemptor count on a device that it could reach, while a pod that is leaving another node has it.
        """
        engine = self._engine
        holders = {info.pod.uid for info in engine.pods.values() if info.node}
        has_orphans = any(
            each.uid not in holders for claim in engine.cluster.devices.claims.values() for each in claim.reserved_for
        )
        is_owed = self._are_devices_owed(preemptor.node)
        return bool(preemptor.pod.constraints.device_claims) and bool(
            engine.binder.device_writes or has_orphans or is_owed or self._is_freed_elsewhere(preemptor.node)
        )

    def _is_freed_elsewhere(self, node):
        inventory = self._engine.cluster.devices
        leaving = (each for each in self._engine.pods.values() if each.leaving and each.node not in ("", node))
        claims = (claim for each in leaving for claim in inventory.existing_claims_of(each.pod))
        devices = (inventory.pools.device(holding.device) for claim in claims for holding in claim.taken)
        return any(each and not isinstance(each.reach, str) for each in devices)

    def _has_earlier_moves(self, plan):
        return any(victim not in plan.victims for victim in self._engine.finder.moves.owners)

    def _are_devices_owed(self, node):
        return any(each.pod.request[DEVICES] for each in self._engine.ledger.residents[node])

    def _may_overlap(self, preemptor):
        """The reference knows only a lower bound on how many partitions can be had together."""
        slices = self._process.told[DEVICE_SLICE].values() if preemptor.pod.request[DEVICES] else ()
        return any(device.counters and device.reach == preemptor.node for each in slices for device in each.devices)

    def _broken_limit(self, preemptor, staying, reserves=()):
        beside = [*charges(each for info, each in staying.items() if info is not preemptor), *reserves]
        return broken_limit(self._engine, Charge(preemptor.application, preemptor.request.named()), beside)


def _check_of_age(victim, now_s):
    minimum_s = 0 if victim.pod.is_placeholder else victim.leaf.spec.properties.min_runtime_s
    assert now_s >= victim.bound_s + minimum_s or not minimum_s, f"{victim} is evicted before its minimum run time"


def _is_new_preemptor(info):
    """It is nominated, and has not been told yet."""
    return info.phase is NOMINATED and not info.is_preemptor and not _is_swapping(info)


def _is_swapping(info):
    return any(each.is_discarded and each.gang is info.gang for each in info.awaited)
