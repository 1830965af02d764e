"""Acting on budgets as they are used up: warnings, and parking the jobs that they now hold."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator

from moorage.engine.controllers.handle import Handle
from moorage.engine.core.account import OpenAccount
from moorage.engine.pending.pending import Pending
from moorage.engine.pending.reasons import Held
from moorage.engine.usage.budgets import Balance
from moorage.model.resources import Tally


class BudgetReview:
    def __init__(self, handle: Handle, pending: Pending) -> None:
        self.next_mark_in_s = math.inf  # From the last review until a budget reaches its warning or its end.
        self._handle, self._budgets, self._pending = handle, handle.ledger.budgets, pending

    def review(self, running: Iterable[OpenAccount]) -> Iterator[None]:
        """Yields for each small piece of work."""
        budgets, rates = self._budgets, defaultdict[Balance, Tally](Tally)
        for each in running:
            for balance in budgets.applying_to(each.account.queue, each.account.user):
                rates[balance].add(each.amounts.total())
            yield
        self.next_mark_in_s = min((balance.next_mark_in_s(rate) for balance, rate in rates.items()), default=math.inf)
        while budgets.changed:
            balance, _ = budgets.changed.popitem()
            if budgets.review(balance):
                yield from self._give_turns(balance)
            if not balance.is_warned and (warning := balance.warning()):
                balance.is_warned = True
                self._handle.configuration.warn("BudgetNearlySpent", warning)
            yield

    def release_all(self) -> None:
        """Those that are still held are parked again at their turn."""
        for reason in [each for each in self._pending.pools if isinstance(each, Held)]:
            self._pending.open(reason)

    def _give_turns(self, balance: Balance) -> Iterator[None]:
        """A job that waits for nodes would otherwise go on keeping room, preempting, and buying nodes."""
        queue = self._handle.applications.tree.find(balance.queue)
        for application in [each for below in (queue.walk() if queue else ()) for each in below.applications]:
            if balance.user in ("", application.user):
                self._pending.activate(list(self._pending.line.batches_of(application)))
                yield
