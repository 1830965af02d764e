"""Values as Go reads them. Python's own parsers, and `durationpy`, also take forms that YuniKorn would refuse."""

import re
from decimal import Decimal

_INT64_LIMIT = 2**63
_INTEGER = re.compile(r"[+-]?0*[0-9]{1,19}")
_LENGTH_MAX = 100

_TRUE = ("1", "t", "T", "true", "True", "TRUE")
_FALSE = ("0", "f", "F", "false", "False", "FALSE")

_UNITS_NS = {
    "ns": 1,
    "us": 10**3,
    "\N{MICRO SIGN}s": 10**3,
    "\N{GREEK SMALL LETTER MU}s": 10**3,
    "ms": 10**6,
    "s": 10**9,
    "m": 60 * 10**9,
    "h": 3600 * 10**9,
}
_TERM = re.compile(rf"([0-9]+(?:\.[0-9]*)?|\.[0-9]+)({'|'.join(_UNITS_NS)})")
_DURATION = re.compile(rf"[+-]?(?:0|(?:{_TERM.pattern})+)")

_PADDING = " \t\r\n\N{NO-BREAK SPACE}\N{BYTE ORDER MARK}"


class BadValueError(ValueError):
    """The message says what would have been right, and completes "Write ..."."""


def trimmed(text: str) -> str:
    """Without what editors and `--from-file` leave around a value."""
    return text.strip(_PADDING)


def boolean(text: str) -> bool:
    if text not in _TRUE + _FALSE:
        raise BadValueError("true or false")
    return text in _TRUE


def is_integer(text: str) -> bool:
    return len(text) <= _LENGTH_MAX and bool(_INTEGER.fullmatch(text)) and -_INT64_LIMIT <= int(text) < _INT64_LIMIT


def integer(text: str) -> int:
    if not is_integer(text):
        raise BadValueError("a whole number")
    return int(text)


def duration_s(text: str) -> float:
    if len(text) > _LENGTH_MAX or not _DURATION.fullmatch(text):
        raise BadValueError("a duration such as 90s or 1h30m, in the units ns, us, ms, s, m and h")
    size_ns = sum(int(Decimal(number) * _UNITS_NS[unit]) for number, unit in _TERM.findall(text))
    if size_ns >= _INT64_LIMIT:
        raise BadValueError("a duration of less than 292 years")
    return (-size_ns if text.startswith("-") else size_ns) / 10**9
