"""Room for the pods that running PodGroups have yet to create, so that drivers cannot fill the cluster."""

from collections.abc import Iterator, Sequence

from moorage.engine.core.gang import Gang
from moorage.engine.core.pod_info import PodInfo
from moorage.engine.core.topics import RESERVED
from moorage.engine.core.viewer import Viewer
from moorage.engine.placement.reservation import Access, ReservationKind, kept
from moorage.fit.cluster import Cluster
from moorage.fit.rule import Filter
from moorage.model.resources import NOTHING, Resources, Tally


class MinResources(ReservationKind):
    """The room is kept in the cluster as a whole, on no particular node."""

    passed_by = frozenset((Access.DAEMONSET, Access.NOMINATED, Access.PREEMPTOR))

    def __init__(self, cluster: Cluster) -> None:
        self.owners: dict[Gang, None] = {}
        self.total = Tally()
        self._cluster = cluster

    def keep(self, gang: Gang, amounts: Resources) -> None:
        """In place of whatever was kept for the gang."""
        if amounts == gang.expected:
            return
        self.total.add(gang.expected, -1)
        self.total.add(amounts)
        self._cluster.changes.publish(RESERVED)
        gang.expected = amounts
        if amounts == NOTHING:
            del self.owners[gang]
        else:
            self.owners[gang] = None

    def would_run_short(self, request: Resources) -> bool:
        """Whether, with this gone, the cluster would have less free than is being kept."""
        table, total = self._cluster.table, self.total
        table.refresh()
        wanted = request.named().items()
        return any(total[name] and table.free(name).sum(dtype=float) < total[name] + amount for name, amount in wanted)

    def filters(self, info: PodInfo) -> Iterator[Filter]:
        if self._bars(info):
            obstacle = "whose room is needed for the minResources of running PodGroups"
            yield kept(obstacle, ~self._cluster.table.everywhere())

    def explain(self, info: PodInfo, nodes: Sequence[str], viewer: Viewer) -> str:
        return "The room that is free is needed for the minResources of running PodGroups." if self._bars(info) else ""

    def _bars(self, info: PodInfo) -> bool:
        return info.gang not in self.owners and self.would_run_short(info.pod.request)
