"""How usage is stored. Users keep this format, so any change to it needs a new version and a migration.

The *checkpoint* is one ConfigMap. It has all usage of its own day up to `asOf`, the decayed usage and the recent run
times. Days that are over move to the *archives*, numbered ConfigMaps that hold as many days as fit. Each part is one
gzipped JSON document in `binaryData`.
"""

import re
import zlib
from collections.abc import Callable, Generator, Iterable, Iterator
from datetime import date, datetime
from itertools import islice
from typing import Annotated, NamedTuple, TypeVar

import msgspec

from moorage.config.queues.schema import ROOT
from moorage.engine.core.account import Account
from moorage.engine.core.action import in_steps
from moorage.engine.usage.days import Rows, Used, date_of, day_of, day_on, plus
from moorage.engine.usage.packing import GZIP, ROWS_PER_STEP, Packer
from moorage.model.config_map import ConfigMap
from moorage.model.meta import YEAR_9999_S, timestamp

VERSION = "1"
DEFAULT_NAME = "moorage-yunikorn-usage"
OTHERS = "(others)"  # No user or namespace can have this name.

# A ConfigMap holds 1 MiB. So a checkpoint has room for its three parts, and the archives for all days that are kept.
PART_BYTES_MAX = 200 * 2**10
ARCHIVE_BYTES_MAX = 4 * PART_BYTES_MAX
ARCHIVES_MAX = 110

FAIR_SHARE, RUN_TIMES = "fair-share.json.gz", "run-times.json.gz"

_UNPACKED_BYTES_MAX = 32 * 2**20
_RESOURCES_MAX = 100  # In a day that is too large even with all its rows merged.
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


def pack_fair_share(queues: list[str], rows: Iterable[DecayedRow]) -> Generator[None, None, bytes]:
    """With as many of the first rows as fit."""
    packer = Packer(b'{"queues":' + msgspec.json.encode(queues) + b',"rows":[', b"]}")
    yield from packer.take(rows, PART_BYTES_MAX)
    return packer.close()


def pack_run_times(rows: Iterable[RunRow]) -> Generator[None, None, bytes]:
    """Likewise."""
    yield from (packer := Packer()).take(rows, PART_BYTES_MAX)
    return packer.close()


def pack_day(rows: Rows) -> Generator[None, None, bytes]:
    """If it is too large, the smallest rows give up their user and namespace. A queue's total stays right."""
    if (yield from (packer := Packer()).take(_as_stored(rows.items()), PART_BYTES_MAX)):
        return packer.close()
    total = yield from _sum_by(rows.items(), lambda _: Account(ROOT, OTHERS, OTHERS))
    [whole], sizes = total.values(), dict[Account, float]()
    yield from in_steps(sizes.setdefault(account, _largest_part(used, whole)) for account, used in rows.items())
    ranked = [(account, rows[account]) for account in sorted(sizes, key=sizes.__getitem__, reverse=True)]
    yield from (packer := Packer()).take(_as_stored(ranked), PART_BYTES_MAX * 3 // 4)
    others = yield from _sum_by(ranked[packer.count :], lambda each: each._replace(user=OTHERS, namespace=OTHERS))
    if (yield from packer.take(_as_stored(others.items()), PART_BYTES_MAX)):
        return packer.close()
    yield from (packer := Packer()).take(
        [(*next(iter(total)), dict(islice(whole.items(), _RESOURCES_MAX)))], PART_BYTES_MAX
    )
    return packer.close()


def unpack_day(packed: bytes) -> Rows:
    return dict(rows_of_day(packed))


def rows_of_day(packed: bytes) -> Iterator[tuple[Account, Used]]:
    """Any damage is found by the call itself, and the rest of the work is done row by row."""
    return ((Account(*row[:4]), row[4]) for row in _unpack(packed, list[_DayRow]))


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
    unpacker = zlib.decompressobj(GZIP)
    try:
        text = unpacker.decompress(packed, _UNPACKED_BYTES_MAX)
        if not unpacker.eof:
            raise UnreadableError("has a part that is cut off, or too large")
        return msgspec.json.decode(text, type=form)
    except (zlib.error, msgspec.DecodeError, UnicodeDecodeError) as error:
        raise UnreadableError(f"has a damaged part ({error})") from None


def _as_stored(rows: Iterable[tuple[Account, Used]]) -> Iterator[tuple[object, ...]]:
    return ((*account, used) for account, used in rows)


def _sum_by(rows: Iterable[tuple[Account, Used]], key: Callable[[Account], Account]) -> Generator[None, None, Rows]:
    sums: Rows = {}
    for count, (account, used) in enumerate(rows, 1):
        sums[key(account)] = plus(sums.get(key(account), {}), used)
        if not count % ROWS_PER_STEP:
            yield
    return sums


def _largest_part(used: Used, whole: Used) -> float:
    return max((amount / (whole[name] or 1) for name, amount in used.items()), default=0)
