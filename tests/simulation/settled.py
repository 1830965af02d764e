"""What must be true once the faults have stopped: the books equal the cluster, and whatever can run does."""

from collections import Counter
from dataclasses import dataclass
from unittest.mock import ANY

from msgspec.structs import replace

from moorage.engine.core.pod_info import WAITING_FOR_GANG
from moorage.model.kinds import DEVICE_CLAIM, NAMESPACE, POD
from moorage.model.resources import sum_of
from tests import reference
from tests.device_manifests import DEVICES
from tests.reference_gangs import least_free
from tests.reference_limits import Charge, broken_limit, total


@dataclass(eq=False)
class Between:
    least: int
    most: int

    def __eq__(self, amount):
        return self.least <= amount <= self.most

    __hash__ = None


class Settled:
    """The cluster as the API server has it, together with the room and quota that the engine keeps in memory."""

    def __init__(self, simulation):
        self.simulation, self.engine = simulation, simulation.engine
        pods = [pod for pod in simulation.server.views(POD) if pod.scheduler == "yunikorn" and not pod.finished]
        self.running = [self.engine.pods[pod.uid] for pod in pods if pod.node]
        self.waiting = [self.engine.pods[pod.uid] for pod in pods if not (pod.node or pod.gated or pod.deleting)]
        self.queueless = [info for info in self.waiting if info.application is None]
        self.waiting = [info for info in self.waiting if info.application is not None]
        self.held = [info for info in self.waiting if info.node]
        self.reserves = simulation.scheduler.gang_invariants.reserves()
        self._pods, self._facts = {pod.uid: pod for pod in pods}, simulation.facts()

    def pod(self, info):
        return self._pods[info.pod.uid]

    def facts(self, without=()):
        gone = {info.pod.uid for info in without}
        residents = [*self._facts.residents, *(replace(self.pod(each), node=each.node) for each in self.held)]
        return reference.Facts(self._facts.objects, [pod for pod in residents if pod.uid not in gone])

    def check_books(self, asking):
        """`asking` are the waiting pods for which no placeholder stands."""
        root = self.engine.tree.root
        assert Counter(root.nominated.named()) == total([*self._charges(self.held), *self.reserves])
        assert Counter(root.allocated.named()) == total([*self._charges(self.running + self.held), *self.reserves])
        assert Counter(root.pending.named()) == total(self._charges(asking))
        assert root.allocated[DEVICES] - root.nominated[DEVICES] == self._devices_in_use()
        for pod in map(self.pod, self.queueless):
            namespace = self.simulation.get(NAMESPACE, pod.namespace)
            assert pod.is_replica or namespace.quota.is_unreadable, f"{pod.name} has no queue, and waits"
            assert pod.condition.reason == "SchedulingSkipped", f"{pod.name} has no queue, and says {pod.condition}"
        assert not self.engine.evictions.under_way, "a removal was never settled"
        for info in self.waiting:
            pod = self.pod(info)
            assert pod.condition, f"{info} waits, and has not been told why"
            assert pod.nominated_node in ("", info.node), f"{info} is still nominated to {pod.nominated_node}"
            assert not info.node or info.phase is WAITING_FOR_GANG, f"{info} still has a promise"

    def _devices_in_use(self):
        """There is no figure while a running pod has an unallocated claim, as one bound from outside may."""
        keys = {use.key for info in self.running for use in info.pod.constraints.device_claims}
        claims = [self.simulation.get(DEVICE_CLAIM, key) for key in keys if key]
        if self.held or not all(claim and claim.allocation for claim in claims):
            return ANY
        requested = sum(info.pod.request[DEVICES] for info in self.running)
        holdings = [holding for claim in claims for holding in claim.taken]
        if any(each.share_id for each in holdings):  # A share is of the device as it was then, which may have changed.
            return Between(requested + sum(not each.share_id for each in holdings), requested + len(holdings))
        return requested + len(holdings)

    def check_waits_rightly(self, info):
        """For a pod that could start alone."""
        pod = self.pod(info)
        assert not info.node, f"{info} keeps a node, and has nothing to wait for"
        if self._is_over_limit_alone(info):
            assert pod.condition.message.startswith("Held by"), f"{info} is over a limit, and says {pod.condition}"
            assert pod.condition.reason == "SchedulingSkipped", f"{info} is over a limit, and says {pod.condition}"
            assert not self.engine.planning.node_of(info) or self.engine.plans.strict, (
                f"{info} is over a limit, and keeps a node"
            )
            return
        for node in self.open_nodes(info, self.facts(), pod):
            raise AssertionError(f"{info} still waits, and would fit {node.name}: {pod.condition}")
        if not (info.application.limits or pod.constraints.required_node):
            assert pod.condition.reason == "Unschedulable", f"{info} fits nowhere, and says {pod.condition}"

    def is_over_limit(self, infos, *, without=(), extra=()):
        """Whether quota forbids these to start together. What is kept for their own gang is theirs to use."""
        holder = infos and infos[0].gang and infos[0].gang.reserve
        own = holder and holder[0] and Charge(holder[0], Counter(holder[1].named()))
        reserves = list(self.reserves)
        if own:
            reserves.remove(own)
        beside = [*self._charges(each for each in self.running + self.held if each not in without), *reserves]
        for charge in [*self._charges(infos), *extra]:
            if broken_limit(self.engine, charge, beside):
                return True
            beside.append(charge)
        return False

    def _is_over_limit_alone(self, info):
        """For as much as its gang has set aside, only the pods that run can be in its way."""
        holder, reserve = info.reserve
        if holder is not info.application:
            return self.is_over_limit([info])
        [whole], held = self._charges([info]), self._charges(self.held)
        running, beyond = self._charges(self.running), Counter(whole.amounts) - Counter(reserve.named())
        is_over = broken_limit(self.engine, Charge(holder, beyond), [*running, *held, *self.reserves])
        return is_over or broken_limit(self.engine, whole, running)

    def open_nodes(self, info, facts, pod):
        """Those that the pod fits, and that are not rightly reserved for another."""
        if pod.constraints.claims and any(each.grants for each in self.held):
            return []  # The API server does not show which volumes are kept in memory.
        if self._would_crowd_out(info, facts) or self.engine.plans.quota_kept_from(info):
            return []
        kinds = [self.engine.plans, self.engine.planning.daemonsets] * (not pod.constraints.required_node)
        plans = [plan for kind in kinds for plan in kind.in_the_way_of(info)]
        return [node for node in reference.feasible_nodes(facts, pod) if self._is_left_open(facts, node, pod, plans)]

    def _is_left_open(self, facts, node, pod, plans):
        row = self.engine.cluster.table.hosts[node.name].row
        if any((barred := plan.clashes_with(pod)) is not None and barred[row] for plan in plans):
            return False
        kept = (Counter(plan.outlooks[node.name].kept(plan.start_s)) for plan in plans if node.name in plan.needs)
        return Counter(pod.request.named()) <= reference.free_room(facts, node) - sum(kept, Counter())

    def _would_crowd_out(self, info, facts):
        """The nodes of running PodGroups may have to keep enough free for what those have yet to create."""
        expecting = {each.gang for each in self.running if each.gang and each.gang.reserve[0]}
        if info.gang in expecting or info.pod.constraints.required_node:
            return False
        expected = sum((Counter(gang.reserve[1].named()) for gang in expecting), Counter())
        free = least_free(facts, [[each.pod for each in gang.members.values()] for gang in expecting])
        return any(free[name] - info.pod.request[name] < expected[name] for name in expected if info.pod.request[name])

    def _charges(self, infos):
        return [Charge(each.application, self._request(each)) for each in infos]

    def _request(self, info):
        return sum_of([self.pod(info).request, *(info.devices.claims.values() if info.devices else ())]).named()
