"""How usage is stored. Users keep this format, so any change to it needs a new version and a migration.

The *checkpoint* is one ConfigMap. It has all usage of its own day up to `asOf`, the decayed usage and the recent run
times. Days that are over move to the *archives*, numbered ConfigMaps that hold as many days as fit. Each part is one
gzipped JSON document in `binaryData`.
"""

import re
import zlib
from collections import Counter
from collections.abc import Callable, Sequence
from datetime import date, datetime
from typing import Annotated, NamedTuple, TypeVar

import msgspec

from moorage.config.queues.schema import ROOT
from moorage.engine.core.account import Account
from moorage.engine.usage.days import Rows, Used, date_of, day_of, day_on, plus
from moorage.model.config_map import ConfigMap
from moorage.model.meta import YEAR_9999_S, timestamp

VERSION = "1"
DEFAULT_NAME = "moorage-yunikorn-usage"
OTHERS = "(others)"  # No user or namespace can have this name.

# A ConfigMap holds 1 MiB. So a checkpoint has room for its three parts, and the archives for all days that are kept.
PART_BYTES_MAX = 200 * 2**10
ARCHIVE_BYTES_MAX = 4 * PART_BYTES_MAX
ARCHIVES_MAX = 110
ROWS_MAX = 12_000  # More would not fit a part, and would take too long to try.

FAIR_SHARE, RUN_TIMES = "fair-share.json.gz", "run-times.json.gz"

_UNPACKED_BYTES_MAX = 32 * 2**20
_RESOURCES_MAX = 100  # In a day that is too large even with all its rows merged.
_GZIP = 31
_DAY_KEY = re.compile(r"([0-9]{4}-[0-9]{2}-[0-9]{2})\.json\.gz")

_Part = TypeVar("_Part")

DecayedRow = tuple[str, str, int, dict[str, float]]  # A queue, a user or nobody, a time, and the usage at that time.
RunRow = tuple[str, str, str, int, list[int]]  # A `Likeness`, and its last run times.
_Moment = Annotated[datetime, msgspec.Meta(tz=True)]
_DayRow = tuple[str, str, str, str, dict[str, int]]


class UnreadableError(ValueError):
    """The message completes a sentence about a ConfigMap."""


class FairSharePart(msgspec.Struct, frozen=True):
    queues: list[str] = []  # Those that had a half-life.
    rows: list[DecayedRow] = []


class Checkpoint(NamedTuple):
    as_of_s: int
    rows: Rows
    fair_share: FairSharePart
    run_times: list[RunRow]


def names_of(name: str) -> tuple[str, ...]:
    """The checkpoint's, and then the archives'. They are fixed, so that access rules can list them."""
    return name, *(f"{name}-{number}" for number in range(1, ARCHIVES_MAX + 1))


def key_of(day: int) -> str:
    return f"{date_of(day)}.json.gz"


def pack(part: object) -> bytes:
    return zlib.compress(msgspec.json.encode(part), 4, _GZIP)


def pack_most(rows: Sequence[object], part_with: Callable[[Sequence[object]], object]) -> bytes:
    """A part with as many of the first rows as fit."""
    rows = rows[:ROWS_MAX]
    while len(packed := pack(part_with(rows))) > PART_BYTES_MAX and rows:
        rows = rows[: len(rows) * 3 // 4]
    return packed


def pack_day(rows: Rows) -> bytes:
    """While it is too large, the smallest rows give up their user and namespace. A queue's total stays right."""
    own = min(len(rows), ROWS_MAX)
    while len(packed := _pack_rows(merged := _merged(rows, own))) > PART_BYTES_MAX:
        if not own:
            total: Used = {}
            for used in merged.values():
                total = plus(total, used)
            return _pack_rows({Account(ROOT, OTHERS, OTHERS): dict(list(total.items())[:_RESOURCES_MAX])})
        own = own * 3 // 4
    return packed


def unpack_day(packed: bytes) -> Rows:
    return {Account(*row[:4]): row[4] for row in _unpack(packed, list[_DayRow])}


def checkpoint_data(as_of_s: int) -> dict[str, str]:
    return {"version": VERSION, "asOf": timestamp(as_of_s)}


def read_checkpoint(stored: ConfigMap) -> Checkpoint:
    _check_version(stored)
    try:
        as_of_s = int(msgspec.convert(stored.data.get("asOf"), _Moment).timestamp())
    except (msgspec.ValidationError, OverflowError):
        raise UnreadableError("has no valid asOf") from None
    parts = stored.binary_data
    if not 0 <= as_of_s < YEAR_9999_S or not parts.keys() >= {key_of(day_of(as_of_s)), FAIR_SHARE, RUN_TIMES}:
        raise UnreadableError("lacks a part")
    rows = unpack_day(parts[key_of(day_of(as_of_s))])
    return Checkpoint(as_of_s, rows, _unpack(parts[FAIR_SHARE], FairSharePart), _unpack(parts[RUN_TIMES], list[RunRow]))


def read_archive(stored: ConfigMap) -> dict[int, bytes]:
    """Its days, still packed."""
    _check_version(stored)
    try:
        keys = ((_DAY_KEY.fullmatch(key), packed) for key, packed in stored.binary_data.items())
        return {day_on(date.fromisoformat(key[1])): packed for key, packed in keys if key}
    except ValueError:
        raise UnreadableError("has a part that is of no real date") from None


def _check_version(stored: ConfigMap) -> None:
    if (version := stored.data.get("version", "")) != VERSION:
        raise UnreadableError(f"is of version {version[:20]!r}, and this Moorage reads only version {VERSION}")


def _unpack(packed: bytes, form: type[_Part]) -> _Part:
    unpacker = zlib.decompressobj(_GZIP)
    try:
        text = unpacker.decompress(packed, _UNPACKED_BYTES_MAX)
        if not unpacker.eof:
            raise UnreadableError("has a part that is cut off, or too large")
        return msgspec.json.decode(text, type=form)
    except (zlib.error, msgspec.DecodeError, UnicodeDecodeError) as error:
        raise UnreadableError(f"has a damaged part ({error})") from None


def _pack_rows(rows: Rows) -> bytes:
    return pack([(*account, used) for account, used in sorted(rows.items())])


def _merged(rows: Rows, own: int) -> Rows:
    """Only the largest rows stay their own. A row's size is its largest share of any resource's total."""
    if own >= len(rows):
        return rows
    totals = Counter[str]()
    for used in rows.values():
        totals.update(used)
    order = sorted(rows, key=lambda each: -max((n / (totals[name] or 1) for name, n in rows[each].items()), default=0))
    merged = {account: rows[account] for account in order[:own]}
    for account in order[own:]:
        others = account._replace(user=OTHERS, namespace=OTHERS)
        merged[others] = plus(merged.get(others, {}), rows[account])
    return merged
