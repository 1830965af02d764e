"""A real pod takes over a placeholder. Its room and quota are never free in between."""

from collections.abc import Iterator

from moorage.engine.cache.statement import Moment
from moorage.engine.controllers.gangs.task_groups import TaskGroupGang
from moorage.engine.controllers.nominations import Nominations
from moorage.engine.core.pod_info import PodInfo
from moorage.engine.pending.pending import Pending
from moorage.engine.placement.finder import NodeFinder
from moorage.engine.placement.reservation import Access
from moorage.fit.choice import Choice, NoChoice
from moorage.model.resources import Resources


class Swap:
    def __init__(self, pending: Pending, finder: NodeFinder, nominations: Nominations) -> None:
        self._ledger, self._cluster = finder.ledger, finder.ledger.cluster
        self._pending, self._finder, self._nominations = pending, finder, nominations

    def serve(self, gang: TaskGroupGang, info: PodInfo, first: PodInfo) -> None:
        """A pod that is larger gets one placeholder's room and what is free beside it. The others keep theirs."""
        placeholder, verdict = self.find(gang, info, first)
        if isinstance(verdict, Choice):
            gang.warn_if_outgrown(info, placeholder)
            gang.placeholders.replace(placeholder, info)
            self._nominations.nominate(info, verdict, [placeholder])
            self._nominations.pursue(info)
        else:
            for uid in info.batch.pods if info.batch else ():
                gang.warn_if_outgrown(self._ledger.pods[uid], first)
            self._pending.park_refused(info, verdict, need=gang, request=_growth(info, first))

    def find(self, gang: TaskGroupGang, info: PodInfo, first: PodInfo) -> tuple[PodInfo, Choice | NoChoice]:
        """The placeholder to replace, and the node. That is a placeholder's own if any will do."""
        for placeholder in self._worth_trying(gang, info, first):
            with self._ledger.what_if(Moment.LATER) as statement:
                statement.look_at(placeholder.node)
                statement.vacate(placeholder)
                if choice := self._finder.try_node(info, placeholder.node, Access.NOMINATED):
                    return placeholder, choice
        with self._ledger.what_if() as statement:
            statement.vacate(first)
            return first, self._finder.find_node(info)

    def _worth_trying(self, gang: TaskGroupGang, info: PodInfo, first: PodInfo) -> Iterator[PodInfo]:
        """One placeholder for each node that is eligible, and is not plainly too full."""
        table, pod, tried = self._cluster.table, info.pod, set[str]()
        eligible, extra = self._cluster.eligibility.mask(pod.node_rules), _growth(info, first).named().items()
        set_aside, leaving = self._finder.bind_failures.by_pod.get(pod.uid, ()), self._ledger.leaving_from
        bound = gang.placeholders.bound[info.membership.role]
        for placeholder in sorted(bound, key=lambda each: each.node in set_aside) if set_aside else bound:
            node = placeholder.node
            if node in tried or (row := table.row_of(node)) is None or not eligible[row]:
                continue
            tried.add(node)
            if node in leaving or all(table.hosts[node].free(name) >= amount for name, amount in extra):
                yield placeholder


def _growth(info: PodInfo, placeholder: PodInfo) -> Resources:
    return info.pod.request.beyond(placeholder.pod.request)
