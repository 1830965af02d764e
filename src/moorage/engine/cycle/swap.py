"""A real pod takes over a placeholder. Its room and quota are never free in between."""

from collections.abc import Iterator

from msgspec.structs import replace

from moorage.engine.cache.ledger import Ledger
from moorage.engine.controllers.gangs.task_groups import TaskGroupGang
from moorage.engine.controllers.nominations import Nominations
from moorage.engine.core.pod_info import PodInfo
from moorage.engine.pending.pending import Pending
from moorage.engine.placement.job_search import Chooser
from moorage.engine.writers.binding.binder import Binder
from moorage.fit.choice import Choice, choose_on
from moorage.fit.search import NoChoice
from moorage.fit.trial import trying
from moorage.model.resources import Resources
from moorage.queues.scheduling_queue import Batch


class Swap:
    def __init__(
        self, ledger: Ledger, pending: Pending, nominations: Nominations, binder: Binder, choose: Chooser
    ) -> None:
        self._ledger, self._cluster, self._pending = ledger, ledger.cluster, pending
        self._nominations, self._binder, self._choose = nominations, binder, choose

    def serve(self, gang: TaskGroupGang, batch: Batch, info: PodInfo, first: PodInfo) -> None:
        """A pod that is larger gets one placeholder's room and what is free beside it. The others keep theirs."""
        placeholder, verdict = self.find(gang, info, first)
        if isinstance(verdict, Choice):
            gang.placeholders.replace(placeholder, info)
            self._nominations.promise(info, verdict, [placeholder])
            self._nominations.pursue(info)
        else:
            self._pending.stall(batch, gang, replace(info.pod, request=_growth(info, first)), verdict)

    def find(self, gang: TaskGroupGang, info: PodInfo, first: PodInfo) -> tuple[PodInfo, Choice | NoChoice]:
        """On the node of a placeholder if any will do, and otherwise wherever there is room."""
        for placeholder in self._worth_trying(gang, info, first):
            with trying(self._cluster) as trial:
                self._ledger.look_ahead(trial, placeholder.node, [placeholder])
                if choice := choose_on(self._cluster, info.pod, placeholder.node):
                    return placeholder, choice
        with trying(self._cluster) as trial:
            trial.remove(first.pod, first.node)
            return first, self._choose(info)

    def _worth_trying(self, gang: TaskGroupGang, info: PodInfo, first: PodInfo) -> Iterator[PodInfo]:
        """One for each node that is eligible, and is not plainly too full."""
        table, pod, tried = self._cluster.table, info.pod, set[str]()
        eligible, extra = self._cluster.eligibility.mask(pod.node_rules), _growth(info, first).named().items()
        set_aside, leaving = self._binder.bind_failures.set_aside(pod.uid), self._ledger.leaving_from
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
