"""Nodes that drain for a waiting pod, so that a stream of smaller pods cannot starve it."""

from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cache, reduce

import numpy as np

from moorage.engine.core.node_reservations import NodeReservations
from moorage.engine.core.pod_info import PodInfo
from moorage.engine.core.topics import RESERVED
from moorage.engine.core.viewer import Viewer
from moorage.engine.placement.precedence import precedes
from moorage.engine.placement.reservation import Access, ReservationKind
from moorage.fit.claims import all_filters
from moorage.fit.cluster import Cluster
from moorage.fit.diagnosis import in_words
from moorage.fit.rule import BlockedError, Filter
from moorage.fit.search import first_failed, first_to_pass
from moorage.fit.table import NodeTable, Scores
from moorage.model.node import Node
from moorage.model.pod import Pod
from moorage.queues.order import Order

NAMES_MAX = 3


class DaemonSetNodes(ReservationKind):
    """A DaemonSet's pod can run nowhere else, so its node bars other pods whatever their place in line."""

    passed_by = frozenset((Access.DAEMONSET, Access.NOMINATED))

    def __init__(self, table: NodeTable, reservations: NodeReservations) -> None:
        self.owners = reservations.daemonsets
        self._table, self._reservations = table, reservations

    def filters(self, info: PodInfo) -> Iterator[Filter]:
        yield _bars(self._table, self._reservations, info, self._reservations.daemonsets.__contains__)

    def explain(self, info: PodInfo, nodes: Sequence[str], viewer: Viewer) -> str:
        return _kept_for(self._reservations, nodes, viewer)


class DrainingNodes(ReservationKind):
    passed_by = frozenset((Access.DAEMONSET, Access.NOMINATED, Access.PREEMPTOR))

    def __init__(self, table: NodeTable, reservations: NodeReservations, order: Order) -> None:
        self.owners = reservations.ordinary
        self._table, self._reservations, self._order = table, reservations, order

    def filters(self, info: PodInfo) -> Iterator[Filter]:
        is_ahead = cache(lambda owner: owner in self._reservations.ordinary and precedes(owner, info, self._order))
        yield _bars(self._table, self._reservations, info, is_ahead)

    def explain(self, info: PodInfo, nodes: Sequence[str], viewer: Viewer) -> str:
        return _kept_for(self._reservations, nodes, viewer)


def reserve_node(cluster: Cluster, reservations: NodeReservations, info: PodInfo, taken: Collection[str]) -> str | None:
    """Keep a node where room is all that the pod lacks, and will come. `taken` are the nodes of the pods ahead of it.

    A pod keeps the node that is draining for it already. Otherwise it gets the one nearest to fitting, and a node that
    is reserved for a pod further back only if there is no other.
    """
    try:
        node = _node_to_reserve(cluster, reservations, info, taken)
    except BlockedError:
        return None
    if node is not None and reservations.node_of.get(info) != node:
        reservations.reserve(info, node)
    return node


def _node_to_reserve(
    cluster: Cluster, reservations: NodeReservations, info: PodInfo, taken: Collection[str]
) -> str | None:
    table, pod, own = cluster.table, info.pod, reservations.node_of.get(info, "")
    every, room = all_filters(cluster, pod), cluster.room_filters(pod)
    large_enough = (cluster.drained.free(name) >= amount for name, amount in pod.request.named().items())
    filters = [Filter.fixed("too small even when drained", reduce(np.logical_and, large_enough))]
    filters += (each for each in every if each not in room)
    required = pod.constraints.required_node
    is_awaited = own in table.hosts and own not in taken and any(_lacks(table, pod, own))
    row = table.row_of(required or own) if required or is_awaited else None
    if row is not None and first_failed(table, filters, row) is None:
        return required or own
    if required or not table.nodes:
        return None
    node = first_to_pass(table, filters, _nearness(table, reservations, pod, taken))
    return node.name if node else None


def _nearness(table: NodeTable, reservations: NodeReservations, pod: Pod, taken: Collection[str]) -> Scores:
    """Higher for a node that lacks less of what the pod asks for. Zero if it lacks nothing, or is taken."""
    scarcest = np.min([table.free(name) / amount for name, amount in pod.request.named().items()], axis=0)
    scores: Scores = np.where(scarcest < 1, 1 + scarcest, 0)
    scores[table.mask_of(reservations.owners_of)] /= 4
    scores[table.mask_of(taken)] = 0
    return scores


def _bars(table: NodeTable, reservations: NodeReservations, info: PodInfo, counts: Callable[[PodInfo], bool]) -> Filter:
    """A reservation bars only a pod that asks for something which its owner lacks there."""

    def lets_in(node: Node) -> bool:
        owners = (each for each in reservations.owners_of[node.name] if each is not info)
        rivals = (each for each in owners if any(info.pod.request[name] for name in _lacks(table, each.pod, node.name)))
        return not any(map(counts, rivals))

    return Filter.costly("reserved for a pod ahead in line", table.everywhere, lets_in, (RESERVED,))


def _lacks(table: NodeTable, pod: Pod, node: str) -> Iterator[str]:
    host = table.hosts[node]
    return (name for name, amount in pod.request.named().items() if host.free(name) < amount)


def _kept_for(reservations: NodeReservations, nodes: Sequence[str], viewer: Viewer) -> str:
    if not (owners := [owner.pod for node in nodes for owner in reservations.owners_of[node]]):
        return ""
    names = viewer.pod_names(owners)[:NAMES_MAX]
    examples = f", such as {in_words(names)}" if names else ""
    return f"Each node that it fits is being kept for a pod ahead in line{examples}."
