"""A real pod takes over a placeholder. Its room and quota are never free in between."""

from collections.abc import Iterator

from msgspec.structs import replace

from moorage.engine.binding.binder import Binder
from moorage.engine.gangs.arranging import Chooser
from moorage.engine.gangs.task_groups import TaskGroupGang
from moorage.engine.holds import Holds
from moorage.engine.ledger import Ledger
from moorage.engine.record import Record
from moorage.engine.waiting import Waiting
from moorage.fit.choice import Choice, choose_on
from moorage.fit.search import NoChoice
from moorage.fit.trial import trying
from moorage.model.resources import Resources
from moorage.queues.turns import Batch


class Swapper:
    def __init__(self, ledger: Ledger, waiting: Waiting, holds: Holds, binder: Binder, choose: Chooser) -> None:
        self._ledger, self._cluster, self._waiting = ledger, ledger.cluster, waiting
        self._holds, self._binder, self._choose = holds, binder, choose

    def serve(self, gang: TaskGroupGang, batch: Batch, record: Record, first: Record) -> None:
        """A pod that is larger gets one placeholder's room and what is free beside it. The others keep theirs."""
        placeholder, verdict = self.find(gang, record, first)
        if isinstance(verdict, Choice):
            gang.placeholders.replace(placeholder, record)
            self._holds.promise(record, verdict, [placeholder])
            self._holds.pursue(record)
        else:
            self._waiting.stall(batch, gang, replace(record.pod, request=_growth(record, first)), verdict)

    def find(self, gang: TaskGroupGang, record: Record, first: Record) -> tuple[Record, Choice | NoChoice]:
        """On the node of a placeholder if any will do, and otherwise wherever there is room."""
        for placeholder in self._worth_trying(gang, record, first):
            with trying(self._cluster) as trial:
                self._ledger.look_ahead(trial, placeholder.node, [placeholder])
                if choice := choose_on(self._cluster, record.pod, placeholder.node):
                    return placeholder, choice
        with trying(self._cluster) as trial:
            trial.remove(first.pod, first.node)
            return first, self._choose(record)

    def _worth_trying(self, gang: TaskGroupGang, record: Record, first: Record) -> Iterator[Record]:
        """One for each node that is eligible, and is not plainly too full."""
        table, pod, tried = self._cluster.table, record.pod, set[str]()
        eligible, extra = self._cluster.eligibility.mask(pod.node_rules), _growth(record, first).named().items()
        set_aside, leaving = self._binder.setbacks.set_aside(pod.uid), self._ledger.leaving_from
        bound = gang.placeholders.bound[record.part.role]
        for placeholder in sorted(bound, key=lambda each: each.node in set_aside) if set_aside else bound:
            node = placeholder.node
            if node in tried or (row := table.row_of(node)) is None or not eligible[row]:
                continue
            tried.add(node)
            if node in leaving or all(table.hosts[node].free(name) >= amount for name, amount in extra):
                yield placeholder


def _growth(record: Record, placeholder: Record) -> Resources:
    return record.pod.request.beyond(placeholder.pod.request)
