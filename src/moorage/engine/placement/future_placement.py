"""Placing a job on the cluster as it would be once some pods have gone."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, repeat

from moorage.engine.core.job import Job
from moorage.engine.core.pod_info import PodInfo
from moorage.engine.placement.finder import NodeFinder
from moorage.engine.placement.job_search import place_job
from moorage.engine.placement.plans import KEPT
from moorage.engine.placement.reservation import Access
from moorage.fit.choice import Choice, NoChoice
from moorage.fit.cluster import Cluster
from moorage.fit.demand import Demand, demand_of
from moorage.fit.rule import Filter
from moorage.fit.search import feasible
from moorage.fit.table import Integers, Mask
from moorage.model.constraints import UNCONSTRAINED

SEARCH_EFFORT = 4  # A search for one node takes about as long as moving so many pods on trial.
EFFORT_FREE = 500  # A plan that takes no more effort can be made afresh at every change.
BACKOFF_PER_EFFORT_S = 0.0005  # After a larger one there is a pause, which keeps planning to about 1% of a core.


def backoff_s(effort: int) -> float:
    return BACKOFF_PER_EFFORT_S * effort if effort > EFFORT_FREE else 0


def is_count_exact(cluster: Cluster, job: Job) -> bool:
    """Whether its pods are all alike, and no rule but room and eligibility touches them."""
    pod = job.first.pod
    is_simple = len(job.batches) == 1 and pod.constraints is UNCONSTRAINED
    return is_simple and len(cluster.filters(pod)) == len(cluster.local_filters(pod))


def place_on_rows(cluster: Cluster, job: Job, rows: Iterable[int]) -> dict[PodInfo, str]:
    """For a job whose count is exact: one member for each row given. Empty if there are too few."""
    nodes = cluster.table.nodes
    placements = {info: nodes[row].name for info, row in zip(job.members, rows, strict=False)}
    return placements if len(placements) == job.missing else {}


def each_place(counts: Integers, most: int) -> Iterator[int]:
    """The first rows, each as many times as it has places."""
    rows = counts.nonzero()[0][:most]
    return chain.from_iterable(map(repeat, rows.tolist(), counts[rows].tolist()))


def place_without(
    finder: NodeFinder, job: Job, gone: Iterable[PodInfo], preferred: Mapping[Demand, Integers], allowed: Mask
) -> tuple[dict[PodInfo, str], int]:
    """With every filter. Returns the placements, which are empty if the job does not fit, and the count of searches.

    `preferred` says, for each kind of member, how many to try on each node first. It is used up.
    """
    table, searches = finder.ledger.cluster.table, 0

    def find_among(nodes: Mask, info: PodInfo, within: Sequence[Filter]) -> Choice | NoChoice:
        return finder.find_node(info, Access.UNRESTRICTED, [Filter.fixed(KEPT, nodes), *within], diagnoses=False)

    def find(info: PodInfo, within: Sequence[Filter]) -> Choice | NoChoice:
        nonlocal searches
        searches += 1
        left = preferred[demand_of(info.pod)]
        first = feasible(table, within) & (left > 0)
        if first.any() and isinstance(found := find_among(first, info, within), Choice):
            left[table.hosts[found.node].row] -= 1
            return found
        return find_among(allowed, info, within)

    with finder.ledger.what_if() as statement:
        statement.release_abandoned(finder.ledger.abandoned)
        for info in gone:
            statement.remove(info)
        placement = place_job(finder, job, find, among=allowed)
    return {} if placement.short else {info: choice.node for info, choice in placement.choices.items()}, searches
