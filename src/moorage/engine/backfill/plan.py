"""When and where a job will start, and what others must leave alone so that it can."""

from collections.abc import Iterator
from functools import cached_property, partial

import numpy as np

from moorage.engine.backfill.endings import Endings
from moorage.engine.backfill.job import Job
from moorage.engine.record import Record
from moorage.fit.cluster import Cluster
from moorage.fit.reservations import RESERVED
from moorage.fit.rule import Check, Rows
from moorage.fit.table import Integers, Mask
from moorage.model.constraints import UNCONSTRAINED
from moorage.model.peers import PodTerm
from moorage.model.pod import Pod
from moorage.model.resources import NOTHING, Resources
from moorage.queues.allowance import Allowance
from moorage.queues.application import Application

KEPT = "kept for a job ahead in line, which would be delayed"
_BEYOND_ANY_NODE = 2**62


class Plan:
    """It books nothing. What it keeps is worked out from the room that is free now, so an old plan is still safe."""

    def __init__(
        self, cluster: Cluster, endings: Endings, job: Job, seats: dict[Record, str], awaited: list[Record]
    ) -> None:
        """`awaited` are all the pods that will have gone by the start, with the last at the end."""
        self.job, self.seats, self.awaited = job, seats, awaited
        self.start_s = endings.of(awaited[-1]) if awaited else 0
        self.nodes = dict.fromkeys(seats.values())
        self._cluster, self._endings = cluster, endings
        self._charges = job.charges() if job.first.payer.limits else {}
        self._particular = {each.batch: each.pod for each in seats if each.pod.constraints is not UNCONSTRAINED}
        self._kept: dict[str, Integers] = {}
        self._kept_as_of: object = None
        self._setbacks_at_first = endings.setbacks

    @cached_property
    def others_awaited(self) -> int:
        """How many pods besides the last must leave its nodes."""
        return sum(record.node in self.nodes for record in self.awaited[:-1])

    def spare(self, resource: str) -> Integers:
        """The room on each node that a pod can have for as long as it likes."""
        spare: Integers = np.maximum(self._cluster.table.free(resource) - self._kept_of(resource), 0)
        return spare

    def barrier(self, job: Job, pod: Pod, end_s: float) -> Iterator[Check]:
        """A pod that will have gone in time is in the way only by its application's slot, which can outlast it."""
        table = self._cluster.table
        table.refresh()
        is_short, charges = end_s <= self.start_s, job.charges().items() if self._charges else ()
        if any(self._takes_quota(payer, NOTHING if is_short else charge) for payer, charge in charges):
            why = "whose use would take quota that is kept for a job ahead"
            yield Check.fixed(why, ~table.everywhere(), (RESERVED,))
        if is_short:
            return
        for name, amount in pod.request.named().items():
            yield Check(KEPT, partial(_leaves_enough, table.free(name), self._kept_of(name), amount), (RESERVED,))
        if self._particular or pod.constraints.peers:
            yield Check.fixed(KEPT, ~self._where_it_could_clash(pod), (RESERVED,))

    def _kept_of(self, resource: str) -> Integers:
        """What the job needs of each node, beyond what will be given back there in time."""
        table = self._cluster.table
        if self._kept_as_of != (as_of := (table.generation, self._endings.setbacks)):
            self._kept, self._kept_as_of = {}, as_of
        if (kept := self._kept.get(resource)) is None:
            kept = self._kept[resource] = np.zeros(len(table.nodes), np.int64)
            needs = dict.fromkeys(self.nodes, 0)
            for record, node in self.seats.items():
                needs[node] += record.pod.request[resource]
            for record in self._on_time():
                if record.node in needs:
                    needs[record.node] -= record.pod.request[resource]
            for node, need in needs.items():
                if need > 0 and (row := table.row_of(node)) is not None:
                    kept[row] = min(need, _BEYOND_ANY_NODE)
        return kept

    def _on_time(self) -> list[Record]:
        if self._endings.setbacks == self._setbacks_at_first:
            return self.awaited
        return [record for record in self.awaited if self._endings.of(record) <= self.start_s]

    def _takes_quota(self, payer: Application, request: Resources) -> bool:
        return any(self._would_overdraw(limit, payer, request) for limit in payer.limits)

    def _would_overdraw(self, limit: Allowance, payer: Application, request: Resources) -> bool:
        """Whether the limit, at the start, would have no room for this request beside the job."""
        if not (own := {each: charge for each, charge in self._charges.items() if limit in each.allowances}):
            return False
        then = limit.copy()
        for record in self._on_time():
            if record.application is not None and limit in record.application.allowances:
                then.allocated.add(record.refund, -1)
        for each, charge in own.items():
            then.allocated.add(charge)
            then.running += each.needs_slot_of(limit)
        return then.check(request, needs_slot=payer not in own and payer.needs_slot_of(limit)) is not None

    def _where_it_could_clash(self, pod: Pod) -> Mask:
        """Ports, volumes, devices and neighbours are not counted like room, so any doubt goes against the pod."""
        table, theirs = self._cluster.table, pod.constraints
        seated, barred = table.mask_of(self.nodes), ~table.everywhere()
        for member in ({each.batch: each.pod for each in self.seats} if theirs.peers else self._particular).values():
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
                barred |= seated
            for term in (*_repelling(member, pod), *_repelling(pod, member)):
                domains = table.label(term.topology_key).column
                barred |= np.isin(domains, domains[seated])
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
