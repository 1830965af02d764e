"""Dates and times as people and spreadsheets write them."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime

from moorage.simulator.replay.traces.options import DateOrder
from moorage.simulator.replay.traces.trace import BadRowError

_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {name[:size]: number for number, name in enumerate(_MONTH_NAMES.split(), 1) for size in (3, 4, 9)}
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
_TIME = (
    r"(?:(?:t|,? | at )(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,]\d+)?)?"
    r" ?(?P<half>[ap]m)? ?(?:z|utc|gmt)? ?(?P<offset>[+-]\d\d(?::?\d\d)?)?)?"
)
_YEAR, _DAY = r"(?P<year>\d{4}|\d\d)", r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_SPELLINGS = [
    re.compile(_WEEKDAY + date + _TIME, re.IGNORECASE | re.ASCII)
    for date in (
        rf"(?P<year>\d{{4}})[-/.](?P<month>\d\d?)[-/.]{_DAY}",
        rf"{_DAY}\. ?(?P<month>\d\d?)\. ?{_YEAR}",  # Whoever writes dots puts the day first.
        rf"(?P<first>\d\d?)[-/](?P<next>\d\d?)[-/]{_YEAR}",
        rf"{_DAY}\.?[- /](?P<month>[a-z]{{3,9}})[.,]?[- /]{_YEAR}",
        rf"(?P<month>[a-z]{{3,9}})\.? {_DAY},? {_YEAR}",
    )
]
_MONTH_MAX = _HALF_DAY_H = 12
_CENTURY_TURNS_AT = 69  # As in POSIX.


def date_parts(text: str) -> dict[str, str] | None:
    """None for what does not look like a date."""
    found = next(filter(None, (spelling.fullmatch(text) for spelling in _SPELLINGS)), None)
    return found.groupdict("") if found else None


def date_order_in(cells: Iterable[str]) -> DateOrder | None:
    """The one that these cells prove, if they agree."""
    proven = set()
    for parts in filter(None, map(date_parts, cells)):
        if "first" in parts and (int(parts["first"]) > _MONTH_MAX) != (int(parts["next"]) > _MONTH_MAX):
            proven.add(DateOrder.DAY_FIRST if int(parts["first"]) > _MONTH_MAX else DateOrder.MONTH_FIRST)
    return proven.pop() if len(proven) == 1 else None


def moment_s(parts: dict[str, str], order: DateOrder | None) -> int:
    """Since 1970. A time without a zone is taken as UTC."""
    year, hour = int(parts["year"]), int(parts["hour"] or 0)
    if len(parts["year"]) == len("yy"):
        year += 1900 if year >= _CENTURY_TURNS_AT else 2000
    if parts["half"] and hour <= _HALF_DAY_H:
        hour = hour % _HALF_DAY_H + (_HALF_DAY_H if parts["half"].lower() == "pm" else 0)
    month, day = _month_and_day(parts, order)
    try:
        zone = datetime.fromisoformat(f"2000-01-01T00:00{parts['offset']}").tzinfo if parts["offset"] else UTC
        moment = datetime(year, month, day, hour, int(parts["minute"] or 0), int(parts["second"] or 0), tzinfo=zone)
    except ValueError:
        raise BadRowError("there is no such date or time; write it like 2026-01-31 14:05:00") from None
    return int(moment.timestamp())


def _month_and_day(parts: dict[str, str], order: DateOrder | None) -> tuple[int, int]:
    if "first" not in parts:
        month = parts["month"].lower()
        return int(month) if month.isdecimal() else _MONTHS.get(month, 0), int(parts["day"])
    first, second = int(parts["first"]), int(parts["next"])
    if order is None and first != second:
        raise BadRowError("the file does not settle whether the day or the month is first; give --dates dmy or mdy")
    return (second, first) if order is DateOrder.DAY_FIRST else (first, second)
