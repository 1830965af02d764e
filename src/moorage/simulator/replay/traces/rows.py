"""From the cells of one row to a job."""

import math
import re
from collections.abc import Callable
from decimal import Decimal
from functools import lru_cache
from typing import Any

from moorage.config.queues.schema import QUEUE_NAME, ROOT, USER_NAME
from moorage.model.meta import shared
from moorage.model.resources import CPU, MEMORY
from moorage.simulator.replay.traces import cells, dates
from moorage.simulator.replay.traces.columns import LIMIT, REQUIRED, RUN_TIME, SUBMIT, Column
from moorage.simulator.replay.traces.options import DateOrder, DecimalMark
from moorage.simulator.replay.traces.trace import PODS_MAX, BadRowError, Entry

CELL_MAX = 253  # Characters, in the columns that are read.
AMOUNT_MAX = 2**60
MEMORY_LEAST = 2**20  # A bare number below this was surely not meant as bytes.

_BLANKS = frozenset(("", "-", "\N{EN DASH}", "\N{EM DASH}"))
_UNKNOWNS = frozenset(("n/a", "na", "null", "none", "nan"))  # As good as blank, but for what every pod needs.
_ENDLESS = frozenset(("unlimited", "infinite", "inf"))
_NAMESPACE = re.compile(r"[a-z0-9](?:[a-z0-9-]{0,61}[a-z0-9])?")
_TEXTS = frozenset(("name", "queue", "user", "group", "namespace"))
_PRIORITY_LIMIT = 2**31


class RowReader:
    def __init__(self, columns: dict[int, Column], mark: DecimalMark | None, order: DateOrder | None) -> None:
        self._columns, self._mark, self._order = columns, mark, order
        self._resources = sorted(each.meaning for each in columns.values() if is_resource(each))
        self._has_dates: bool | None = None
        self._value: Callable[[Column, str], Any] = lru_cache(maxsize=4096)(self._read)  # Most cells repeat.

    def entry(self, line: int, row: list[str]) -> Entry:
        """Raises `BadRowError`, with the fault of every cell."""
        values, faults = dict[str, Any](), []
        for place, column in self._columns.items():
            text = row[place] if place < len(row) else ""
            try:
                if not _is_blank(column, text):
                    values[column.meaning] = self._value(column, text)
                elif column.meaning in REQUIRED:
                    raise BadRowError("every job needs one")  # noqa: TRY301
            except BadRowError as why:
                faults.append(f"{column.meaning} is {repr(text[:40]) if text else 'empty'}: {why}")
        if faults:
            raise BadRowError(". And ".join(faults))
        request = {name: values[name] for name in self._resources if name in values}
        return Entry(
            line,
            values.get("name") or f"line {line}",
            values[SUBMIT],
            values[RUN_TIME],
            values.get("pods", 1),
            shared(tuple(request.items())) if self._resources else ((CPU, "1"),),
            values.get(LIMIT),
            user=values.get("user", ""),
            group=values.get("group", ""),
            queue=values.get("queue", ""),
            namespace=values.get("namespace", ""),
            priority=values.get("priority", 0),
            gang=values.get("gang", True),
        )

    def _read(self, column: Column, text: str) -> object:
        if len(text) > CELL_MAX:
            raise BadRowError(f"it may have at most {CELL_MAX} characters")
        if column.meaning in _TEXTS:
            return _name(column.meaning, text)
        if is_resource(column):
            return self._quantity(column, text)
        if column.meaning in (SUBMIT, RUN_TIME, LIMIT):
            return self._time_s(column, text)
        if column.meaning == "gang":
            return cells.truth(text)
        least, most = (1, PODS_MAX) if column.meaning == "pods" else (-_PRIORITY_LIMIT, _PRIORITY_LIMIT - 1)
        return cells.whole(text, self._mark, least, most)

    def _time_s(self, column: Column, text: str) -> int | None:
        if column.meaning == SUBMIT:
            return self._submit_s(column, text)
        if column.meaning == LIMIT and text.lower() in _ENDLESS:
            return None
        time_s = cells.seconds(text, self._mark, column.unit)
        return (time_s or None) if column.meaning == LIMIT else time_s

    def _submit_s(self, column: Column, text: str) -> int:
        date = dates.date_in(text)
        try:
            time_s = dates.moment_s(date, self._order) if date else cells.seconds(text, self._mark, column.unit)
        except BadRowError:
            if date or cells.is_number(text):
                raise
            raise BadRowError("write seconds, h:mm:ss, or a date such as 2026-01-31 14:05:00") from None
        if self._has_dates is None:
            self._has_dates = date is not None
        if self._has_dates != (date is not None):
            raise BadRowError(f"the first job has {'a' if self._has_dates else 'no'} date there; write all alike")
        return time_s

    def _quantity(self, column: Column, text: str) -> str:
        units = {CPU: cells.CORES, MEMORY: cells.BYTES}.get(column.meaning, dict[str, Decimal]())
        value = cells.amount(text, self._mark, units, column.unit)
        if value > AMOUNT_MAX:
            raise BadRowError("no node is that large; check its unit")
        if column.meaning == CPU:
            return f"{math.ceil(value * 1000)}m"
        if column.meaning != MEMORY and value != int(value):
            raise BadRowError("a pod can ask only for whole devices")
        if column.meaning == MEMORY and 0 < value < MEMORY_LEAST and not column.unit and cells.is_number(text):
            raise BadRowError("it has no unit; write it like 16Gi, or name the column like 'memory (GiB)'")
        return str(math.ceil(value))


def is_resource(column: Column) -> bool:
    return column.meaning in (CPU, MEMORY) or "/" in column.meaning


def is_numeric(column: Column) -> bool:
    return column.meaning not in _TEXTS


def _is_blank(column: Column, text: str) -> bool:
    if column.meaning in _TEXTS:
        return not text
    return text in _BLANKS or (text.lower() in _UNKNOWNS and column.meaning not in (CPU, MEMORY))


def _name(meaning: str, text: str) -> str:
    if meaning == "user" and not USER_NAME.fullmatch(text):
        text = f"user{text}" if text.isdecimal() else text  # Logs often have the numeric id.
        if not USER_NAME.fullmatch(text):
            raise BadRowError("a user's name starts with a letter, and has only a-z A-Z 0-9 _ : # / . @ -")
    if meaning == "namespace" and not _NAMESPACE.fullmatch(text):
        raise BadRowError("a namespace's name has up to 63 of a-z 0-9 -")
    if meaning == "queue":
        if not all(map(QUEUE_NAME.fullmatch, text.split("."))):
            raise BadRowError("write a path such as root.research, with 1 to 64 of a-z A-Z 0-9 _ : # / @ - in a name")
        return text if "." not in text or text.startswith(f"{ROOT}.") else f"{ROOT}.{text}"
    return text
