"""Making a plan without time limits: the nodes that are nearest to fitting the job, if every pod that can end did."""

import math
from collections.abc import Collection, Hashable, Iterator
from functools import cache, partial

import numpy as np

from moorage.engine.core.job import Job
from moorage.engine.core.pod_info import PodInfo
from moorage.engine.placement.clashes import selects
from moorage.engine.placement.finder import NodeFinder
from moorage.engine.placement.future_placement import (
    SEARCH_EFFORT,
    each_place,
    is_count_exact,
    place_on_rows,
    place_without,
)
from moorage.engine.placement.outlook import Outlook
from moorage.engine.placement.plan import Plan, Terms
from moorage.engine.usage.predictor import raised
from moorage.fit.claims import device_search
from moorage.fit.demand import Demand, count_fitting, places, required_levels
from moorage.fit.rule import BlockedError
from moorage.fit.search import feasible
from moorage.fit.table import Integers, Mask, Scores
from moorage.model.constraints import UNCONSTRAINED

SPARE_NODES = 8  # Beyond those that the job needs, so many are compared by predicted run times.
GROWTH = 4  # Of the number of nodes that are emptied, from one trial to the next.


class NearestSearch:
    """One attempt for one job."""

    def __init__(
        self, finder: NodeFinder, job: Job, open_nodes: Mask, staying: Collection[PodInfo], terms: Terms
    ) -> None:
        """The plan does not count on the end of the pods in `staying`."""
        self.effort = len(staying)  # How many pods it has looked at or moved.
        self._finder, self._ledger, self._cluster = finder, finder.ledger, finder.ledger.cluster
        self._job, self._open, self._staying, self._terms = job, open_nodes, staying, terms
        self._drained = cache(self._room_when_drained)

    def find(self) -> Plan | None:
        cluster, job = self._cluster, self._job
        constraints = job.first.pod.constraints
        if job.gang is None and (constraints.peers or constraints.pod_sets):  # No pod's end brings it its neighbours.
            self._open = self._open & feasible(cluster.table, cluster.lasting_filters(job.first.pod))
        if job.places_short(partial(count_fitting, cluster, supply=self._drained)):
            return None
        most = {demand: places(cluster, demand, self._drained) for demand in job.demands}
        free = {demand: np.minimum(places(cluster, demand, cluster.table.free), most[demand]) for demand in most}
        if not is_count_exact(cluster, job):
            return self._place_on_trial(most, free)
        [demand] = most
        placements = place_on_rows(cluster, job, self._nearest_places(demand, free[demand], most[demand]))
        return Plan(self._ledger, job, placements, [], self._terms) if placements else None

    def _room_when_drained(self, resource: str) -> Integers:
        table, room = self._cluster.table, self._cluster.drained.free(resource).copy()
        for info in self._staying:
            if info.node and not info.pod.constraints.lifelong and (row := table.row_of(info.node)) is not None:
                room[row] = max(int(room[row]) - info.pod.request[resource], 0)
        room *= self._open
        return room

    def _nearest_places(self, demand: Demand, free: Integers, most: Integers) -> Iterator[int]:
        """The free places, and then one more on each node in turn. One end among many pods comes sooner than all."""
        yield from each_place(free, self._job.missing)
        taken = free
        while len(rows := np.flatnonzero(taken < most)):
            lack = self._lack(demand, taken)
            nearest = rows[np.argsort(lack[rows], kind="stable")][: self._job.missing + SPARE_NODES].tolist()
            if self._ledger.predictor and self._terms is not Terms.IGNORED and len(nearest) > self._job.missing:
                nearest.sort(key=lambda row: (lack[row], self._predicted_ready_s(row, demand, int(taken[row]) + 1)))
            yield from nearest[: self._job.missing]
            taken = taken + 1

    def _predicted_ready_s(self, row: int, demand: Demand, count: int) -> float:
        """When the node should have room for so many, going by earlier runs. It only breaks ties between bets."""
        ledger, node, now_s = self._ledger, self._cluster.table.nodes[row], self._ledger.clock.now_s

        def end_of(info: PodInfo) -> float:
            prediction = None if info in self._staying else ledger.predictor.predict(info)
            if prediction is None or not prediction.runs:
                return math.inf
            return info.bound_s + raised(prediction.typical_s, now_s - info.bound_s)

        residents = ledger.residents.get(node.name, ())
        need = {name: amount * count for name, amount in demand.request.named().items()}
        self.effort += len(residents)
        outlook = Outlook(need, node.allocatable.named(), residents, end_of, None)
        return math.inf if outlook.is_bet else outlook.ready_s

    def _lack(self, demand: Demand, taken: Integers | int) -> Scores:
        """The share of one more pod's request that each node lacks, in the scarcest resource."""
        free = self._cluster.table.free
        lack: Scores = np.max([taken + 1 - free(name) / amount for name, amount in demand.request.named().items()], 0)
        return lack

    def _lack_of_devices(self) -> Scores:
        """As `_lack`, for claims. It is infinite where a node has too few devices, and for a claim that is blocked."""
        try:
            search = device_search(self._cluster, self._job.first.pod)
        except BlockedError:
            return np.full(len(self._open), np.inf)
        lack = np.where(search.could_serve(), -np.inf, np.inf)
        for amount, free in search.needs().values():
            lack = np.maximum(lack, 1 - free / amount)
        return lack

    def _place_on_trial(self, most: dict[Demand, Integers], free: dict[Demand, Integers]) -> Plan | None:
        """Empty ever more nodes, nearest first, so that the cost follows the job's size and not the cluster's."""
        cluster, job = self._cluster, self._job
        lack = np.min([np.where(most[demand] > 0, self._lack(demand, 0), np.inf) for demand in most], axis=0)
        if len(job.batches) == 1 and job.first.pod.constraints.device_claims:
            lack = np.maximum(lack, self._lack_of_devices())
        usable = np.lexsort((np.maximum(lack, 0), *self._domain_order(most), lack == np.inf))
        usable = usable[: np.count_nonzero(lack != np.inf)]
        for emptied in self._ever_more(usable):
            allowed = emptied & self._open
            if job.places_short(partial(count_fitting, cluster, supply=partial(self._drained_among, allowed))):
                continue
            gone = list(self._could_go(emptied))
            preferred = {demand: counts * allowed for demand, counts in free.items()}
            placements, searches = place_without(self._finder, job, gone, preferred, allowed)
            self.effort += 2 * len(gone) + SEARCH_EFFORT * searches
            if placements:
                plan = Plan(self._ledger, job, placements, [], self._terms)
                plan.awaited += sorted(self._clashing(plan, gone), key=plan.end_of)
                return plan
        return None

    def _domain_order(self, most: dict[Demand, Integers]) -> list[Integers | Scores]:
        """Sort keys that bring a required domain's nodes together. The one that lacks the fewest places is first."""
        demand, wanted = max(self._job.demands.items(), key=lambda entry: (bool(entry[0].topology), entry[1]))
        if not demand.topology:
            return []
        level, wanted = required_levels(self._cluster, demand)[0], min(wanted, self._job.missing)
        lasting = feasible(self._cluster.table, self._cluster.pod_sets.filters(self._job.first.pod)) & level.nodes
        shares = np.minimum(1 - self._lack(demand, 0), most[demand]) * lasting
        lack = np.maximum(wanted - level.sums(shares), 0)
        return [
            level.domains,
            np.where(level.totals(most[demand] * lasting) < wanted, np.inf, lack).take(level.domains),
        ]

    def _ever_more(self, rows: Integers) -> Iterator[Mask]:
        table, count = self._cluster.table, 1
        while count < GROWTH * len(rows):
            nodes = ~table.everywhere()
            nodes[rows[:count]] = True
            yield nodes
            count *= GROWTH
        # A pod on a node that is of no use to the job can still repel it from a whole zone.
        if len(rows) < len(table.nodes) and not self._job.first.pod.constraints.required_node:
            yield table.everywhere()

    def _drained_among(self, nodes: Mask, resource: str) -> Integers:
        room: Integers = self._drained(resource) * nodes
        return room

    def _could_go(self, nodes: Mask) -> Iterator[PodInfo]:
        """The job's affinity needs the pods that it selects, and its pod set holds it to a domain, so those stay."""
        job, table = self._job, self._cluster.table
        peers = (self._ledger.pods[batch.pods.first].pod.constraints.peers for batch in job.batches)
        wanted = [term for each in peers if each for term in each.affinity]
        pod_sets = set(job.first.pod.constraints.pod_sets)
        for row in np.flatnonzero(nodes).tolist():
            for info in self._ledger.residents.get(table.nodes[row].name, ()):
                theirs = info.pod.constraints
                stays = theirs.lifelong or info in self._staying or not pod_sets.isdisjoint(theirs.pod_sets)
                if not (stays or any(selects(term, info.pod) for term in wanted)):
                    yield info

    def _clashing(self, plan: Plan, gone: list[PodInfo]) -> Iterator[PodInfo]:
        hosts, has_peers = self._cluster.table.hosts, any(each.pod.constraints.peers for each in plan.placements)
        masks: dict[Hashable, Mask | None] = {}  # Thousands of pods may go, and most are alike.
        for info in gone:
            pod = info.pod
            if not has_peers and pod.constraints is UNCONSTRAINED:
                continue
            if (key := self._cluster.signature_of(pod)) not in masks:
                masks[key] = plan.clashes_with(pod)
            if (barred := masks[key]) is not None and barred[hosts[info.node].row]:
                yield info
