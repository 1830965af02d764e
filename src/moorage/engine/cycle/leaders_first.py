"""A leading gang has its turn before the batch that is due, unless that has a higher priority."""

from moorage.engine.controllers.gangs.registry import Gangs
from moorage.engine.core.pod_info import PodInfo
from moorage.engine.pending.pending import Pending
from moorage.engine.placement.precedence import has_priority
from moorage.queues.scheduling_queue import Batch


class LeadersFirst:
    def __init__(self, infos: dict[str, PodInfo], pending: Pending, gangs: Gangs) -> None:
        self._pods, self._pending, self._gangs = infos, pending, gangs
        self._batches: list[Batch] = []  # The senior leader's come last.

    def leader_or(self, due: Batch) -> Batch:
        if self._pending.has_opened:
            self._pending.has_opened = False
            batches = (each for gang in reversed(self._gangs.leaders) for each in gang.batches)
            self._batches = list(filter(self._has_hope, batches))
        while self._batches and not self._has_hope(self._batches[-1]):
            self._batches.pop()
        if not self._batches:
            return due
        first, rival = self._pods[due.pods.first], self._pods[self._batches[-1].pods.first]
        if has_priority(first, rival) or first.pod.constraints.required_node:
            return due
        self._pending.line.wake(self._batches[-1])
        return self._batches[-1]

    def clear(self) -> None:
        self._batches.clear()

    def _has_hope(self, batch: Batch) -> bool:
        return bool(batch.pods) and not (batch.is_parked and batch.pool and self._pending.line.is_shut(batch.pool))
