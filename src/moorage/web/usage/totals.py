"""Adding usage up, in short steps.

A year of a large cluster is millions of rows. Archived days never change, so their sums are cached month by month.
"""

from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterable
from itertools import groupby
from typing import NamedTuple, TypeVar, cast

from aiohttp import web

from moorage.engine.view import Account, Reading, Used, date_of
from moorage.web.pacing.steps import PART, Steps
from moorage.web.usage.question import Selection

CACHED_ROWS_MAX = 150_000  # About 50 MB. That holds every month of 10,000 users.
CACHED_MONTHS_MAX = 1000

_Name = TypeVar("_Name", bound=Hashable)

Sums = dict[_Name, dict[str, int]]
Namer = Callable[[int, Account], _Name]  # Gives the row for a day and an account. Equal ones must name alike.


class _Month(NamedTuple):
    packed: list[bytes]  # What the sums were made from. An administrator may have mended a day since.
    sums: Sums[Hashable]


class Totals:
    def __init__(self) -> None:
        self._months = OrderedDict[Hashable, _Month]()  # The one that was used last comes last.
        self._rows = 0

    def of(self, reading: Reading, days: range, selection: Selection, name_of: Namer[_Name]) -> Steps[Sums[_Name]]:
        totals: Sums[_Name] = {}
        archived = sorted(day for day in reading.archived_days if day in days and day not in reading.open_days)
        for _, month in groupby(archived, lambda day: date_of(day).replace(day=1)):
            sums = yield from self._of_archived(reading, tuple(month), selection, name_of)
            yield from _add(totals, sums.items())
        rows = reading.rows(frozenset(days).difference(archived))
        yield from _add(totals, _named(rows, selection, name_of))
        return totals

    def _of_archived(
        self, reading: Reading, days: tuple[int, ...], selection: Selection, name_of: Namer[_Name]
    ) -> Steps[Sums[_Name]]:
        key, packed = (days, selection, name_of), [reading.archived_days[day] for day in days]
        if (month := self._months.get(key)) is None or month.packed != packed:
            month = _Month(packed, {})
            for day in days:
                yield from _add(month.sums, _named(reading.settled_rows((day,)), selection, name_of))
        self._keep(key, month)
        return cast("Sums[_Name]", month.sums)

    def _keep(self, key: Hashable, month: _Month) -> None:
        if (before := self._months.pop(key, None)) is not None:
            self._rows -= len(before.sums)
        self._months[key], self._rows = month, self._rows + len(month.sums)
        while self._rows > CACHED_ROWS_MAX or len(self._months) > CACHED_MONTHS_MAX:
            self._rows -= len(self._months.popitem(last=False)[1].sums)


TOTALS = web.AppKey("usage totals", Totals)


def _named(
    rows: Iterable[tuple[int, Account, Used]], selection: Selection, name_of: Namer[_Name]
) -> Iterable[tuple[_Name, Used] | None]:
    """A row that is left out still comes as None, so that skipping many rows has its pauses too."""
    return ((name_of(day, account), used) if selection.includes(account) else None for day, account, used in rows)


def _add(sums: Sums[_Name], rows: Iterable[tuple[_Name, Used] | None]) -> Steps[None]:
    for count, row in enumerate(rows):
        if row is not None:
            name, used = row
            if (total := sums.get(name)) is None:
                sums[name] = dict(used)
            else:
                for resource, amount in used.items():
                    total[resource] = total.get(resource, 0) + amount
        if count % PART == 0:
            yield
