"""Quotas as they would stand if some pods had started and others had gone."""

from collections.abc import Callable, Iterable
from operator import attrgetter

from moorage.model.resources import Resources, Tally
from moorage.queues.application import Application
from moorage.queues.quota import OverLimit, Quota

Part = Callable[[Quota], Tally]
NOMINATED_PART: Part = attrgetter("nominated")
LEAVING_PART: Part = attrgetter("leaving")


class QuotaView:
    """A quota is copied when it is first changed, so a view changes nothing and can be kept while the engine runs."""

    def __init__(self, without: Part | None = None) -> None:
        """`without` is a part of what is allocated that is to count as free."""
        self._without = without
        self._copies: dict[Quota, Quota] = {}
        self._started: set[Application] = set()

    def fork(self, limits: Iterable[Quota]) -> "QuotaView":
        """A view of these limits as they stand here. Changes to it leave this view alone."""
        fork = QuotaView(self._without)
        fork._copies = {each: self._copy(each).copy() for each in limits}
        fork._started = set(self._started)
        return fork

    def copy(self) -> "QuotaView":
        return self.fork(self._copies)

    def over_limit(self, application: Application, request: Resources) -> OverLimit | None:
        for quota in application.limits:
            copy = self._copy(quota) if self._without else self._copies.get(quota, quota)
            if over := copy.check(request, needs_slot=self._needs_slot(application, quota)):
                return OverLimit(quota, over.resource, over.wanted, over.used, over.limit, counts_waiting=True)
        return None

    def charge(self, application: Application, request: Resources) -> None:
        for quota in application.limits:
            copy = self._copy(quota)
            copy.allocated.add(request)
            copy.running += self._needs_slot(application, quota)
        self._started.add(application)

    def refund(self, application: Application, request: Resources, sign: int = 1) -> None:
        """The application keeps its slots."""
        for quota in application.limits:
            self._copy(quota).allocated.add(request, -sign)

    def finish(self, application: Application) -> None:
        """Its last pod has gone, and so have its slots."""
        for quota in application.limits:
            self._copy(quota).running -= not self._needs_slot(application, quota)

    def _copy(self, quota: Quota) -> Quota:
        if (copy := self._copies.get(quota)) is None:
            copy = self._copies[quota] = quota.copy()
            if self._without is not None:
                copy.allocated.add(self._without(quota).total(), -1)
        return copy

    def _needs_slot(self, application: Application, quota: Quota) -> bool:
        return application not in self._started and application.needs_slot_of(quota)
