"""A pod's node, volumes and devices, found in one step."""

from collections.abc import Collection, Sequence

from msgspec import Struct
from msgspec.structs import replace

from moorage.fit.cluster import Cluster, Grant
from moorage.fit.devices.search import DeviceSearch
from moorage.fit.rule import BlockedError, Filter
from moorage.fit.search import NoChoice, best_node, first_failed, first_to_pass
from moorage.fit.storage.binding import VolumeSearch
from moorage.fit.trial import trying
from moorage.model.kinds import DEVICE_KINDS, STORAGE_KINDS
from moorage.model.node import Node
from moorage.model.pod import Pod
from moorage.model.refusal import Refusal


class Choice(Struct, frozen=True):
    node: str
    grants: tuple[Grant, ...] = ()


def choose(
    cluster: Cluster, pod: Pod, set_aside: Collection[str] = (), barrier: Sequence[Filter] = ()
) -> Choice | NoChoice:
    """The barrier comes last, so that it is blamed only for nodes that the pod would otherwise have had."""
    try:
        filters = cluster.filters(pod)
        if pod.constraints.claims or pod.constraints.device_claims:
            return _choose_with_claims(cluster, pod, filters, set_aside, barrier)
    except BlockedError as blocked:
        return NoChoice(Refusal(blocked.reason, str(blocked)), blocked.wakes_on, blocked=True)
    found = best_node(cluster, pod, [*filters, *barrier] if barrier else filters, set_aside)
    return found if isinstance(found, NoChoice) else Choice(found.name)


def choose_on(cluster: Cluster, pod: Pod, node: str, barrier: Sequence[Filter] = ()) -> Choice | None:
    """Like `choose`, with one node to choose from."""
    table = cluster.table
    try:
        filters = [*cluster.filters(pod), *barrier]
        if (row := table.row_of(node)) is None or first_failed(table, filters, row):
            return None
        if not (pod.constraints.claims or pod.constraints.device_claims):
            return Choice(node)
        volumes, devices = _volume_search(cluster, pod, keep_pins=False), _device_search(cluster, pod)
        if first_failed(table, [*volumes.filters, *devices.filters], row):
            return None
        return _granted(table.nodes[row], volumes, devices)
    except BlockedError:
        return None


def all_filters(cluster: Cluster, pod: Pod) -> list[Filter]:
    """All that a node must pass, as kube-scheduler would judge it. Raises `BlockedError` if no node could do."""
    return [*cluster.filters(pod), *claim_filters(cluster, pod)]


def claim_filters(cluster: Cluster, pod: Pod) -> list[Filter]:
    return [*_volume_search(cluster, pod).filters, *_device_search(cluster, pod).filters]


def node_to_reserve(cluster: Cluster, pod: Pod, taken: Collection[str]) -> str | None:
    """A node where room is all that the pod lacks, and where that will come.

    It keeps the one it has, whose draining is under way. Otherwise it takes the one nearest to fitting, and one that is
    reserved for a pod further back only if there is no other.
    """
    table, reservations = cluster.table, cluster.reservations
    try:
        every, room = all_filters(cluster, pod), cluster.room_filters(pod)
        filters = [reservations.would_fit_drained(pod), *(filter_ for filter_ in every if filter_ not in room)]
        required = pod.constraints.required_node
        if kept := required or reservations.still_awaited(pod, taken):
            if (row := table.row_of(kept)) is not None and first_failed(table, filters, row) is None:
                return kept
            if required:
                return None
        node = first_to_pass(table, filters, reservations.appeal(pod, taken)) if table.nodes else None
    except BlockedError:
        return None
    return node.name if node else None


def objection(cluster: Cluster, pod: Pod, node: str, *, with_claims: bool) -> str | None:
    """Why a pod that holds a node would not be given it now. Claims that are half ready cannot be judged."""
    if cluster.node(node) is None:
        return "the node is gone"
    try:
        with trying(cluster) as trial:
            trial.remove(pod, node)
            filters = all_filters(cluster, pod) if with_claims else cluster.filters(pod)
            failed = first_failed(cluster.table, filters, cluster.table.hosts[node].row)
    except BlockedError as blocked:
        return str(blocked)
    return f"the node is now one {failed.obstacle}" if failed else None


def _choose_with_claims(
    cluster: Cluster, pod: Pod, filters: Sequence[Filter], set_aside: Collection[str], barrier: Sequence[Filter]
) -> Choice | NoChoice:
    """Provisioning may be under way on a selected node, so that is kept unless it does not fit, or failed the pod."""
    volumes, devices = _volume_search(cluster, pod), _device_search(cluster, pod)
    found = best_node(cluster, pod, [*filters, *volumes.filters, *devices.filters, *barrier], set_aside)
    if (pinned := volumes.loosely_pinned) and (isinstance(found, NoChoice) or found.name in set_aside):
        volumes = _volume_search(cluster, pod, keep_pins=False)
        found = best_node(cluster, pod, [*filters, *volumes.filters, *devices.filters, *barrier], set_aside)
    if isinstance(found, NoChoice):
        return replace(found, stale_pins=pinned, stale_allocations=devices.in_the_way(found.refusal))
    return _granted(found, volumes, devices)


def _granted(node: Node, volumes: VolumeSearch, devices: DeviceSearch) -> Choice:
    volume_grants = volumes.grants_on(node)
    assert volume_grants is not None
    return Choice(node.name, (*volume_grants, *devices.grants_on(node)))


def _volume_search(cluster: Cluster, pod: Pod, *, keep_pins: bool = True) -> VolumeSearch:
    if pod.constraints.claims:
        cluster.require(STORAGE_KINDS)
    return VolumeSearch(cluster.table, cluster.storage, pod, keep_pins=keep_pins)


def _device_search(cluster: Cluster, pod: Pod) -> DeviceSearch:
    if pod.constraints.device_claims:
        cluster.require(DEVICE_KINDS)
    return DeviceSearch(cluster.table, cluster.devices, pod)
