"""Where one pod could be in another's way for a reason other than room.

Ports, volumes, devices and neighbours cannot be counted like room, so any doubt counts as a clash.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from moorage.fit.cluster import Cluster
from moorage.fit.table import Mask
from moorage.model.constraints import Constraints
from moorage.model.peers import PodTerm
from moorage.model.pod import Pod


def clashes(cluster: Cluster, members: Iterable[Pod], planned: Mask, pod: Pod, *, is_strict: bool) -> Mask:
    """The nodes on which the pod could keep one of the members from the `planned` nodes.

    A volume, a shared device or a spread can be affected from any node. Only `is_strict` bars them all.
    """
    table, serves = cluster.table, cluster.devices.extended.serves
    barred, theirs = np.zeros_like(planned), pod.constraints
    for member in members:
        ours = member.constraints
        spread = [each.term for each in ours.peers.spread] if ours.peers else []
        both_claim = ours.device_claims and theirs.device_claims
        if (
            any(selects(term, pod) for term in spread)
            or (both_claim and (not cluster.devices.pools.are_all_local or _share_a_claim(ours, theirs)))
            or (ours.has_volumes and theirs.has_volumes)
        ):
            barred |= table.everywhere() if is_strict else planned
        # Extended resources are counted like room, but that count does not bind the claims for the same devices.
        is_mixed = (ours.device_claims and serves(pod)) or (theirs.device_claims and serves(member))
        if both_claim or is_mixed or (ours.host_ports and theirs.host_ports):
            barred |= planned
        for term in (*_repelling(member, pod), *_repelling(pod, member)):
            domains = table.label(term.topology_key).column
            barred |= np.isin(domains, domains[planned])
    return barred


def selects(term: PodTerm, pod: Pod) -> bool:
    """A namespace's labels can change, so a namespace selector is taken to pick them all."""
    return term.pods.takes_in(pod.namespace, pod.labels, in_doubt=True)


def _share_a_claim(one: Constraints, other: Constraints) -> bool:
    return not {use.key for use in one.device_claims}.isdisjoint(use.key for use in other.device_claims)


def _repelling(one: Pod, other: Pod) -> Iterator[PodTerm]:
    peers = one.constraints.peers
    return (term for term in ((*peers.anti_affinity, *peers.repels) if peers else ()) if selects(term, other))
