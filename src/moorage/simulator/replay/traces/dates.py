"""Dates and times as people and spreadsheets write them. dateutil reads them, and is kept from guessing."""

import re
from collections.abc import Iterable
from datetime import UTC, timedelta, timezone

from dateutil import parser

from moorage.simulator.replay.traces.options import DateOrder
from moorage.simulator.replay.traces.trace import BadRowError

_MONTHS = 12
_NAME = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
# dateutil makes a date of nearly anything, durations too. So it gets only a whole date, with or without a clock time.
_DATE = re.compile(
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
    rf"(?P<date>(?P<first>\d{{1,4}}|{_NAME})(?:st|nd|rd|th)?(?P<mark>[-/., ]+)(?P<second>\d\d?|{_NAME})(?:st|nd|rd|th)?"
    r"[-/., ]+(?:\d\d?|\d{4}))(?:(?:t|,? | at )(?P<time>\d\d?:\d\d\S*(?: [a-z+-]\S*)*))?",
    re.IGNORECASE | re.ASCII,
)
_ZONE_BEFORE_OFFSET = re.compile(r"(?:utc|gmt) ?(?=[+-])", re.IGNORECASE)  # dateutil takes GMT+1 for west of GMT.


def date_in(text: str) -> re.Match[str] | None:
    return _DATE.fullmatch(text)


def date_order_in(cells: Iterable[str]) -> DateOrder | None:
    """The order that these cells prove, if they agree."""
    proven = set()
    for date in filter(None, map(date_in, cells)):
        if (pair := _day_and_month(date)) and "." not in date["mark"] and min(pair) <= _MONTHS < max(pair):
            proven.add(DateOrder.DAY_FIRST if pair[0] > _MONTHS else DateOrder.MONTH_FIRST)
    return proven.pop() if len(proven) == 1 else None


def moment_s(date: re.Match[str], order: DateOrder | None) -> int:
    """Since 1970. A time without a zone is taken as UTC."""
    pair = _day_and_month(date)
    is_day_first = bool(pair) and ("." in date["mark"] or order is DateOrder.DAY_FIRST)  # Dots put the day first.
    if pair and pair[0] != pair[1] and not is_day_first and order is None:
        raise BadRowError("the file does not settle whether the day or the month is first; give --dates dmy or mdy")
    text = f"{date['date']} {_ZONE_BEFORE_OFFSET.sub('', date['time'] or '').upper()}"
    try:
        moment = parser.parse(text, dayfirst=is_day_first, tzinfos=_zone)
    except (ValueError, ArithmeticError):
        moment = None
    # dateutil silently swaps a day and a month that do not fit the order.
    if moment is None or (
        pair and pair != ((moment.day, moment.month) if is_day_first else (moment.month, moment.day))
    ):
        raise BadRowError("there is no such date or time; write it like 2026-01-31 14:05:00 or 2026-01-31 15:05+01:00")
    return int(moment.timestamp())


def _day_and_month(date: re.Match[str]) -> tuple[int, int] | None:
    """In the order written, if the date starts with both as numbers."""
    first, second = date["first"], date["second"]
    return (int(first), int(second)) if len(first) <= len("dd") and second.isdecimal() else None


def _zone(name: str | None, offset_s: int | None) -> timezone:
    if name not in (None, "UTC", "GMT"):
        raise ValueError(name)  # An abbreviation such as CST stands for several zones.
    return timezone(timedelta(seconds=offset_s)) if offset_s else UTC
