"""The Standard Workload Format of the Parallel Workloads Archive."""

import math
import re
from io import StringIO

from moorage.model.meta import shared
from moorage.simulator.replay.traces.trace import BadRowError, Entry, Trace

FIELDS = 18
ONE_PROCESSOR = (("cpu", "1"),)
PARTIAL_RUNS = (2, 3, 4)  # Statuses of the parts of a job that was suspended. Another line sums up the whole job.

_SIZE = re.compile(r";\s*(MaxProcs|MaxNodes)\s*:\s*(\d{1,9})\b", re.IGNORECASE | re.ASCII)
_USED = {
    2: "submit time",
    4: "run time",
    5: "processors given",
    8: "processors requested",
    9: "time limit",
    11: "status",
    12: "user",
    13: "group",
    15: "queue",
}


def read_swf(trace: Trace, text: str) -> None:
    sizes: dict[str, int] = {}
    for line, row in enumerate(StringIO(text, newline=None), 1):
        if size := _SIZE.match(row.lstrip()):
            sizes[size[1].lower()] = int(size[2])
        elif fields := row.partition(";")[0].split():
            if trace.stops_at(line):
                break
            try:
                _read_job(trace, line, fields)
            except BadRowError as why:
                trace.fault(line, why)
    trace.processors = sizes.get("maxprocs") or sizes.get("maxnodes")


def _read_job(trace: Trace, line: int, fields: list[str]) -> None:
    if len(fields) != FIELDS:
        raise BadRowError(f"a job has {FIELDS} fields with spaces between them, and this line has {len(fields)}")
    submit_s, run_s, given, requested, limit_s, status, user, group, queue = (_number(fields, place) for place in _USED)
    if status in PARTIAL_RUNS:
        trace.remark(line, "Left out, since a status of 2, 3 or 4 marks a part of a job that has a line of its own")
        return
    size = requested if requested > 0 else given
    if submit_s < 0 or run_s < 0 or size <= 0:  # As for a job that was cancelled while it waited.
        trace.remark(line, "Left out, since the log lacks the submit time, the run time or the size")
        return
    who = _named("user", user), _named("group", group), _named("queue", queue)
    trace.add(Entry(line, fields[0], submit_s, run_s, size, ONE_PROCESSOR, limit_s if limit_s > 0 else None, *who))


def _named(what: str, number: int) -> str:
    return shared(f"{what}{number}") if number >= 0 else ""


def _number(fields: list[str], place: int) -> int:
    text = fields[place - 1]
    try:
        number = math.ceil(float(text))
    except (ValueError, OverflowError):
        number = None
    if number is None or number < -1:
        raise BadRowError(f"field {place} ({_USED[place]}) is {text[:40]!r}; write a number, or -1 if it is not known")
    return number
