"""Finding nodes for all of a job's members at once, on trial.

A greedy pass gives each member its best node, and that places most gangs. If it fails, the search tries each domain
that could hold a gang with pod affinity, and then backtracks over members and nodes. `effort.py` bounds those two.
Members that ask for a topology go through `topology_search.py` before any of that.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import takewhile

import numpy as np
from msgspec.structs import replace

from moorage.engine.cache.ledger import Ledger
from moorage.engine.cache.statement import Statement
from moorage.engine.core.job import Job
from moorage.engine.core.pod_info import PodInfo
from moorage.engine.core.shortfall import Shortfall
from moorage.engine.core.topics import RESERVED
from moorage.engine.placement.affinity_domains import affinity_domains
from moorage.engine.placement.alike import Alike, group_alike
from moorage.engine.placement.backtracking import Backtracking, confined_to
from moorage.engine.placement.effort import Effort, Find
from moorage.engine.placement.finder import NodeFinder
from moorage.engine.placement.topology_search import OpenNodes, TopologySearch
from moorage.fit.changes import NODES
from moorage.fit.choice import Choice, NoChoice
from moorage.fit.cluster import Cluster
from moorage.fit.demand import Demand, count_fitting, demand_of, places
from moorage.fit.devices.extended import DEVICE_FREED
from moorage.fit.rule import Filter
from moorage.fit.table import Mask, NodeTable
from moorage.fit.topology.shortage import why_no_domain
from moorage.model.refusal import Reason, Refusal
from moorage.queues.heap import Rank
from moorage.queues.policies import pod_key

BACKOFF_PER_MEMBER_S = 0.01  # After a search that the count let through has failed. It keeps those to 1% of a core.
BACKOFF_PER_STEP_S = 0.005


@dataclass(frozen=True, slots=True)
class Placement:
    choices: dict[PodInfo, Choice]
    short: int  # If any, then `choices` is as far as the greedy pass got, and `misfits` says why it stopped.
    misfits: dict[PodInfo, NoChoice]
    steps: float = 0  # Spent after the greedy pass.
    no_domain: str = ""  # Why not, if a required topology is the obstacle.

    @property
    def backoff_s(self) -> float:
        """How long to wait before a search that has failed is repeated."""
        return BACKOFF_PER_MEMBER_S * len(self.choices) + BACKOFF_PER_STEP_S * self.steps


def place_job(
    finder: NodeFinder, job: Job, find: Find | None = None, *, among: Mask | None = None, only: Collection[PodInfo] = ()
) -> Placement:
    """The cluster is left as it was. The choices are in an order in which each member passes its filters.

    `find` searches for one member, by default with ordinary access. A `find` of one's own comes with the nodes `among`
    which it searches, if those are known. `only` leaves the gang's other candidates out.
    """
    shortfall = job.gang.shortfall() if job.gang else Shortfall(1, {}, {}, 0)
    return place_members(finder, list(only or job.candidates), shortfall, find, among)


def place_members(
    finder: NodeFinder,
    candidates: list[PodInfo],
    shortfall: Shortfall,
    find: Find | None = None,
    among: Mask | None = None,
) -> Placement:
    """Likewise, for pods that need not have been submitted."""
    ledger, cluster = finder.ledger, finder.ledger.cluster
    open_nodes: OpenNodes = (
        finder.unreserved if find is None else lambda _: cluster.table.everywhere() if among is None else among
    )
    find = find or (lambda info, within: finder.find_node(info, within=within))
    ordered = in_placing_order(cluster, candidates, has_spares=len(candidates) > shortfall.count)
    if no_domain := _without_any_domain(cluster, ordered, shortfall):
        return no_domain
    if any(info.pod.constraints.pod_sets for info in ordered) and (
        settled := _place_by_topology(finder, ordered, shortfall, find, open_nodes)
    ):
        return settled
    greedy = _place_greedily(ledger, ordered, shortfall, find, {})
    if not greedy.short or not greedy.misfits or len(ordered) == 1:
        return greedy
    effort = Effort(find, len(cluster.table.nodes))
    if choices := _search(ledger, ordered, shortfall, greedy.misfits, effort):
        return Placement(choices, 0, {}, effort.steps)
    # A change to anything that ended a branch could let the job in.
    misfits = {info: replace(why, wakes_on=(*why.wakes_on, *effort.wakes_on)) for info, why in greedy.misfits.items()}
    return Placement(greedy.choices, greedy.short, misfits, effort.steps)


def in_placing_order(cluster: Cluster, infos: Sequence[PodInfo], *, has_spares: bool) -> list[PodInfo]:
    """Those with the fewest nodes to go to come first, so that a small head does not take a worker's only node."""

    def freedom(demand: Demand) -> tuple[int, ...]:
        nodes_now = int(np.count_nonzero(places(cluster, demand, cluster.table.free)))
        places_ever = count_fitting(cluster, demand, cluster.table.allocatable)
        return nodes_now, places_ever, -demand.request.cpu, -demand.request.memory

    demands = {info: demand_of(info.pod) for info in infos}
    kinds = dict.fromkeys(demands.values())
    freedoms = {each: freedom(each) for each in kinds} if len(kinds) > 1 else {}

    def rank(info: PodInfo) -> Rank:
        return has_spares and -info.pod.priority, freedoms.get(demands[info], ()), pod_key(info.pod)

    return sorted(infos, key=rank)


