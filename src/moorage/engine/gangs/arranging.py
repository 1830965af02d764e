"""Finding nodes for all of a gang's missing members at once, on trial."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from moorage.engine.gangs.gang import Gang
from moorage.engine.gangs.shortfall import Shortfall
from moorage.engine.record import WAITING, Record
from moorage.fit.choice import Choice
from moorage.fit.cluster import Cluster
from moorage.fit.headcount import Demand, demand_of, headcount
from moorage.fit.search import NoChoice
from moorage.fit.trial import Trial, trying
from moorage.model.counts import Counts
from moorage.queues.line import Rank
from moorage.queues.policies import pod_rank

Chooser = Callable[[Record], Choice | NoChoice]


@dataclass(frozen=True, slots=True)
class Arrangement:
    choices: dict[Record, Choice]
    short: int  # If any, then `misfits` says why.
    misfits: dict[Record, NoChoice]


def room_for(cluster: Cluster, wanting: Counts[Demand]) -> int:
    """No arrangement could seat more of these."""
    return sum(min(headcount(cluster, demand, cluster.table.free), count) for demand, count in wanting.items())


def arrange(
    cluster: Cluster, gang: Gang, choose: Chooser, *, moving: Collection[Record] = (), only: Collection[Record] = ()
) -> Arrangement:
    """It is greedy, so it can miss a tight fit. `moving` are members that would give up the nodes they hold."""
    present = Counts(gang.seated)
    with trying(cluster) as trial:
        for record in moving:
            trial.remove(record.pod, record.node, record.grants)
            present.add(record.part.role, -1)
        shortfall, candidates = gang.shortfall(present), [*(only or gang.at[WAITING]), *moving]
        choices: dict[Record, Choice] = {}
        ordered = in_seating_order(cluster, candidates, has_spares=len(candidates) > shortfall.count)
        misfits = _seat(trial, ordered, shortfall, choose, choices)
        seated = 0
        while shortfall.count and len(choices) > seated and (lonely := list(filter(_needs_company, misfits))):
            seated = len(choices)
            misfits = {each: why for each, why in misfits.items() if not _needs_company(each)}
            misfits |= _seat(trial, lonely, shortfall, choose, choices)
    return Arrangement(choices, shortfall.count, misfits)


def in_seating_order(cluster: Cluster, records: Sequence[Record], *, has_spares: bool) -> list[Record]:
    """Those with the fewest places to go come first, so that a small head does not take a worker's only node."""
    demands = {record: demand_of(record.pod) for record in records}
    kinds = dict.fromkeys(demands.values())
    places = {each: headcount(cluster, each, cluster.table.allocatable) for each in kinds} if len(kinds) > 1 else {}

    def rank(record: Record) -> Rank:
        return has_spares and -record.pod.priority, places.get(demands[record], 0), pod_rank(record.pod)

    return sorted(records, key=rank)


def _seat(
    trial: Trial, records: Sequence[Record], shortfall: Shortfall, choose: Chooser, choices: dict[Record, Choice]
) -> dict[Record, NoChoice]:
    """Returns those that found no node. It stops as soon as too few are left."""
    misfits: dict[Record, NoChoice] = {}
    refused: dict[object, NoChoice] = {}  # By batch. Room only shrinks, so one refusal speaks for the rest.
    hopeful = len(records)
    for record in records:
        if shortfall.wants(record.part.role):
            verdict = refused.get(record.batch) or choose(record)
            if isinstance(verdict, Choice):
                trial.add(record.pod, verdict.node, verdict.grants)
                shortfall.fill(record.part.role)
                choices[record] = verdict
            else:
                misfits[record] = verdict
                if record.batch is not None:
                    refused[record.batch] = verdict
        hopeful -= not (record in misfits and _needs_company(record))
        if not shortfall.count or (misfits and hopeful < shortfall.count):
            break
    return misfits


def _needs_company(record: Record) -> bool:
    """Such a pod may come to fit once other members are placed."""
    peers = record.pod.constraints.peers
    return peers is not None and bool(peers.affinity or peers.spread)
