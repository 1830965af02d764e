"""When and where a job will start, and what others must leave alone so that it can."""

from collections.abc import Iterator
from functools import cached_property, partial

import numpy as np

from moorage.engine.cache.run_times import RunTimes
from moorage.engine.core.job import Job
from moorage.engine.core.pod_info import PodInfo
from moorage.engine.core.topics import RESERVED
from moorage.engine.placement.reservation import kept as kept_filter
from moorage.fit.cluster import Cluster
from moorage.fit.rule import Filter, Rows
from moorage.fit.table import Integers, Mask
from moorage.model.constraints import UNCONSTRAINED
from moorage.model.peers import PodTerm
from moorage.model.pod import Pod
from moorage.model.resources import NOTHING, Resources
from moorage.queues.application import Application
from moorage.queues.quota import Quota

KEPT = "kept for a job ahead in line, which would be delayed"
_BEYOND_ANY_NODE = 2**62


class Plan:
    """It books nothing. What it keeps is worked out from the room that is free now, so an old plan is still safe."""

    def __init__(
        self, cluster: Cluster, run_times: RunTimes, job: Job, placements: dict[PodInfo, str], awaited: list[PodInfo]
    ) -> None:
        """`awaited` are all the pods that will have gone by the start, with the last at the end."""
        self.job, self.placements, self.awaited = job, placements, awaited
        self.start_s = run_times.of(awaited[-1]) if awaited else 0
        self.nodes = dict.fromkeys(placements.values())
        self._cluster, self._run_times = cluster, run_times
        self._charges = job.charges if job.first.payer.limits else {}
        self._particular = {each.batch: each.pod for each in placements if each.pod.constraints is not UNCONSTRAINED}
        self._kept: dict[str, Integers] = {}
        self._kept_as_of: object = None
        self._lost_ends_at_first = run_times.lost_ends

    @cached_property
    def others_awaited(self) -> int:
        """How many pods besides the last must leave its nodes."""
        return sum(info.node in self.nodes for info in self.awaited[:-1])

    def spare(self, resource: str) -> Integers:
        """The room on each node that a pod can have for as long as it likes."""
        spare: Integers = np.maximum(self._cluster.table.free(resource) - self._kept_of(resource), 0)
        return spare

    def filters(self, job: Job, pod: Pod, end_s: float) -> Iterator[Filter]:
        """A pod that will have gone in time is in the way only by its application's slot, which can outlast it."""
        table = self._cluster.table
        table.refresh()
        is_short, charges = end_s <= self.start_s, job.charges.items() if self._charges else ()
        if any(self._takes_quota(payer, NOTHING if is_short else charge) for payer, charge in charges):
            why = "whose use would take quota that is kept for a job ahead"
            yield kept_filter(why, ~table.everywhere())
        if is_short:
            return
        for name, amount in pod.request.named().items():
            yield Filter(KEPT, partial(_leaves_enough, table.free(name), self._kept_of(name), amount), (RESERVED,))
        if self._particular or pod.constraints.peers:
            yield kept_filter(KEPT, ~self._where_it_could_clash(pod))

    def _kept_of(self, resource: str) -> Integers:
        """What the job needs of each node, beyond what will be given back there in time."""
        table = self._cluster.table
        if self._kept_as_of != (as_of := (table.generation, self._run_times.lost_ends)):
            self._kept, self._kept_as_of = {}, as_of
        if (kept := self._kept.get(resource)) is None:
            kept = self._kept[resource] = np.zeros(len(table.nodes), np.int64)
            needs = dict.fromkeys(self.nodes, 0)
            for info, node in self.placements.items():
                needs[node] += info.pod.request[resource]
            for info in self._on_time():
                if info.node in needs:
                    needs[info.node] -= info.pod.request[resource]
            for node, need in needs.items():
                if need > 0 and (row := table.row_of(node)) is not None:
                    kept[row] = min(need, _BEYOND_ANY_NODE)
        return kept

    def _on_time(self) -> list[PodInfo]:
        if self._run_times.lost_ends == self._lost_ends_at_first:
            return self.awaited
        return [info for info in self.awaited if self._run_times.of(info) <= self.start_s]

    def _takes_quota(self, payer: Application, request: Resources) -> bool:
        return any(self._would_overdraw(limit, payer, request) for limit in payer.limits)

    def _would_overdraw(self, limit: Quota, payer: Application, request: Resources) -> bool:
        """Whether the limit, at the start, would have no room for this request beside the job."""
        if not (own := {each: charge for each, charge in self._charges.items() if limit in each.quotas}):
            return False
        then = limit.copy()
        for info in self._on_time():
            if info.application is not None and limit in info.application.quotas:
                then.allocated.add(info.refund, -1)
        for each, charge in own.items():
            then.allocated.add(charge)
            then.running += each.needs_slot_of(limit)
        return then.check(request, needs_slot=payer not in own and payer.needs_slot_of(limit)) is not None

    def _where_it_could_clash(self, pod: Pod) -> Mask:
        """Ports, volumes, devices and neighbours are not counted like room, so any doubt goes against the pod."""
        table, theirs = self._cluster.table, pod.constraints
        planned, barred = table.mask_of(self.nodes), ~table.everywhere()
        for member in (
            {each.batch: each.pod for each in self.placements} if theirs.peers else self._particular
        ).values():
            ours = member.constraints
            spread = [each.term for each in ours.peers.spread] if ours.peers else []
            if (
                any(_selects(term, pod) for term in spread)
                or (ours.device_claims and theirs.device_claims)
                or (
                    (ours.claims or ours.disks or ours.attachables)
                    and (theirs.claims or theirs.disks or theirs.attachables)
                )
            ):
                return table.everywhere()
            if ours.host_ports and theirs.host_ports:
                barred |= planned
            for term in (*_repelling(member, pod), *_repelling(pod, member)):
                domains = table.label(term.topology_key).column
                barred |= np.isin(domains, domains[planned])
        return barred


def _leaves_enough(free: Integers, kept: Integers, amount: int, rows: Rows) -> Mask:
    enough: Mask = free[rows] - kept[rows] >= min(amount, _BEYOND_ANY_NODE)
    return enough


def _repelling(one: Pod, other: Pod) -> Iterator[PodTerm]:
    peers = one.constraints.peers
    return (term for term in ((*peers.anti_affinity, *peers.repels) if peers else ()) if _selects(term, other))


def _selects(term: PodTerm, pod: Pod) -> bool:
    """A namespace's labels can change, so a selector is taken to pick them all."""
    return term.pods.takes_in(pod.namespace, pod.labels, in_doubt=True)
