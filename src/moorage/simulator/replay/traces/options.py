"""What a user can say about a trace that the file does not."""

from enum import StrEnum
from typing import NamedTuple


class Format(StrEnum):
    SWF = "swf"
    CSV = "csv"
    SACCT = "sacct"


class DateOrder(StrEnum):
    DAY_FIRST = "dmy"
    MONTH_FIRST = "mdy"


class DecimalMark(StrEnum):
    POINT = "point"
    COMMA = "comma"


class TraceOptions(NamedTuple):
    jobs_max: int | None = None
    dates: DateOrder | None = None
    decimal: DecimalMark | None = None
    skips_bad_rows: bool = False
