"""A leading gang has its turn before the batch that is due, unless that has a higher priority."""

from moorage.engine.gangs.registry import Gangs
from moorage.engine.precedence import has_priority
from moorage.engine.record import Record
from moorage.engine.waiting import Waiting
from moorage.queues.turns import Batch


class CuttingIn:
    def __init__(self, records: dict[str, Record], waiting: Waiting, gangs: Gangs) -> None:
        self._records, self._waiting, self._gangs = records, waiting, gangs
        self._batches: list[Batch] = []  # The senior leader's come last.

    def leader_or(self, due: Batch) -> Batch:
        if self._waiting.has_opened:
            self._waiting.has_opened = False
            batches = (each for gang in reversed(self._gangs.leaders) for each in gang.batches)
            self._batches = list(filter(self._has_hope, batches))
        while self._batches and not self._has_hope(self._batches[-1]):
            self._batches.pop()
        if not self._batches:
            return due
        first, rival = self._records[due.pods.first], self._records[self._batches[-1].pods.first]
        if has_priority(first, rival) or first.pod.constraints.required_node:
            return due
        self._waiting.turns.wake(self._batches[-1])
        return self._batches[-1]

    def clear(self) -> None:
        self._batches.clear()

    def _has_hope(self, batch: Batch) -> bool:
        return bool(batch.pods) and not (batch.asleep and batch.bucket and self._waiting.turns.is_shut(batch.bucket))
