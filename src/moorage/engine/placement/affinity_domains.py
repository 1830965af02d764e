"""The domains that could hold a gang whose pod affinity keeps its members together, such as the racks with room."""

from collections.abc import Iterator, Sequence

import numpy as np

from moorage.engine.placement.alike import Alike
from moorage.fit.changes import NODES
from moorage.fit.choice import NoChoice
from moorage.fit.cluster import Cluster
from moorage.fit.demand import places_apart
from moorage.fit.peers.domains import has_label
from moorage.fit.table import Mask, Scores
from moorage.model.peers import PodTerm
from moorage.model.refusal import Reason, Refusal


class AffinityDomains:
    """The first member decides the domain for the rest, and its best node may be in one that is too small."""

    def __init__(self, cluster: Cluster, kinds: Sequence[Alike], affinity: Sequence[PodTerm], needed: int) -> None:
        followers = [kind for kind in kinds if kind.peers.affinity == affinity]
        leaders = [kind for kind in kinds if kind.peers.affinity != affinity and kind.may_match(affinity)]
        self.tied = dict.fromkeys([*followers, *leaders])
        follow_one_pod = sum(len(kind.members) for kind in leaders) == 1 and not any(
            kind.may_match(affinity) for kind in followers
        )
        has_spares = sum(len(kind.members) for kind in kinds) > needed
        # Otherwise the tied members might also fit across several domains.
        self.is_exhaustive = not leaders or (follow_one_pod and not has_spares)
        self._cluster, self._affinity, self._needed = cluster, affinity, needed
        keys = (term.topology_key for term in affinity)
        self._key = max(keys, key=lambda key: len(cluster.table.label(key).codes))
        self._label = cluster.table.label(self._key)
        self._members, self._room = self._count(kinds)

    def __iter__(self) -> Iterator[Mask]:
        """The nodes of each domain where a count finds enough places, the roomiest domain first."""
        codes = np.flatnonzero(self._members >= self._needed)
        for code in codes[np.argsort(-self._room[codes], kind="stable")]:
            yield self._label.column == code

    @property
    def short(self) -> int:
        """How many members are sure to be left over."""
        return max(self._needed - int(self._members.max(initial=0)), 0) if self.is_exhaustive else 0

    def refusal(self) -> NoChoice:
        why = f"Pod affinity keeps the gang in one {self._key}, and none has room for it"
        return NoChoice(Refusal(Reason.UNSCHEDULABLE, why), (self._affinity[0].pods, NODES))

    def _count(self, kinds: Sequence[Alike]) -> tuple[Scores, Scores]:
        """For each domain: how many members could start at most if it were chosen, and how many places it has."""
        label, labelled = self._label, has_label(self._cluster.table, self._key)
        members, room = np.zeros(len(label.codes)), np.zeros(len(label.codes))
        for kind in kinds:
            if kind in self.tied:
                by_domain = np.bincount(
                    label.column, places_apart(self._cluster, kind.demand) * labelled, len(label.codes)
                )
                members += np.minimum(by_domain, len(kind.members))
                room += by_domain
            else:
                members += len(kind.members)
        return members, room


def affinity_domains(cluster: Cluster, kinds: Sequence[Alike], needed: int) -> AffinityDomains | None:
    """None if the members have no affinity, or pods that hold nodes have settled the domain already."""
    cluster.table.refresh()
    for kind in kinds:
        if (affinity := kind.peers.affinity) and not cluster.has_companions(affinity):
            return AffinityDomains(cluster, kinds, affinity, needed)
    return None
