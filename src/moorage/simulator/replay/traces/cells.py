"""Numbers, durations and sizes as people and spreadsheets write them. Nothing that has two readings is guessed."""

import math
import re
from collections.abc import Iterable
from decimal import Decimal

from moorage.simulator.replay.traces.options import DecimalMark
from moorage.simulator.replay.traces.trace import BadRowError

SECONDS = {
    name: Decimal(size)
    for names, size in (
        ("ms millis milliseconds", "0.001"),
        ("s sec secs second seconds", "1"),
        ("m min mins minute minutes", "60"),
        ("h hr hrs hour hours", "3600"),
        ("d day days", "86400"),
    )
    for name in names.split()
}
BYTES = {"b": Decimal(1), "bytes": Decimal(1)} | {
    prefix + suffix: Decimal(base**power)
    for power, prefix in enumerate("kmgtp", 1)
    for suffix, base in (("", 1000), ("b", 1000), ("i", 1024), ("ib", 1024))
}
CORES = {"m": Decimal("0.001"), "milli": Decimal("0.001"), "millicores": Decimal("0.001"), "cores": Decimal(1)}

_MARKS = {DecimalMark.POINT: ".", DecimalMark.COMMA: ","}
_NUMBERS = {
    DecimalMark(name): re.compile(
        rf"[+-]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{group}' ]\d{{3}})+)(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][+-]?\d\d?)?"
    )
    for name, mark, group in (("point", ".", ","), ("comma", ",", "."))
}
_WITH_UNIT = re.compile(r"(.*?[\d.,]) ?([a-z]*)", re.IGNORECASE)
_CLOCK = re.compile(r"(?:(\d+)(?:-| ?d | days?,? ))?(\d+):([0-5]?\d):([0-5]?\d(?:[.,]\d+)?)")
_PART = re.compile(r"([\d.,]+) ?([a-z]+) ?")
_PARTS = re.compile(f"(?:{_PART.pattern}){{2,5}}")
_YES, _NO = ("true", "yes", "y", "1", "x"), ("false", "no", "n", "0")


def decimal_mark_in(cells: Iterable[str]) -> DecimalMark | None:
    """The one that these cells prove, if they agree."""
    numbers = (parts[1] for cell in cells if ("." in cell or "," in cell) and (parts := _WITH_UNIT.fullmatch(cell)))
    proven = {next(iter(readings)) for number in numbers if len(readings := _readings(number)) == 1}
    return proven.pop() if len(proven) == 1 else None


def number(text: str, mark: DecimalMark | None) -> Decimal:
    if text.isdecimal():
        return Decimal(text)
    readings = _readings(text)
    if not readings:
        raise BadRowError("write a number")
    if len(set(readings.values())) == 1:
        return next(iter(readings.values()))
    if mark is None:
        meanings = " or ".join(f"{each.normalize():f}" for each in sorted(readings.values()))
        raise BadRowError(f"that can mean {meanings}; give --decimal point or --decimal comma")
    return readings[mark]


def whole(text: str, mark: DecimalMark | None, least: int, most: int) -> int:
    value = number(text, mark)
    if not least <= value <= most or value != int(value):
        raise BadRowError(f"write a whole number from {least:,} to {most:,}")
    return int(value)


def amount(text: str, mark: DecimalMark | None, units: dict[str, Decimal], unit: str) -> Decimal:
    """`unit` is for a cell that has none."""
    parts = _WITH_UNIT.fullmatch(text)
    if parts is None:
        raise BadRowError("write a number")
    value, unit = number(parts[1], mark), parts[2].lower() or unit
    if unit and unit not in units:
        raise BadRowError(f"the unit {unit!r} is not known here; see docs/traces.md for those that are")
    if value < 0:
        raise BadRowError("it cannot be negative")
    return value * units[unit] if unit else value


def seconds(text: str, mark: DecimalMark | None, unit: str) -> int:
    """Rounded up."""
    text = text.lower()
    if clock := _CLOCK.fullmatch(text):
        days, hours, minutes = (int(each or 0) for each in clock.groups()[:3])
        return ((days * 24 + hours) * 60 + minutes) * 60 + math.ceil(Decimal(clock[4].replace(",", ".")))
    if re.fullmatch(r"\d+:\d\d", text):
        raise BadRowError("that can mean hours and minutes, or minutes and seconds; write h:mm:ss")
    if _PARTS.fullmatch(text):
        return math.ceil(sum(amount(part[0].strip(), mark, SECONDS, "") for part in _PART.finditer(text)))
    parts = _WITH_UNIT.fullmatch(text)
    if parts is None or not _readings(parts[1]):
        raise BadRowError("write seconds, h:mm:ss, or a duration such as 1h30m")
    return math.ceil(amount(text, mark, SECONDS, unit))


def is_number(text: str) -> bool:
    return bool(_readings(text))


def truth(text: str) -> bool:
    if text.lower() not in (*_YES, *_NO):
        raise BadRowError("write yes or no")
    return text.lower() in _YES


def _readings(text: str) -> dict[DecimalMark, Decimal]:
    return {
        name: Decimal(re.sub(rf"[^\deE+{mark}-]", "", text).replace(",", "."))
        for name, mark in _MARKS.items()
        if _NUMBERS[name].fullmatch(text)
    }
