"""Finding the best node that passes some filters, or saying why there is none."""

from collections.abc import Collection, Iterator, Sequence

import numpy as np

from moorage.fit.choice import NO_NODE, NoChoice
from moorage.fit.cluster import Cluster
from moorage.fit.devices.search import GpuRequest
from moorage.fit.diagnosis import Diagnosis
from moorage.fit.preferences import Score, points
from moorage.fit.room import too_large
from moorage.fit.rule import ALL, Filter
from moorage.fit.table import Mask, NodeTable, Scores
from moorage.fit.topology.closeness import closeness
from moorage.model.node import Node
from moorage.model.pod import Pod
from moorage.model.refusal import Reason, Refusal

_SUSPECT, _SET_ASIDE = 1e-30, 1e-60  # Each is below any score of the class before it, however overbooked the node.


def best_node(
    cluster: Cluster,
    pod: Pod,
    filters: Sequence[Filter],
    set_aside: Collection[str],
    wishes: Sequence[Score] = (),
    gpus: GpuRequest | None = None,
    *,
    diagnoses: bool = True,
) -> Node | NoChoice:
    """Of the nodes that pass every filter, the one that the pod prefers, and then the one with the best score.

    Suspect nodes come after all others, and those set aside last of all, in the order given.
    """
    table = cluster.table
    if not table.nodes:
        return NoChoice(Refusal(Reason.UNSCHEDULABLE, "The cluster has no nodes"))

    scores = table.scores
    if table.capacity.others and cluster.packing.applies():
        scores = _packed(cluster, pod, filters, gpus)
    if cluster.node_score is not None and (own := cluster.node_score(pod, table)) is not None:
        values, places = np.unique(own, return_inverse=True)
        scores = (places + scores) / len(values)  # In the same range as before, and the old scores break ties.
    if weighted := cluster.scorer.of(pod, wishes):
        mask = feasible(table, filters)
        scores = (scores + points(weighted, mask)) * mask if mask.any() else scores
    if pod.constraints.pod_sets and np.count_nonzero(mask := feasible(table, filters)) > 1:
        scores = (scores + closeness(cluster, pod, mask) * scores.max()) * mask
    if set_aside or cluster.suspects.by_node:
        scores = _demoted(cluster, scores.copy(), set_aside)
    return first_to_pass(table, filters, scores) or (_account_for(cluster, pod, filters) if diagnoses else NO_NODE)


def first_to_pass(table: NodeTable, filters: Sequence[Filter], scores: Scores) -> Node | None:
    """The node with the highest score above zero that passes every filter.

    The best node usually passes, and testing one row is ten times cheaper than a scan. So a filter scans all the nodes
    only after it has refused the best remaining one.
    """
    while scores[row := int(scores.argmax())]:
        if (failed := first_failed(table, filters, row)) is None:
            return table.nodes[row]
        if failed.confirm:
            confirmations = [filter_.confirm for filter_ in filters if filter_.confirm]
            nodes = (table.nodes[each] for each in _best_first(scores * feasible(table, filters)))
            return next((node for node in nodes if all(confirm(node) for confirm in confirmations)), None)
        scores = scores * failed.passes(ALL)
    return None


def first_failed(table: NodeTable, filters: Sequence[Filter], row: int) -> Filter | None:
    for filter_ in filters:
        if not filter_.passes(row) or (filter_.confirm and not filter_.confirm(table.nodes[row])):
            return filter_
    return None


def feasible(table: NodeTable, filters: Sequence[Filter]) -> Mask:
    """The nodes that pass the filters' scans. A costly filter has yet to confirm them."""
    mask = table.everywhere()
    for filter_ in filters:
        mask &= filter_.passes(ALL)
    return mask


def _packed(cluster: Cluster, pod: Pod, filters: Sequence[Filter], gpus: GpuRequest | None) -> Scores:
    scores, mask = cluster.table.scores, feasible(cluster.table, filters)
    return cluster.packing.ordered(scores, mask, pod.request, gpus) if np.count_nonzero(mask) > 1 else scores


def _best_first(scores: Scores) -> Iterator[int]:
    if scores[best := int(scores.argmax())]:
        yield best  # Most searches stop here, before the sort.
        rows = np.flatnonzero(scores)
        yield from rows[np.argsort(-scores[rows], kind="stable")][1:].tolist()


def _demoted(cluster: Cluster, scores: Scores, set_aside: Collection[str]) -> Scores:
    if cluster.suspects.by_node:
        scores[cluster.suspects.column > 0] *= _SUSPECT
    for place, name in enumerate(set_aside, 1):
        if (row := cluster.table.row_of(name)) is not None and scores[row]:
            scores[row] = _SET_ASIDE / place
    return scores


def _account_for(cluster: Cluster, pod: Pod, filters: Sequence[Filter]) -> NoChoice:
    diagnosis, summary = Diagnosis(cluster.table, pod, filters), f"0/{len(cluster.table.nodes)} nodes fit"
    advice = ""
    if cluster.advises:
        remedy = cluster.devices.extended.fault(pod) or next(diagnosis.advice(), "")
        advice = f"{too_large(cluster.table, pod.request)} {remedy}".strip()
    return NoChoice(Refusal(Reason.UNSCHEDULABLE, summary, diagnosis.obstacles, advice), tuple(diagnosis.wakes_on))