def _without_any_domain(cluster: Cluster, infos: Sequence[PodInfo], shortfall: Shortfall) -> Placement | None:
    """A count spares the greedy pass from filling a whole domain, only to find it too small."""
    if shortfall.count < 2 or not any(map(_depends_on_peers, infos)):
        return None
    domains = affinity_domains(cluster, group_alike(cluster, infos), shortfall.count)
    if domains is None or not domains.short:
        return None
    return Placement({}, domains.short, {next(iter(domains.tied)).members[-1]: domains.refusal()})


def _place_by_topology(
    finder: NodeFinder, infos: Sequence[PodInfo], shortfall: Shortfall, find: Find, open_nodes: OpenNodes
) -> Placement | None:
    """None if it has found no placement, and no proof that there is none."""
    ledger, cluster, needed = finder.ledger, finder.ledger.cluster, shortfall.copy().take(list(infos))
    members = [info for info in needed if info.pod.constraints.pod_sets]
    with ledger.what_if() as statement:
        search = TopologySearch(finder, statement, find, open_nodes)
        kinds = group_alike(cluster, infos)
        for kind in kinds if len(kinds) == 1 or len(infos) == shortfall.count else ():
            count = min(len(kind.members), shortfall.count)
            if kind.demand.topology and (why := why_no_domain(cluster, kind.demand, count, search.places_for(kind))):
                topics = NODES, RESERVED, DEVICE_FREED, *kind.pod.constraints.pod_sets
                refusal = Refusal(Reason.UNSCHEDULABLE, "No domain has room for the gang", advice=why)
                return Placement({}, count, {kind.members[0]: NoChoice(refusal, topics)}, no_domain=why)
        if not (members and search.place(members)):
            return None
        left = shortfall.copy()
        for info in members:
            left.fill(info.membership.role)
        rest = _place_greedily(ledger, [info for info in infos if info not in search.choices], left, find, {})
    return None if rest.short else Placement(search.choices | rest.choices, 0, {}, search.effort.steps)


