"""Every search for a node goes through here, so that none can overlook a reservation."""

from collections.abc import Sequence

from moorage.engine.cache.ledger import Ledger
from moorage.engine.cache.statement import Moment
from moorage.engine.core.pod_info import PodInfo
from moorage.engine.placement.advance_reservations import AdvanceReservations
from moorage.engine.placement.bind_failures import BindFailures
from moorage.engine.placement.moves import Moves
from moorage.engine.placement.reservation import Access, ReservationKind
from moorage.fit.choice import Choice, NoChoice
from moorage.fit.claims import all_filters
from moorage.fit.find import choose, choose_on
from moorage.fit.rule import BlockedError, Filter
from moorage.fit.search import feasible, first_failed
from moorage.fit.table import Mask

_ORDINARY, _UNRESTRICTED = Access.ORDINARY, Access.UNRESTRICTED


class NodeFinder:
    def __init__(
        self,
        ledger: Ledger,
        bind_failures: BindFailures,
        moves: Moves,
        advance: AdvanceReservations,
        kinds: Sequence[ReservationKind],
    ) -> None:
        """A node that several kinds keep is counted against the first."""
        self.ledger, self.bind_failures, self.moves, self.advance = ledger, bind_failures, moves, advance
        self._cluster, self._kinds = ledger.cluster, kinds
        self._owners = [kind.owners for kind in kinds]

    def find_node(
        self, info: PodInfo, access: Access = _ORDINARY, within: Sequence[Filter] = (), *, diagnoses: bool = True
    ) -> Choice | NoChoice:
        """The best node that passes the pod's filters, the reservations that bind it, and those in `within`.

        Saying why there is none costs more than the search. Turn `diagnoses` off where nobody reads the refusal.
        """
        if access is _UNRESTRICTED:
            return choose(self._cluster, info.pod, (), within, diagnoses=diagnoses)
        if info.is_replacement and (choice := self._at_destination(info, within)):
            return choice
        extra = [*self._reservation_filters(info, access), *within] if any(self._owners) else within
        set_aside = self.bind_failures.by_pod.get(info.pod.uid, ())
        return choose(self._cluster, info.pod, set_aside, extra, diagnoses=diagnoses)

    def try_node(self, info: PodInfo, node: str, access: Access) -> Choice | None:
        """Like `find_node` with one node to choose from. It saves the cost of putting a refusal into words."""
        return choose_on(self._cluster, info.pod, node, self._reservation_filters(info, access))

    def unreserved(self, info: PodInfo) -> Mask:
        """The nodes that no reservation keeps from the pod."""
        return feasible(self._cluster.table, self._reservation_filters(info, _ORDINARY))

    def objection(self, info: PodInfo, *, with_claims: bool) -> str | None:
        """Why a pod that holds a node would not be given it now. Claims that are half ready cannot be judged."""
        cluster, pod = self._cluster, info.pod
        if cluster.node(info.node) is None:
            return "the node is gone"
        try:
            with self.ledger.what_if(Moment.NOW) as statement:
                statement.look_at(info.node)
                statement.vacate(info)
                filters = all_filters(cluster, pod) if with_claims else cluster.filters(pod)
                failed = first_failed(cluster.table, filters, cluster.table.hosts[info.node].row)
        except BlockedError as blocked:
            return str(blocked)
        return f"the node is now one {failed.obstacle}" if failed else None

    @property
    def has_reservations(self) -> bool:
        return any(self._owners)

    def kinds_binding(self, info: PodInfo) -> list[ReservationKind]:
        return self._binding(info, _ORDINARY)

    def _at_destination(self, info: PodInfo, within: Sequence[Filter]) -> Choice | None:
        node = self.moves.destination_of(info)
        if not node or node in self.bind_failures.by_pod.get(info.pod.uid, ()):
            return None
        return choose_on(self._cluster, info.pod, node, [*self._reservation_filters(info, Access.MOVED), *within])

    def _reservation_filters(self, info: PodInfo, access: Access) -> list[Filter]:
        self._cluster.table.refresh()
        return [each for kind in self._binding(info, access) for each in kind.filters(info)]

    def _binding(self, info: PodInfo, access: Access) -> list[ReservationKind]:
        if access is _UNRESTRICTED:
            return []
        if info.pod.constraints.required_node and access is not Access.NOMINATED:
            access = Access.DAEMONSET
        return [kind for kind in self._kinds if kind.owners and access not in kind.passed_by]
