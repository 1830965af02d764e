"""Which usage is asked for."""

import re
from collections.abc import Mapping
from datetime import date
from typing import NamedTuple, Self

from moorage.config.queues.schema import Period
from moorage.engine.view import DAY_S, Account, Reading, Viewer, day_of, day_on, period_around
from moorage.model.errors import UserError
from moorage.model.moments import span_s
from moorage.web.usage.rows import BudgetRow


class Selection(NamedTuple):
    viewer: Viewer
    queue: str = ""  # With the queues below it.
    user: str = ""
    namespace: str = ""

    @classmethod
    def read(cls, given: Mapping[str, str], viewer: Viewer) -> Self:
        return cls(viewer, given.get("queue", "").lower(), given.get("user", ""), given.get("namespace", ""))

    def includes(self, account: Account) -> bool:
        return (
            self.viewer.sees(account.namespace)
            and self.user in ("", account.user)
            and self.namespace in ("", account.namespace)
            and is_within(account.queue, self.queue)
        )

    def is_bound_by(self, budget: BudgetRow) -> bool:
        """The budgets of the queues above count too, and so does a whole queue's for one of its users."""
        is_related = is_within(budget.queue, self.queue) or is_within(self.queue, budget.queue)
        return is_related and (not self.user or budget.user in ("", self.user))


def is_within(path: str, top: str) -> bool:
    """Queues are compared by their paths, since usage outlives them."""
    return not top or path == top or path.startswith(f"{top}.")


def days_asked(given: Mapping[str, str], reading: Reading) -> range:
    """The days on record that the query's `month`, or its `since` and `until`, touch. Raises `UserError`."""
    recorded, (since_s, until_s) = reading.days, span_s(given, reading.now_s)
    if month := given.get("month"):
        if since_s is not None or until_s is not None:
            raise UserError("month and since or until both choose the days; give only one")
        asked = _days_of_month(month, day_of(reading.now_s))
    else:
        stop = recorded.stop if until_s is None else -(-until_s // DAY_S)
        asked = range(recorded.start if since_s is None else day_of(since_s), stop)
    return range(max(asked.start, recorded.start), min(asked.stop, recorded.stop))


def _days_of_month(text: str, today: int) -> range:
    this = period_around(today, Period.MONTH)
    if text in ("this", "last"):
        return this if text == "this" else period_around(this.start - 1, Period.MONTH)
    if not re.fullmatch(r"[12][0-9]{3}-(0[1-9]|1[0-2])", text):
        raise UserError(f"month is {text[:40]!r}; write this, last, or a month such as 2026-01")
    return period_around(day_on(date.fromisoformat(f"{text}-01")), Period.MONTH)
