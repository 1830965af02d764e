"""All usage as it stood at one second. It is a copy, so it can be read in steps while the engine runs."""

from collections.abc import Callable, Container, Generator, Iterator, Mapping, Sequence
from dataclasses import dataclass

from moorage.engine.core.account import Account
from moorage.engine.usage.days import Rows, Used, by_day, day_of, plus, used_between
from moorage.engine.usage.record import UnreadableError, rows_of_day
from moorage.model.resources import Resources


@dataclass(frozen=True, slots=True)
class Reading:
    now_s: int
    archived_days: Mapping[int, bytes]
    open_days: Mapping[int, Rows]
    running: Sequence[tuple[Account, Resources, int]]  # Each has been charged up to the time given.
    by_queue: Mapping[str, Used]
    on_damage: Callable[[int], object]

    @property
    def days(self) -> range:
        """From the first that has any usage."""
        today, running = day_of(self.now_s), (day_of(since_s) for _, _, since_s in self.running)
        return range(min((today, *self.archived_days, *self.open_days, *running)), today + 1)

    def rows(self, days: Container[int]) -> Iterator[tuple[int, Account, Used]]:
        """An account can come more than once for a day, and its rows then add up."""
        yield from self.settled_rows(days)
        for account, amounts, since_s in self.running:
            for day, from_s, to_s in by_day(since_s, self.now_s):
                if day in days:
                    yield day, account, used_between(amounts.named(), from_s, to_s)

    def settled_rows(self, days: Container[int]) -> Iterator[tuple[int, Account, Used]]:
        """Without what the running pods have yet to be charged."""
        for day in sorted(each for each in self.archived_days.keys() | self.open_days.keys() if each in days):
            try:
                rows = self.open_days[day].items() if day in self.open_days else rows_of_day(self.archived_days[day])
            except UnreadableError:
                self.on_damage(day)
            else:
                yield from ((day, account, used) for account, used in rows)

    def since_start(self) -> Generator[None, None, dict[str, Used]]:
        """By leaf: what this process has charged, which only grows. Yields for each account."""
        totals = dict(self.by_queue)
        for account, amounts, since_s in self.running:
            used = used_between(amounts.named(), since_s, max(self.now_s, since_s))
            totals[account.queue] = plus(totals.get(account.queue, {}), used)
            yield
        return totals
