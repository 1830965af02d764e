"""Finding nodes for all of a job's members at once, on trial."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from moorage.engine.cache.statement import Statement
from moorage.engine.core.job import Job
from moorage.engine.core.pod_info import PodInfo
from moorage.engine.core.shortfall import Shortfall
from moorage.engine.placement.finder import NodeFinder
from moorage.fit.choice import Choice, NoChoice
from moorage.fit.cluster import Cluster
from moorage.fit.demand import count_fitting, demand_of
from moorage.fit.rule import Filter
from moorage.model.counts import Counts
from moorage.queues.heap import Rank
from moorage.queues.policies import pod_key

BACKOFF_PER_MEMBER_S = 0.01  # After a search that the count let through has failed. It keeps those to 1% of a core.

Find = Callable[[PodInfo, Sequence[Filter]], Choice | NoChoice]  # The best node that also passes these filters.


@dataclass(frozen=True, slots=True)
class Placement:
    choices: dict[PodInfo, Choice]
    short: int  # If any, then `misfits` says why.
    misfits: dict[PodInfo, NoChoice]


def place_job(
    finder: NodeFinder,
    job: Job,
    find: Find | None = None,
    *,
    moving: Collection[PodInfo] = (),
    only: Collection[PodInfo] = (),
) -> Placement:
    """The search is greedy, so it can miss a tight fit.

    `find` searches for one member, by default with ordinary access. `moving` are members that would give up the nodes
    that they hold. With `only`, the gang's other candidates are left out.
    """
    find, gang = find or (lambda info, within: finder.find_node(info, within=within)), job.gang
    present = Counts(gang.placed if gang else {})
    with finder.ledger.what_if() as statement:
        for info in moving:
            statement.remove(info)
            present.add(info.membership.role, -1)
        shortfall = gang.shortfall(present) if gang else Shortfall(1, {}, {}, 0)
        candidates = [*(only or job.candidates), *moving]
        choices: dict[PodInfo, Choice] = {}
        ordered = in_placing_order(finder.ledger.cluster, candidates, has_spares=len(candidates) > shortfall.count)
        misfits = _place(statement, ordered, shortfall, find, choices)
        placed = 0
        while shortfall.count and len(choices) > placed and (retries := list(filter(_depends_on_peers, misfits))):
            placed = len(choices)
            misfits = {each: why for each, why in misfits.items() if not _depends_on_peers(each)}
            misfits |= _place(statement, retries, shortfall, find, choices)
    return Placement(choices, shortfall.count, misfits)


def in_placing_order(cluster: Cluster, infos: Sequence[PodInfo], *, has_spares: bool) -> list[PodInfo]:
    """Those with the fewest places to go come first, so that a small head does not take a worker's only node."""
    demands = {info: demand_of(info.pod) for info in infos}
    kinds = dict.fromkeys(demands.values())
    places = {each: count_fitting(cluster, each, cluster.table.allocatable) for each in kinds} if len(kinds) > 1 else {}

    def rank(info: PodInfo) -> Rank:
        return has_spares and -info.pod.priority, places.get(demands[info], 0), pod_key(info.pod)

    return sorted(infos, key=rank)


def _place(
    statement: Statement, infos: Sequence[PodInfo], shortfall: Shortfall, find: Find, choices: dict[PodInfo, Choice]
) -> dict[PodInfo, NoChoice]:
    """Returns those that found no node. It stops as soon as too few are left."""
    misfits: dict[PodInfo, NoChoice] = {}
    refused: dict[object, NoChoice] = {}  # By batch. Room only shrinks, so one refusal speaks for the rest.
    hopeful = len(infos)
    for info in infos:
        if shortfall.wants(info.membership.role):
            verdict = refused.get(info.batch) or find(info, ())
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
