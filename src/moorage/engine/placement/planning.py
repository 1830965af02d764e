"""Making, improving and ending the plans of jobs that are not the top job of a backfill queue."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable

from moorage.config.queues.schema import BackfillOrder
from moorage.engine.cache.ledger import Ledger
from moorage.engine.core.clock import back_off
from moorage.engine.core.gang import Gang
from moorage.engine.core.job import Job
from moorage.engine.core.pod_info import PodInfo
from moorage.engine.core.topics import DAEMONSET, LINE
from moorage.engine.pending.pending import Pending
from moorage.engine.placement.finder import NodeFinder
from moorage.engine.placement.future_placement import backoff_s
from moorage.engine.placement.nearest_search import NearestSearch
from moorage.engine.placement.patience import Patience, Stallers
from moorage.engine.placement.plan import Plan, Terms
from moorage.engine.placement.plan_search import PlanSearch
from moorage.engine.placement.plans import DaemonSetPlans, Plans
from moorage.engine.placement.precedence import has_priority
from moorage.fit.claims import all_filters
from moorage.fit.cluster import Cluster
from moorage.fit.demand import Demand, could_serve, scarce
from moorage.fit.rule import BlockedError
from moorage.fit.table import Mask
from moorage.model.constraints import UNCONSTRAINED
from moorage.model.resources import Resources, gpus_in, sum_of

SECOND_SEARCH_MAX = 2000
RETRY_LONGEST_S = 900  # After costly searches that keep failing.
SETUP_EFFORT = 30  # What any search for a plan costs, in pods moved on trial.


class Planning:
    def __init__(self, finder: NodeFinder, pending: Pending, plans: Plans, daemonsets: DaemonSetPlans) -> None:
        self.plans, self.daemonsets = plans, daemonsets
        self.patience = defaultdict[Gang | PodInfo, Patience](Patience)  # Of the jobs that have sought a plan.
        self.stallers = Stallers()
        self.effort = 0  # Of all searches so far.
        self._finder, self._ledger, self._cluster, self._pending = finder, finder.ledger, finder.ledger.cluster, pending

    def take_in_changes(self) -> None:
        departed = self._pending.departed
        while departed:
            info, _ = departed.popitem()
            self.plans.take_in_departure(info)
            self.daemonsets.take_in_departure(info)

    def reservations_barring(self, job: Job) -> object:
        return self._finder.advance.barring_job(job)

    def every_plan(self) -> list[Plan]:
        return [*self.daemonsets.owners.values(), *self.plans.owners.values()]

    def plans_on(self, node: str) -> list[Plan]:
        return [*self.daemonsets.on_node[node], *self.plans.on_node[node]]

    def node_of(self, info: PodInfo) -> str:
        """The node that is planned for the pod, if any."""
        return self.plans.node_of(info) or self.daemonsets.node_of(info)

    def plans_for(self, job: Job) -> Plans:
        return self.daemonsets if job.gang is None and job.first.pod.constraints.required_node else self.plans

    def find(self, job: Job, taken: Iterable[str]) -> Plan | None:
        """A plan that proves that the job could start, on other nodes than those `taken` by the jobs ahead."""
        patience, now_s, cluster = self.patience[job.identity], self._ledger.clock.now_s, self._cluster
        if now_s < patience.retry_s or is_blocked(self._ledger, job):
            return None
        cluster.table.refresh()
        open_nodes, before = self._finder.advance.open_to(job) & ~cluster.table.mask_of(taken), self.effort
        is_off = job.first.leaf.spec.properties.backfill is BackfillOrder.OFF
        plan = self._nearest(job, open_nodes, Terms.IGNORED if is_off else Terms.LENDS)
        # Where the proof was costly, a second search is not worth it. The plan reads the limits on its nodes anyway.
        if (
            plan is not None
            and not is_off
            and self._ledger.ends_for(job.first.leaf)
            and self.effort - before < SECOND_SEARCH_MAX
        ):
            plan = self._by_time_limits(job, open_nodes) or plan
        patience.failures = 0 if plan else patience.failures + 1
        if pause_s := backoff_s(self.effort - before):
            patience.retry_s = now_s + back_off(max(patience.failures, 1), pause_s, RETRY_LONGEST_S)
        if plan is None:
            self.note_denial(job)
        else:
            plan.is_firm |= job.identity in self.plans.promised
        return plan

    def note_denial(self, job: Job) -> None:
        if self.stallers:
            patience = self.patience[job.identity]
            patience.horizon = min(patience.horizon, self.stallers.stalls)

    def adopt(self, plan: Plan) -> None:
        """A node serves one plan, so the caller must have left out the nodes of any that are senior."""
        plans = self.plans_for(plan.job)
        if plans.of(plan.job) is None:
            self.patience[plan.job.identity].begin(plan, self._ledger.clock.now_s)
        for junior in {each: None for node in plan.needs for each in self.plans.on_node[node]}:
            if junior.job.identity is not plan.job.identity and junior.terms is not Terms.STRICT:
                self.interrupt(junior)
        plans.add(plan)

    def interrupt(self, plan: Plan) -> None:
        """End a plan that has lost its reason or its nodes."""
        plans = self.plans_for(plan.job)
        if plans.of(plan.job) is plan:
            self.patience[plan.job.identity].interrupt(self._ledger.clock.now_s)
            plans.drop(plan)

    def improve(self, plan: Plan) -> None:
        """Move the plan if that brings the job's start nearer. So a gang gathers room wherever any comes free."""
        if plan.terms is Terms.STRICT or not plan.placements:
            return
        seniors = (each for each in self.plans.owners.values() if self._keeps_nodes_from(each, plan))
        better = self.find(plan.job, [*self.daemonsets.on_node, *(node for each in seniors for node in each.needs)])
        if better is not None and _prospect(better) < _prospect(plan):
            better.rank, better.is_firm = plan.rank, plan.is_firm
            self.adopt(better)

    def firm_up(self, plan: Plan, ahead: Iterable[Demand]) -> None:
        """A single pod's plan gives way to whoever is ahead by fair shares, with two exceptions.

        A pod that was first when it began to gather is not stopped halfway: no job `ahead` could use its node. And a
        pod is not starved for its size: it stands firm once a whole node's worth of its room has gone to smaller pods.
        """
        job, patience = plan.job, self.patience[plan.job.identity]
        for node, outlook in plan.outlooks.items():
            residents = self._ledger.residents.get(node, {})
            if not patience.seen.isdisjoint(residents):
                self._count_overtakers(job, residents, outlook.lack)
            patience.seen = set(residents)
        is_contested = (could_serve(self._cluster, demand)[plan.rows].any() for demand in ahead)
        if has_gathered(plan) and not any(is_contested):
            self._make_firm(job)
        plan.is_firm = job.identity in self.plans.promised

    def note_seniors(self, job: Job, seniors: list[Plan]) -> None:
        """These plans keep nodes from the job. A single pod is overtaken on those nodes too, with a plan or without."""
        if job.gang is not None or job.identity in self.plans.promised:
            return
        patience, table = self.patience[job.identity], self._cluster.table
        started = [info for plan in patience.seniors if not plan.job.is_waiting for info in plan.placements]
        patience.seniors = seniors
        for demand in job.demands if started else ():
            usable = could_serve(self._cluster, demand)
            rivals = [info for info in started if (row := table.row_of(info.node)) is not None and usable[row]]
            self._count_overtakers(job, rivals, scarce(self._cluster, demand, 1))

    def reserve_required_node(self, info: PodInfo) -> None:
        """A DaemonSet's pod has found its node full."""
        job = Job(info, None)
        if self.daemonsets.of(job) is None and (plan := self.find(job, ())) is not None and plan.distance:
            self.adopt(plan)
        if info not in self.daemonsets.waiting:
            self.daemonsets.waiting[info] = None
            self._cluster.changes.publish(DAEMONSET)

    def stall(self, plan: Plan) -> None:
        """Lend the plan's room to anyone."""
        job, patience = plan.job, self.patience[plan.job.identity]
        blamed = patience.stall(plan, self._ledger.pods, self._ledger.clock.now_s)
        if has_gathered(plan):
            self.stallers.note(blamed)
            self.plans.lenders[job.identity] = None
            job.first.is_lender = True
        patience.horizon = self.stallers.stalls
        self.plans_for(job).drop(plan)
        self._pending.activate(job.batches)

    def forget(self, identity: Gang | PodInfo) -> None:
        del self.patience[identity]
        self.plans.lenders.pop(identity, None)
        if isinstance(identity, PodInfo):
            self.plans.promised.pop(identity, None)
            identity.is_lender = False

    def _count_overtakers(self, job: Job, rivals: Iterable[PodInfo], lack: Collection[str]) -> None:
        patience, request = self.patience[job.identity], job.first.pod.request
        for info in rivals:
            if info not in patience.seen and (node := self._cluster.node(info.node)):
                sizes = ((info.pod.request[name], name) for name in lack if node.allocatable[name])
                parts = (size / node.allocatable[name] for size, name in sizes if size < request[name])
                patience.overtaken += max(parts, default=0)
        if patience.overtaken >= 1:
            self._make_firm(job)

    def _make_firm(self, job: Job) -> None:
        if job.identity not in self.plans.promised:
            self.plans.promise(job)
            self._pending.activate(job.batches)  # It may now have room that was kept from it.
            self._cluster.changes.publish(LINE)

    def _keeps_nodes_from(self, other: Plan, plan: Plan) -> bool:
        if other.terms is Terms.STRICT:
            # Pushing it aside could set three plans taking a node from each other for ever.
            return other.job.is_waiting
        return other.rank < plan.rank and other.job.is_waiting and keeps_nodes_from(other, plan.job)

    def _by_time_limits(self, job: Job, open_nodes: Mask) -> Plan | None:
        search = PlanSearch(self._finder, job, open_nodes, Terms.LENDS)
        plan = search.find()
        self.effort += SETUP_EFFORT + search.effort
        return plan

    def _nearest(self, job: Job, open_nodes: Mask, terms: Terms) -> Plan | None:
        patience, gang = self.patience[job.identity], job.gang
        staying = dict.fromkeys(self.stallers.up_to(patience.horizon)) | patience.own_stallers
        if gang is not None and gang.placed:
            staying |= {info: None for info in gang.members.values() if info.node and not info.leaving}
        if job.first.payer.limits and not _has_quota_beside(job, staying):
            return None
        search = NearestSearch(self._finder, job, open_nodes, staying, terms)
        plan = search.find()
        self.effort += SETUP_EFFORT + search.effort
        return plan


