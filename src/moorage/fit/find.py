"""A pod's node, volumes and devices, found in one step."""

from collections.abc import Collection, Sequence
from functools import partial

from msgspec.structs import replace

from moorage.fit.choice import Choice, NoChoice
from moorage.fit.claims import device_search, volume_search
from moorage.fit.cluster import Cluster
from moorage.fit.devices.search import DeviceSearch
from moorage.fit.rule import BlockedError, Filter
from moorage.fit.search import best_node, first_failed
from moorage.fit.storage.binding import VolumeSearch
from moorage.model.node import Node
from moorage.model.pod import Pod
from moorage.model.refusal import Refusal


def choose(
    cluster: Cluster, pod: Pod, set_aside: Collection[str] = (), extra: Sequence[Filter] = (), *, diagnoses: bool = True
) -> Choice | NoChoice:
    """The extra filters come last, so that they are blamed only for nodes that the pod would otherwise have had."""
    try:
        filters = cluster.filters(pod)
        if pod.constraints.claims or pod.constraints.device_claims:
            return _choose_with_claims(cluster, pod, filters, set_aside, extra, diagnoses=diagnoses)
    except BlockedError as blocked:
        return NoChoice(Refusal(blocked.reason, str(blocked)), blocked.wakes_on, blocked=True)
    found = best_node(cluster, pod, [*filters, *extra] if extra else filters, set_aside, diagnoses=diagnoses)
    return found if isinstance(found, NoChoice) else Choice(found.name)


def choose_on(cluster: Cluster, pod: Pod, node: str, extra: Sequence[Filter] = ()) -> Choice | None:
    """Like `choose`, with one node to choose from."""
    table = cluster.table
    try:
        filters = [*cluster.filters(pod), *extra]
        if (row := table.row_of(node)) is None or first_failed(table, filters, row):
            return None
        if not (pod.constraints.claims or pod.constraints.device_claims):
            return Choice(node)
        volumes, devices = volume_search(cluster, pod, keep_pins=False), device_search(cluster, pod)
        if first_failed(table, [*volumes.filters, *devices.filters], row):
            return None
        return _granted(table.nodes[row], volumes, devices)
    except BlockedError:
        return None


def _choose_with_claims(
    cluster: Cluster,
    pod: Pod,
    filters: Sequence[Filter],
    set_aside: Collection[str],
    extra: Sequence[Filter],
    *,
    diagnoses: bool,
) -> Choice | NoChoice:
    """Provisioning may be under way on a selected node, so that node is kept unless the pod cannot use it."""
    volumes, devices = volume_search(cluster, pod), device_search(cluster, pod)
    wishes, gpus = devices.wishes(), devices.gpu_request()
    search = partial(best_node, cluster, pod, set_aside=set_aside, wishes=wishes, gpus=gpus, diagnoses=diagnoses)
    found = search([*filters, *volumes.filters, *devices.filters, *extra])
    if (pinned := volumes.loosely_pinned) and (isinstance(found, NoChoice) or found.name in set_aside):
        volumes = volume_search(cluster, pod, keep_pins=False)
        found = search([*filters, *volumes.filters, *devices.filters, *extra])
    if isinstance(found, NoChoice):
        return replace(found, stale_pins=pinned, stale_allocations=devices.in_the_way(found.refusal))
    return _granted(found, volumes, devices)


def _granted(node: Node, volumes: VolumeSearch, devices: DeviceSearch) -> Choice:
    volume_grants = volumes.grants_on(node)
    assert volume_grants is not None
    return Choice(node.name, (*volume_grants, *devices.grants_on(node)))
