"""All the plans, and whom each of them binds."""

import math
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from moorage.engine.cache.ledger import Ledger
from moorage.engine.core.gang import Gang
from moorage.engine.core.job import Job, job_of
from moorage.engine.core.pod_info import WAITING, PodInfo
from moorage.engine.core.topics import LINE, PLANS, RESERVED
from moorage.engine.facts import Journal, NodeReserved
from moorage.engine.pending.pending import Pending
from moorage.engine.placement.plan import Plan, Terms
from moorage.engine.placement.precedence import has_priority
from moorage.engine.placement.reservation import Access, ReservationKind, kept
from moorage.fit.cluster import Cluster
from moorage.fit.demand import Supply
from moorage.fit.rule import Filter
from moorage.fit.search import feasible
from moorage.fit.table import Integers, Mask
from moorage.model.counts import Groups
from moorage.model.resources import NOTHING
from moorage.queues.heap import Rank
from moorage.queues.policies import pod_key
from moorage.queues.queue import Queue
from moorage.queues.quota import OverLimit, Quota

KEPT = "kept for a job ahead in line"
SAVES_QUOTA_AFTER_S = 120  # Against jobs of its own priority. Until then quota goes to whoever fits, as in YuniKorn.

_STRICT = Terms.STRICT


class Plans(ReservationKind):
    passed_by = frozenset((Access.DAEMONSET, Access.NOMINATED, Access.PREEMPTOR, Access.MOVED))

    def __init__(self, ledger: Ledger, pending: Pending, journal: Journal) -> None:
        self.owners: dict[Gang | PodInfo, Plan] = {}
        self.on_node, self.under_limit = Groups[str, Plan](), Groups[Quota, Plan]()
        self.strict: dict[Queue, Plan] = {}  # By leaf.
        self.lenders: dict[Gang | PodInfo, None] = {}  # Jobs that have had to let go of room which they had gathered.
        self.promised: dict[Gang | PodInfo, int] = {}  # The gangs with strict plans and the firm pods, in their order.
        self.revision = 0  # Goes up whenever a plan comes or goes, or a job is promised its turn.
        self._queue_keys: dict[Queue, Rank] = {}
        self._keys_as_of, self._promises = -1, 0
        self._of_member: dict[PodInfo, Plan] = {}
        self._particular: dict[Plan, None] = {}
        self._planned, self._planned_as_of = ledger.cluster.table.everywhere(), -1
        self._ledger, self._cluster, self._pending, self._journal = ledger, ledger.cluster, pending, journal
        self._holds = ledger.holds

    # Making and ending.

    def add(self, plan: Plan) -> None:
        """In place of any other that the job has, or that a pod of it had as part of another job."""
        job, old = plan.job, self.owners.get(plan.job.identity)
        for other in dict.fromkeys(map(self._of_member.get, (job.first, *plan.placements))):
            if other is not None and other is not old:
                self.drop(other)
        if old is not None:
            self._unfile(old, staying=plan.needs)
        self._file(plan, staying=old.needs if old else ())
        if old is None and plan.terms is not _STRICT:  # Its pods were last refused without the plan.
            self._pending.activate(job.batches)

    def drop(self, plan: Plan) -> None:
        if self.owners.get(plan.job.identity) is plan:
            self._unfile(plan, staying=())
            if plan.job.gang is not None:
                self.promised.pop(plan.job.gang, None)

    def confirm_strict(self) -> None:
        """Every leaf has had its say. From now on a change in fair shares lets no other gang past these."""
        jobs = (plan.job for plan in self.strict.values() if plan.job.gang and plan.job.gang not in self.promised)
        for job in sorted((each for each in jobs if each.is_waiting), key=lambda each: self._place_in_line(each.first)):
            self.promise(job)

    def promise(self, job: Job) -> None:
        self.promised[job.identity] = self._promises = self._promises + 1
        self.revision += 1

    def take_in_departure(self, info: PodInfo) -> None:
        """The pod has left the line. If it took the node of a pod like it, that pod is planned on its node."""
        if (plan := self._of_member.get(info)) is None:
            return
        job, freed = plan.job, plan.placements.get(info)
        if job.gang is not None and job.gang.is_contending and job.gang.at[WAITING] and plan.terms is not _STRICT:
            left = {each: node for each, node in plan.placements.items() if each.phase is WAITING}
            self._move(plan, left, Job(next(iter(job.gang.at[WAITING])), job.gang))
        elif job.gang is not None or info.phase is not WAITING:
            self.drop(plan)
        for other in list(self.on_node[info.node]) if freed and freed != info.node else ():
            alike = (each for each, node in other.placements.items() if node == info.node and _are_alike(each, info))
            if other.terms is not _STRICT and (heir := next(alike, None)) and freed:
                self._move(other, other.placements | {heir: freed}, other.job)
                return

    def _move(self, plan: Plan, placements: dict[PodInfo, str], job: Job) -> None:
        before = plan.needs
        self._unfile(plan, staying=set(placements.values()))
        plan.job = job
        plan.place(placements)
        self._file(plan, staying=before)

    def _file(self, plan: Plan, staying: Iterable[str]) -> None:
        self.owners[plan.job.identity] = plan
        self._of_member |= dict.fromkeys((plan.job.first, *plan.placements), plan)
        if plan.terms is _STRICT:
            self.strict[plan.job.first.leaf] = plan
        if plan.is_particular:
            self._particular[plan] = None
        self._count(plan, set(staying), 1)
        self._cluster.changes.publish(PLANS)

    def _unfile(self, plan: Plan, staying: Iterable[str]) -> None:
        del self.owners[plan.job.identity]
        for info in (plan.job.first, *plan.placements):
            self._of_member.pop(info, None)
        if plan.terms is _STRICT:
            self.strict = {leaf: each for leaf, each in self.strict.items() if each is not plan}
        self._particular.pop(plan, None)
        self._count(plan, set(staying), -1)
        changes = self._cluster.changes
        changes.nodes |= dict.fromkeys(plan.needs)  # To those who wait, it is as if pods had left these nodes.
        changes.topics |= dict.fromkeys((LINE, *plan.charges, *([RESERVED] if plan.is_particular else ())))

    def _count(self, plan: Plan, staying: set[str], sign: int) -> None:
        self.revision, self._planned_as_of, self._queue_keys = self.revision + 1, -1, {}
        job = plan.job
        if job.gang is not None:
            job.gang.has_plan = sign > 0
        for info in (job.first, *plan.placements):
            info.has_plan = sign > 0
        for limit in plan.charges:
            self.under_limit.add(limit, plan, sign)
        for node, info in {node: info for info, node in reversed(plan.placements.items())}.items():
            self.on_node.add(node, plan, sign)
            if node not in staying and plan.terms is not _STRICT:  # A strict plan moves too often to be worth telling.
                self._journal.note(NodeReserved(info.pod, node, sign))

    # Whom they bind.

    def of(self, job: Job) -> Plan | None:
        return self.owners.get(job.identity)

    def of_leaf(self, leaf: Queue) -> Plan | None:
        """The strict plan of its top job, unless that job has since started or gone."""
        plan = self.strict.get(leaf)
        return plan if plan and plan.job.is_waiting else None

    def node_of(self, info: PodInfo) -> str:
        plan = self._of_member.get(info)
        return plan.placements.get(info, "") if plan else ""

    def precedes(self, one: PodInfo, other: PodInfo, *, other_leads: bool = False) -> bool:
        """The order of the line, except that a leading gang or a firm pod lets only a higher priority pass.

        What a gang holds counts towards its queue's share. By shares alone it would stop at half, and stay there.
        """
        if (one_leads := self._leads(one)) != (other_leads or self._leads(other)):
            return not has_priority(other, one) if one_leads else has_priority(one, other)
        ours, theirs = self._promise_of(one), self._promise_of(other)
        if ours == theirs or has_priority(one, other) or has_priority(other, one):
            return self._place_in_line(one) < self._place_in_line(other)
        return ours < theirs

    def binds(self, plan: Plan, info: PodInfo) -> bool:
        """Whether the pod must leave the plan's room alone, unless it will have gone in time."""
        job, gang = plan.job, info.gang
        owner = job.first
        if not job.is_waiting or job.includes(info) or (job.gang is None and owner.batch is info.batch):
            return False
        if self._holds.exist and self._holds.on(job_of(info)):  # It may have only what nobody else wants.
            return True
        identity = job_of(info).identity
        own = self.owners.get(identity)
        if plan.terms is _STRICT or (own is not None and own.terms is _STRICT):
            return self.precedes(owner, info)
        if gang is not None and (gang.expected != NOTHING or (gang.leads and gang.is_committed and own is None)):
            return has_priority(owner, info)
        if not (plan.is_firm or (own and own.is_firm)):
            return self._place_in_line(owner) < self._place_in_line(info)
        if has_priority(info, owner):
            return False
        if own is not None and own.is_firm:
            return has_priority(owner, info) or (plan.is_firm and plan.rank < own.rank)
        is_senior = identity in self.lenders and info.pod.created_s <= owner.pod.created_s
        return not is_senior or has_priority(owner, info)

    def in_the_way_of(self, info: PodInfo, among: Mask | None = None) -> list[Plan]:
        """The plans that bind the pod and do not lend to it. With `among`, only those with one of these nodes."""
        plans: Iterable[Plan] = self.owners.values()
        if among is not None and not info.pod.constraints.peers:
            nodes, rows = self._cluster.table.nodes, np.flatnonzero(among & self._planned_nodes()).tolist()
            plans = {plan: None for row in rows for plan in self.on_node[nodes[row].name]} | self._particular
        horizon = self._ledger.predicted.horizon_of(info)
        return [plan for plan in plans if self.binds(plan, info) and not plan.lends_until(horizon)]

    def open_room(self, plans: Sequence[Plan]) -> Supply:
        """The room that these plans leave. It is good until the next booking."""
        table = self._cluster.table
        if not plans:
            return table.free
        rows, columns = np.concatenate([plan.rows for plan in plans]), dict[str, Integers]()

        def room(resource: str) -> Integers:
            if (left := columns.get(resource)) is None:
                left = columns[resource] = table.free(resource).copy()
                np.subtract.at(
                    left, rows, np.minimum(np.concatenate([each.kept(resource) for each in plans]), left[rows])
                )
                np.maximum(left, 0, out=left)
            return left

        return room

    def filters(self, info: PodInfo) -> Iterator[Filter]:
        """A planned node without room counts as kept unasked. So no advice promises room there that would be kept."""
        own = self.of(job_of(info))
        with_room = roomy(self._cluster, info)
        open_nodes = with_room | ~self._planned_nodes()
        if own is not None:
            open_nodes[own.rows] = True
        yield kept(KEPT, open_nodes & self.left_open(self.in_the_way_of(info, with_room), info))

    def left_open(self, plans: Iterable[Plan], info: PodInfo) -> Mask:
        """The nodes that the pod may use in spite of these plans."""
        table, pod = self._cluster.table, info.pod
        open_nodes, wide = table.everywhere(), list[Plan]()
        for plan in plans:
            if len(plan.rows) == 1 and len(self.on_node[node := next(iter(plan.needs))]) == 1 == len(plan.needs):
                open_nodes[plan.rows[0]] &= plan.leaves_room(node, pod.request)  # Far quicker than columns.
            else:
                wide.append(plan)
            if (barred := plan.clashes_with(pod)) is not None:
                open_nodes &= ~barred
        if wide:
            room, rows = self.open_room(wide), np.concatenate([plan.rows for plan in wide])
            for name, amount in pod.request.named().items():
                open_nodes[rows] &= room(name)[rows] >= amount
        return open_nodes

    def keeps_all(self, nodes: Iterable[str], uid: str) -> bool:
        """Whether each of these nodes is kept from the pod, or is too full for it anyway. It spares a search."""
        info, hosts = self._ledger.pods[uid], self._cluster.table.hosts
        request, horizon = info.pod.request, self._ledger.predicted.horizon_of(info)

        def is_closed(node: str) -> bool:
            if node not in hosts or any(hosts[node].free(name) < amount for name, amount in request.named().items()):
                return True
            tight = (plan for plan in self.on_node[node] if not plan.leaves_room(node, request))
            return any(self.binds(plan, info) and not plan.lends_until(horizon) for plan in tight)

        return not info.pod.constraints.required_node and all(map(is_closed, nodes))

    def quota_kept_from(self, info: PodInfo) -> tuple[Plan, OverLimit] | None:
        """A plan that needs quota which the pod's job would take."""
        plans = {plan: None for limit in info.payer.limits for plan in self.under_limit[limit]}
        if not plans or info.pod.constraints.required_node:
            return None
        job = job_of(info)
        horizons = self._ledger.horizons_of(job)
        charges = job.charges if job.gang else {info.payer: info.uncovered}
        if job.gang is None and info.reserve[0] is not None:
            return None
        for plan in (each for each in plans if self._saves_quota(each, info) and self.binds(each, info)):
            # A short job is in the way only by its slot, which can outlast it.
            is_short = all(map(plan.lends_until, horizons))
            for payer, charge in charges.items():
                if over := plan.quota_taken(payer, NOTHING if is_short else charge):
                    return plan, over
        return None

    def _saves_quota(self, plan: Plan, info: PodInfo) -> bool:
        owner = plan.job.first
        has_waited = self._ledger.clock.now_s >= owner.pod.created_s + SAVES_QUOTA_AFTER_S
        return plan.job.is_waiting and (has_waited or plan.terms is _STRICT or has_priority(owner, info))

    def _leads(self, info: PodInfo) -> bool:
        return info in self.promised or (info.gang is not None and (info.gang.leads or info.gang.has_plan))

    def _promise_of(self, info: PodInfo) -> float:
        return self.promised.get(info.gang if info.gang and info.gang.has_plan else info, math.inf)

    def _place_in_line(self, info: PodInfo) -> Rank:
        """A search compares one pod with many owners, so the keys of the queues are kept until the books change."""
        order, leaf = self._pending.order, info.leaf
        if self._keys_as_of != (as_of := self._ledger.bookings + self._ledger.generation):
            self._queue_keys, self._keys_as_of = {}, as_of
        if (key := self._queue_keys.get(leaf)) is None:
            key = self._queue_keys[leaf] = order.of_queue(leaf)
        return not info.payer.is_boosted, key, order.application_key(info.payer), pod_key(info.pod)

    def _planned_nodes(self) -> Mask:
        table = self._cluster.table
        if self._planned_as_of != table.generation:
            self._planned, self._planned_as_of = table.mask_of(self.on_node), table.generation
        return self._planned


class DaemonSetPlans(Plans):
    """A DaemonSet's pod can run nowhere else, so its plan binds other pods whatever their place in line."""

    passed_by = frozenset((Access.DAEMONSET, Access.NOMINATED))

    def __init__(self, ledger: Ledger, pending: Pending, journal: Journal) -> None:
        super().__init__(ledger, pending, journal)
        self.waiting: dict[PodInfo, None] = {}  # All that have been refused their node, with a plan or without.

    def binds(self, plan: Plan, info: PodInfo) -> bool:
        return plan.job.is_waiting


def roomy(cluster: Cluster, info: PodInfo) -> Mask:
    """The nodes that the pod may use, and that have room for it."""
    filters = cluster.local_filters(info.pod)
    return feasible(cluster.table, filters)


def _are_alike(waiting: PodInfo, started: PodInfo) -> bool:
    one, other = waiting.pod, started.pod
    is_kin = waiting.application is started.application and waiting.gang is started.gang
    return is_kin and (one.request, one.node_rules, one.constraints) == (
        other.request,
        other.node_rules,
        other.constraints,
    )
