"""Limits as they would stand if some waiting pods had started.

A pod that fits its limits but no node would run if there were room. Yet if a limit leaves space for two such pods and a
hundred are waiting, only two would. Only those may be shown to an autoscaler, or have a node reserved.
"""

from moorage.model.resources import Resources
from moorage.queues.allowance import Allowance, OverLimit
from moorage.queues.application import Application


class Promises:
    def __init__(self) -> None:
        self._copies: dict[Allowance, Allowance] = {}
        self._started: set[Application] = set()

    def over_limit(self, application: Application, request: Resources) -> OverLimit | None:
        for allowance in application.limits:
            copy = self._copies.get(allowance, allowance)
            if over := copy.check(request, needs_slot=self._needs_slot(application, allowance)):
                return OverLimit(allowance, over.resource, over.wanted, over.used, over.limit, counts_promises=True)
        return None

    def make(self, application: Application, request: Resources) -> None:
        for allowance in application.limits:
            copy = self._copies.get(allowance) or self._copies.setdefault(allowance, allowance.copy())
            copy.allocated.add(request)
            copy.running += self._needs_slot(application, allowance)
        self._started.add(application)

    def _needs_slot(self, application: Application, allowance: Allowance) -> bool:
        return application not in self._started and application.needs_slot_of(allowance)