def _search(
    ledger: Ledger, infos: Sequence[PodInfo], shortfall: Shortfall, misfits: Collection[PodInfo], effort: Effort
) -> dict[PodInfo, Choice] | None:
    cluster, table = ledger.cluster, ledger.cluster.table
    kinds = group_alike(cluster, infos)
    is_greedy_exact = len(kinds) == 1 and _has_no_wrong_node(table, kinds[0])
    if len(kinds) > 1:
        kinds = [kind for kind in kinds if not (kind.members[0] in misfits and _fits_nowhere(kind.members[0], effort))]
    if sum(len(kind.members) for kind in kinds) < shortfall.count:
        return None
    backtracking, anywhere = Backtracking(ledger, kinds, effort), dict.fromkeys(kinds, table.everywhere())
    if domains := affinity_domains(cluster, kinds, shortfall.count):
        tied = [info for kind in domains.tied for info in kind.members]
        for nodes in takewhile(lambda _: effort.allows(1), domains):
            confined = _place_greedily(
                ledger, infos, shortfall, effort.find, dict.fromkeys(tied, (confined_to(nodes),))
            )
            if not confined.short:
                return confined.choices
        for nodes in () if is_greedy_exact else takewhile(lambda _: effort.allows(shortfall.count), domains):
            if choices := backtracking.run(shortfall, anywhere | dict.fromkeys(domains.tied, nodes)):
                return choices
        if domains.is_exhaustive:
            return None
    return None if is_greedy_exact else backtracking.run(shortfall, anywhere)


def _has_no_wrong_node(table: NodeTable, kind: Alike) -> bool:
    """Whether as many of these members fit, within a domain of their affinity, whichever nodes they choose."""
    return (
        not (kind.has_claims or kind.pod.constraints.pod_sets)
        and len(kind.peers.affinity) <= 1
        and len(set(kind.topology_keys(table))) <= 1
    )


def _fits_nowhere(info: PodInfo, effort: Effort) -> bool:
    """Even alone, as when its claim is missing. Backtracking would learn that anew in every branch."""
    return not _depends_on_peers(info) and effort.allows(1) and isinstance(effort.find(info, ()), NoChoice)


def _place_greedily(
    ledger: Ledger,
    infos: Sequence[PodInfo],
    shortfall: Shortfall,
    find: Find,
    within: Mapping[PodInfo, Sequence[Filter]],
) -> Placement:
    def find_within(info: PodInfo) -> Choice | NoChoice:
        return find(info, within.get(info, ()))

    shortfall, choices, placed = shortfall.copy(), dict[PodInfo, Choice](), 0
    with ledger.what_if() as statement:
        misfits = _place_each(statement, infos, shortfall, find_within, choices)
        while shortfall.count and len(choices) > placed and (retries := list(filter(_depends_on_peers, misfits))):
            placed = len(choices)
            misfits = {each: why for each, why in misfits.items() if not _depends_on_peers(each)}
            misfits |= _place_each(statement, retries, shortfall, find_within, choices)
    return Placement(choices, shortfall.count, misfits)


def _place_each(
    statement: Statement,
    infos: Sequence[PodInfo],
    shortfall: Shortfall,
    find: Callable[[PodInfo], Choice | NoChoice],
    choices: dict[PodInfo, Choice],
) -> dict[PodInfo, NoChoice]:
    """Returns those that found no node. It stops as soon as too few are left."""
    misfits: dict[PodInfo, NoChoice] = {}
    refused: dict[object, NoChoice] = {}  # By batch. Room only shrinks, so one refusal speaks for the rest.
    hopeful = len(infos)
    for info in infos:
        if shortfall.wants(info.membership.role):
            verdict = refused.get(info.batch) or find(info)
            if isinstance(verdict, Choice):
                statement.add(info, verdict)
                shortfall.fill(info.membership.role)
                choices[info] = verdict
            else:
                misfits[info] = verdict
                if info.batch is not None:
                    refused[info.batch] = verdict
        hopeful -= not (info in misfits and _depends_on_peers(info))
        if not shortfall.count or (misfits and hopeful < shortfall.count):
            break
    return misfits


def _depends_on_peers(info: PodInfo) -> bool:
    """Such a pod may come to fit once other members are placed."""
    peers = info.pod.constraints.peers
    return peers is not None and bool(peers.affinity or peers.spread)
