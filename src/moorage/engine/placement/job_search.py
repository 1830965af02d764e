"""Finding nodes for all of a gang's missing members at once, on trial."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from moorage.engine.core.gang import Gang
from moorage.engine.core.pod_info import WAITING, PodInfo
from moorage.engine.core.shortfall import Shortfall
from moorage.fit.choice import Choice
from moorage.fit.cluster import Cluster
from moorage.fit.demand import Demand, count_fitting, demand_of
from moorage.fit.search import NoChoice
from moorage.fit.trial import Trial, trying
from moorage.model.counts import Counts
from moorage.queues.heap import Rank
from moorage.queues.policies import pod_rank

Chooser = Callable[[PodInfo], Choice | NoChoice]


@dataclass(frozen=True, slots=True)
class Placement:
    choices: dict[PodInfo, Choice]
    short: int  # If any, then `misfits` says why.
    misfits: dict[PodInfo, NoChoice]


def room_for(cluster: Cluster, wanting: Counts[Demand]) -> int:
    """No arrangement could seat more of these."""
    return sum(min(count_fitting(cluster, demand, cluster.table.free), count) for demand, count in wanting.items())


def arrange(
    cluster: Cluster, gang: Gang, choose: Chooser, *, moving: Collection[PodInfo] = (), only: Collection[PodInfo] = ()
) -> Placement:
    """It is greedy, so it can miss a tight fit. `moving` are members that would give up the nodes they hold."""
    present = Counts(gang.seated)
    with trying(cluster) as trial:
        for info in moving:
            trial.remove(info.pod, info.node, info.grants)
            present.add(info.membership.role, -1)
        shortfall, candidates = gang.shortfall(present), [*(only or gang.at[WAITING]), *moving]
        choices: dict[PodInfo, Choice] = {}
        ordered = in_placing_order(cluster, candidates, has_spares=len(candidates) > shortfall.count)
        misfits = _seat(trial, ordered, shortfall, choose, choices)
        seated = 0
        while shortfall.count and len(choices) > seated and (lonely := list(filter(_needs_company, misfits))):
            seated = len(choices)
            misfits = {each: why for each, why in misfits.items() if not _needs_company(each)}
            misfits |= _seat(trial, lonely, shortfall, choose, choices)
    return Placement(choices, shortfall.count, misfits)


def in_placing_order(cluster: Cluster, infos: Sequence[PodInfo], *, has_spares: bool) -> list[PodInfo]:
    """Those with the fewest places to go come first, so that a small head does not take a worker's only node."""
    demands = {info: demand_of(info.pod) for info in infos}
    kinds = dict.fromkeys(demands.values())
    places = {each: count_fitting(cluster, each, cluster.table.allocatable) for each in kinds} if len(kinds) > 1 else {}

    def rank(info: PodInfo) -> Rank:
        return has_spares and -info.pod.priority, places.get(demands[info], 0), pod_rank(info.pod)

    return sorted(infos, key=rank)


def _seat(
    trial: Trial, infos: Sequence[PodInfo], shortfall: Shortfall, choose: Chooser, choices: dict[PodInfo, Choice]
) -> dict[PodInfo, NoChoice]:
    """Returns those that found no node. It stops as soon as too few are left."""
    misfits: dict[PodInfo, NoChoice] = {}
    refused: dict[object, NoChoice] = {}  # By batch. Room only shrinks, so one refusal speaks for the rest.
    hopeful = len(infos)
    for info in infos:
        if shortfall.wants(info.membership.role):
            verdict = refused.get(info.batch) or choose(info)
            if isinstance(verdict, Choice):
                trial.add(info.pod, verdict.node, verdict.grants)
                shortfall.fill(info.membership.role)
                choices[info] = verdict
            else:
                misfits[info] = verdict
                if info.batch is not None:
                    refused[info.batch] = verdict
        hopeful -= not (info in misfits and _needs_company(info))
        if not shortfall.count or (misfits and hopeful < shortfall.count):
            break
    return misfits


def _needs_company(info: PodInfo) -> bool:
    """Such a pod may come to fit once other members are placed."""
    peers = info.pod.constraints.peers
    return peers is not None and bool(peers.affinity or peers.spread)
