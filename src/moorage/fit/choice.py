"""A pod's node and volumes, found in one step."""

from collections.abc import Collection

from msgspec import Struct
from msgspec.structs import replace

from moorage.fit.cluster import Cluster
from moorage.fit.rule import BlockedError, Check
from moorage.fit.search import NoChoice, best_node, first_failed
from moorage.fit.storage.binding import VolumeSearch
from moorage.fit.storage.inventory import VolumeGrant
from moorage.model.kinds import STORAGE_KINDS
from moorage.model.pod import Pod
from moorage.model.refusal import Refusal


class Choice(Struct, frozen=True):
    node: str
    grants: tuple[VolumeGrant, ...] = ()


def choose(cluster: Cluster, pod: Pod, set_aside: Collection[str] = ()) -> Choice | NoChoice:
    try:
        checks = cluster.checks(pod)
        if pod.constraints.claims:
            return _choose_with_volumes(cluster, pod, checks, set_aside)
    except BlockedError as blocked:
        return NoChoice(Refusal(blocked.reason, str(blocked)), blocked.wakes_on, blocked=True)
    found = best_node(cluster, pod, checks, set_aside)
    return found if isinstance(found, NoChoice) else Choice(found.name)


def every_check(cluster: Cluster, pod: Pod) -> list[Check]:
    """All that a node must pass, as kube-scheduler would judge it. Raises `BlockedError` if no node could do."""
    checks = cluster.checks(pod)
    if pod.constraints.claims:
        cluster.require(STORAGE_KINDS)
        checks += VolumeSearch(cluster.table, cluster.storage, pod).checks
    return checks


def objection(cluster: Cluster, pod: Pod, node: str) -> str | None:
    """Why a pod that holds a node would not be given it now. Its grants are judged by whoever waits for them."""
    if cluster.node(node) is None:
        return "the node is gone"
    cluster.vacate(pod, node)
    try:
        failed = first_failed(cluster.table, cluster.checks(pod), cluster.table.hosts[node].row)
    except BlockedError as blocked:
        return str(blocked)
    finally:
        cluster.occupy(pod, node)
    return f"the node is now one {failed.obstacle}" if failed else None


def _choose_with_volumes(
    cluster: Cluster, pod: Pod, checks: list[Check], set_aside: Collection[str]
) -> Choice | NoChoice:
    """Provisioning may be under way on a selected node, so that is kept unless it does not fit, or failed the pod."""
    cluster.require(STORAGE_KINDS)
    search = VolumeSearch(cluster.table, cluster.storage, pod)
    found = best_node(cluster, pod, checks + search.checks, set_aside)
    if (pinned := search.loosely_pinned) and (isinstance(found, NoChoice) or found.name in set_aside):
        search = VolumeSearch(cluster.table, cluster.storage, pod, keep_pins=False)
        found = best_node(cluster, pod, checks + search.checks, set_aside)
    if isinstance(found, NoChoice):
        return replace(found, stale_pins=pinned)
    grants = search.grants_on(found)
    assert grants is not None
    return Choice(found.name, grants)