def keeps_nodes_from(senior: Plan, job: Job) -> bool:
    """A plan that still yields protects a small pod that will soon start anyway.

    So a gang gets its nodes if that pod came later, and so does a larger pod, whose plan the small one may pass.
    """
    owner = senior.job.first
    if senior.is_firm or has_priority(owner, job.first):
        return True
    return owner.pod.created_s <= job.first.pod.created_s if job.gang else not is_larger(job.first, owner)


def is_larger(one: PodInfo, other: PodInfo) -> bool:
    """Any two sizes compare, or three pods could each take a node from the next for ever."""
    return _size(one.pod.request) > _size(other.pod.request)


def _size(request: Resources) -> tuple[float, ...]:
    return gpus_in(request.named()), request.cpu, request.memory, sum(amount for _, amount in request.others)


def has_gathered(plan: Plan) -> bool:
    """Whether some of what the job lacks stands idle for it."""
    has_quota = any(amount < plan.charges[limit][name] for limit, name, amount in plan.overdrafts())
    return has_quota or any(each.gathered > 0 for each in plan.outlooks.values())


def is_blocked(ledger: Ledger, job: Job) -> bool:
    """Whether it waits for something other than nodes, such as a claim or a hold."""
    firsts = (ledger.pods[batch.pods.first] for batch in job.batches)
    return any(_lacks_a_claim(ledger.cluster, info) for info in firsts) or bool(ledger.holds.on(job))


def _lacks_a_claim(cluster: Cluster, info: PodInfo) -> bool:
    try:
        return info.pod.constraints is not UNCONSTRAINED and not all_filters(cluster, info.pod)
    except BlockedError:
        return True


def _prospect(plan: Plan) -> tuple[float, float]:
    return (math.inf, plan.distance) if plan.is_bet else (plan.start_s, 0)


def _has_quota_beside(job: Job, staying: Collection[PodInfo]) -> bool:
    for payer, charge in job.charges.items():
        for limit in payer.limits:
            under = (
                each.request for each in staying if each.node and each.application and limit in each.application.quotas
            )
            used = sum_of(under)
            if any(charge[name] and charge[name] + used[name] > most for name, most in limit.maximum.items()):
                return False
    return True
