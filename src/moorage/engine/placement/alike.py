"""A job's members, grouped so that a search need not try those that are interchangeable in every order."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from functools import cached_property

from msgspec.structs import replace

from moorage.engine.core.pod_info import PodInfo
from moorage.fit.cluster import Cluster
from moorage.fit.demand import demand_of
from moorage.fit.peers.domains import has_label
from moorage.fit.table import NodeTable
from moorage.model.peers import PeerRules, PodTerm
from moorage.model.pod import Pod


class Alike:
    """Members that fit the same nodes, and do the same to a node once they are on it."""

    def __init__(self, members: Sequence[PodInfo]) -> None:
        self.members = members
        self.pod, self.role = members[0].pod, members[0].membership.role
        self.demand = demand_of(self.pod)
        self.peers = self.pod.constraints.peers or PeerRules()

    @property
    def has_claims(self) -> bool:
        return self.pod.constraints.has_volumes or bool(self.pod.constraints.device_claims)

    @cached_property
    def loner(self) -> Pod:
        """The pod without the rules that another member's arrival could satisfy."""
        peers = replace(self.peers, affinity=(), spread=())
        return replace(self.pod, constraints=replace(self.pod.constraints, peers=peers))

    def may_match(self, affinity: Sequence[PodTerm]) -> bool:
        """Whether these members could be the companions that the affinity asks for."""
        return affinity[0].pods.takes_in(self.pod.namespace, self.pod.labels, in_doubt=True)

    def waits_for(self, other: "Alike") -> bool:
        """Whether placing one of the others could open a node to these."""
        if not (affinity := self.peers.affinity) or self.peers.spread:
            return bool(self.peers.spread)
        # Members of one clique only ever join a domain that is open to all of them already.
        return other.may_match(affinity) and not (other.peers.affinity == affinity and self.may_match(affinity))

    def topology_keys(self, table: NodeTable) -> list[str]:
        """The labels through which a member on one node bears on a member on another."""
        apart = (term.topology_key for term in self.peers.anti_affinity)
        spread = (each.term.topology_key for each in self.peers.spread)
        return [*(key for key in apart if not _names_each_node(table, key)), *spread]


def group_alike(cluster: Cluster, infos: Iterable[PodInfo]) -> list[Alike]:
    """A batch's signature may be out of date, so it is worked out again."""
    groups = defaultdict[Hashable, list[PodInfo]](list)
    for info in infos:
        groups[cluster.signature_of(info.pod), info.membership.role, info.batch].append(info)
    return [Alike(members) for members in groups.values()]


def _names_each_node(table: NodeTable, key: str) -> bool:
    return len(table.label(key).codes) == len(table.nodes) and bool(has_label(table, key).all())
