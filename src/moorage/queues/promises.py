"""Limits as they would stand if some waiting pods had started.

A pod that fits its limits but no node would run if there were room. Yet if a limit leaves space for two such pods and a
hundred are waiting, only two would. Only those may be shown to an autoscaler, or have a node reserved.
"""

from collections.abc import Callable
from operator import attrgetter

from moorage.model.resources import Resources, Tally
from moorage.queues.allowance import Allowance, OverLimit
from moorage.queues.application import Application

Part = Callable[[Allowance], Tally]
PROMISED_PART: Part = attrgetter("promised")
LEAVING_PART: Part = attrgetter("leaving")


class Promises:
    def __init__(self, without: Part | None = None) -> None:
        """`without` is a part of what is allocated that is to count as free."""
        self._without = without
        self._copies: dict[Allowance, Allowance] = {}
        self._started: set[Application] = set()

    def over_limit(self, application: Application, request: Resources) -> OverLimit | None:
        for allowance in application.limits:
            copy = self._copy(allowance) if self._without else self._copies.get(allowance, allowance)
            if over := copy.check(request, needs_slot=self._needs_slot(application, allowance)):
                return OverLimit(allowance, over.resource, over.wanted, over.used, over.limit, counts_promises=True)
        return None

    def make(self, application: Application, request: Resources) -> None:
        for allowance in application.limits:
            copy = self._copy(allowance)
            copy.allocated.add(request)
            copy.running += self._needs_slot(application, allowance)
        self._started.add(application)

    def give_back(self, application: Application, request: Resources, sign: int = 1) -> None:
        """The application keeps its slots."""
        for allowance in application.limits:
            self._copy(allowance).allocated.add(request, -sign)

    def _copy(self, allowance: Allowance) -> Allowance:
        if (copy := self._copies.get(allowance)) is None:
            copy = self._copies[allowance] = allowance.copy()
            if self._without is not None:
                copy.allocated.add(self._without(allowance).total(), -1)
        return copy

    def _needs_slot(self, application: Application, allowance: Allowance) -> bool:
        return application not in self._started and application.needs_slot_of(allowance)
