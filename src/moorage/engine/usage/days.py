"""Usage by calendar day, in UTC. A day is counted from 1970."""

from collections.abc import Iterator, Mapping
from datetime import UTC, date, datetime

from moorage.config.queues.schema import Period
from moorage.engine.core.account import Account

DAY_S = 86400
DAYS_KEPT = 400
RECALLED_DAYS = 62  # For a half-life that has just been set. It also covers any budget's period.

Used = Mapping[str, int]  # Amounts times seconds, by resource. Never changed in place.
Rows = dict[Account, Used]


def day_of(moment_s: float) -> int:
    return int(moment_s // DAY_S)


def date_of(day: int) -> date:
    return datetime.fromtimestamp(day * DAY_S, UTC).date()


def day_on(when: date) -> int:
    return (when - date_of(0)).days


def period_around(day: int, period: Period) -> range:
    today = date_of(day)
    match period:
        case Period.DAY:
            return range(day, day + 1)
        case Period.WEEK:
            return range(monday := day - today.weekday(), monday + 7)
        case Period.MONTH:
            first = day - today.day + 1
            return range(first, day_on(date_of(first + 31).replace(day=1)))


def by_day(from_s: int, to_s: int) -> Iterator[tuple[int, int, int]]:
    """A span of time cut at each midnight: the day, and where the part begins and ends."""
    while from_s < to_s:
        day = from_s // DAY_S
        until_s = min((day + 1) * DAY_S, to_s)
        yield day, from_s, until_s
        from_s = until_s


def used_between(amounts: Mapping[str, int], from_s: int, to_s: int) -> Used:
    """In whole numbers. For a share of a device, what one span loses by rounding the next makes up."""
    return {name: amount * to_s // 1 - amount * from_s // 1 for name, amount in amounts.items()}


def plus(used: Used, amounts: Used) -> Used:
    total = dict(used)
    for name, amount in amounts.items():
        total[name] = total.get(name, 0) + amount
    return total
