"""What Slurm's `sacct -P` prints, as it is or as a spreadsheet has saved it.

Its amounts are a whole job's, and each job is followed by its steps. Rows are turned into the cells of an ordinary
CSV of jobs, which `RowReader` then reads.
"""

import math
import re
from collections.abc import Mapping, Sequence
from decimal import Decimal

from moorage.model.errors import UserError
from moorage.model.resources import CPU, MEMORY
from moorage.simulator.replay.traces import cells, dates
from moorage.simulator.replay.traces.columns import GPU, LIMIT, RUN_TIME, SUBMIT, Column, column_for, letters_of
from moorage.simulator.replay.traces.options import DateOrder, DecimalMark
from moorage.simulator.replay.traces.rows import CELL_MAX, RowReader
from moorage.simulator.replay.traces.trace import PODS_MAX, BadRowError, Trace

COMMAND = "sacct -aP -S 2026-01-01 -o JobID,User,Account,Partition,Submit,Elapsed,Timelimit,AllocTRES,ReqTRES,State"

_IDS = "jobid", "jobidraw"
_TRES = "alloctres", "reqtres"
_CPUS = "alloccpus", "ncpus", "reqcpus"
_NODES = "allocnodes", "nnodes", "reqnodes"
_ONLY_SLURMS = {*_TRES, *_CPUS, *_NODES, "jobidraw", "elapsedraw", "timelimitraw", "partition", "reqmem", "allocgres"}
_READ = {*_ONLY_SLURMS, "jobid", "submit", "elapsed", "start", "end", "timelimit", "user", "account", "group", "state"}
# Slurm's priority is a score that changes as a job waits, and nothing like a pod's.
_PASSED_OVER = {"jobname", "priority"}
_COLUMNS = dict(
    enumerate(map(Column, ("name", SUBMIT, RUN_TIME, LIMIT, "user", "group", "queue", "pods", CPU, MEMORY, GPU)))
)
_STEP = re.compile(r"\d+(?:[_+]\d+)?\.\S+", re.ASCII)
_SIZE = re.compile(r"(\d+(?:\.\d+)?)([KMGTP]?)([nc?]?)", re.ASCII | re.IGNORECASE)
_NO_LIMIT = "partition_limit", "invalid", "unlimited"
_NO_TIME = "", "unknown", "none"
_GOING_ON = "RUNNING", "SUSPENDED", "COMPLETING"


def is_sacct(headings: Sequence[str], delimiter: str) -> bool:
    """A CSV that has any column of its own kind, such as `cpu`, is not taken for one."""
    names = set(map(letters_of, headings))
    is_mixed = any(column_for(each[:CELL_MAX]) and letters_of(each) not in _READ | _PASSED_OVER for each in headings)
    return not names.isdisjoint(_IDS) and (delimiter == "|" or not names.isdisjoint(_ONLY_SLURMS)) and not is_mixed


class SacctReader:
    def __init__(self, trace: Trace, place: str, headings: Sequence[str]) -> None:
        """Raises `UserError`."""
        self.places = {name: at for at, each in enumerate(headings) if (name := letters_of(each))}
        self._trace, self._width, self._steps, self._last_id = trace, len(headings), 0, ""
        has = self.places.keys()
        needs = {
            "Submit": "submit" in has,
            "Elapsed": bool(has & {"elapsed", "elapsedraw"}) or has >= {"start", "end"},
            "AllocTRES": bool(has & {*_TRES, *_CPUS}),
        }
        if missing := [name for name, is_there in needs.items() if not is_there]:
            raise UserError(f"{place}: this output of sacct has no {' and no '.join(missing)}; make it with {COMMAND}")
        if unused := [repr(each[:40]) for each in headings if each and letters_of(each) not in _READ]:
            trace.notes.append(f"These columns of sacct have no effect: {', '.join(unused[:20])}.")
        if not has & {*_TRES, "allocgres"}:
            trace.notes.append("The file has neither AllocTRES nor ReqTRES, so no job asks for a GPU.")
        self.spell(None, None)

    def spell(self, mark: DecimalMark | None, order: DateOrder | None) -> None:
        self._mark, self._order, self._reader = mark, order, RowReader(_COLUMNS, mark, order)

    def whole(self, row: list[str]) -> list[str]:
        """Sacct quotes nothing, so a `|` in a job's name makes further cells."""
        at, extra = self.places.get("jobname"), len(row) - self._width
        return row if at is None or extra <= 0 else [*row[:at], "", *row[at + extra + 1 :]]

    def read(self, line: int, row: list[str]) -> None:
        """Raises `BadRowError`."""
        job = {name: row[at] for name, at in self.places.items() if name in _READ and at < len(row)}
        if self._is_step(job_id := _first(job, _IDS), job):
            self._steps += 1
            return
        self._last_id = job_id
        if too_long := [name for name, text in job.items() if len(text) > 4 * CELL_MAX]:
            raise BadRowError(f"{too_long[0]} has more than {4 * CELL_MAX} characters")
        if job.get("start", "?").lower() in _NO_TIME or job.get("state", "").upper() == "PENDING":
            self._trace.remark(line, "Left out, since the job never started")
            return
        if _is_day_number(job["submit"]) or cells.is_number(job.get("elapsed", "")):
            raise BadRowError("Submit or Elapsed is a spreadsheet's number of days; format them as dates and times")
        limit = job.get("timelimit") or job.get("timelimitraw", "")
        limit = "" if limit.lower() in _NO_LIMIT else f"{limit} min" if cells.is_number(limit) else _clock(limit)
        queue = (job.get("partition") or job.get("account", "")).partition(",")[0].replace(".", "_")
        who = job.get("user", ""), _first(job, ("account", "group")), queue
        plain = [job_id, job["submit"], self._run_time(job), limit, *who, *self._size(line, job)]
        self._trace.add(self._reader.entry(line, plain))
        if job.get("state", "").upper() in _GOING_ON:
            self._trace.remark(line, "Not yet ended, and replayed with the time that it had run so far")

    def conclude(self) -> None:
        if self._steps:
            self._trace.notes.append(f"Job steps are part of their jobs, and are left out: {self._steps:,} rows.")

    def _is_step(self, job_id: str, job: Mapping[str, str]) -> bool:
        """A spreadsheet turns step `12.0` into `12`. But a step has no user and no partition."""
        owners = [job[name] for name in ("user", "partition") if name in job]
        return not any(owners) and (bool(_STEP.fullmatch(job_id)) or (bool(owners) and job_id == self._last_id))

    def _run_time(self, job: Mapping[str, str]) -> str:
        if "elapsed" in job or "elapsedraw" in job:
            return job.get("elapsedraw") or _clock(job.get("elapsed", ""))
        if job["end"].lower() in _NO_TIME:
            return "0"
        start, end = dates.date_in(job["start"]), dates.date_in(job["end"])
        if start is None or end is None:
            raise BadRowError("Start or End is no date; write it like 2026-01-31T14:05:00, or add the column Elapsed")
        return str(dates.moment_s(end, self._order) - dates.moment_s(start, self._order))

    def _size(self, line: int, job: Mapping[str, str]) -> list[str]:
        """A pod for each node, with an equal part of the job's CPUs, memory and GPUs."""
        tres = dict(part.strip().partition("=")[::2] for part in _first(job, _TRES).lower().split(","))
        nodes = max(self._count("nodes", tres.get("node") or _first(job, _NODES) or "1", PODS_MAX), 1)
        if not (counted := tres.get("cpu") or _first(job, _CPUS)):
            raise BadRowError("it does not say how many CPUs the job had; AllocTRES must have cpu=")
        cpus = self._count("CPUs", counted)
        # `gres/gpu=4,gres/gpu:a100=4` are the same four.
        typed = [amount for name, amount in tres.items() if name.startswith("gres/gpu:")]
        gpus = sum(self._count("GPUs", each) for each in ([tres["gres/gpu"]] if "gres/gpu" in tres else typed))
        gpus = gpus or sum(map(int, re.findall(r"gpu(?::[\w.-]+)?:(\d{1,9})\b", job.get("allocgres", ""))))
        if gpus % nodes:
            self._trace.remark(line, "Given more GPUs, so that each of its nodes has equally many")
        memory = _bytes(tres.get("mem") or job.get("reqmem") or "0", nodes, cpus)
        each = f"{cpus * 1000 // nodes}m", f"{memory // nodes}b" if memory else "", str(math.ceil(gpus / nodes) or "")
        return [str(nodes), *each]

    def _count(self, what: str, text: str, most: int = 10**9) -> int:
        """Sacct writes 2048 nodes as `2K`."""
        digits = text.lower().removesuffix("k")
        try:
            if digits != text.lower():
                return min(round(cells.number(digits, DecimalMark.POINT) * 1024), most + 1)
            return cells.whole(text, self._mark, 0, most)
        except BadRowError as why:
            raise BadRowError(f"the number of {what} is {text[:40]!r}: {why}") from None


def _first(job: Mapping[str, str], names: Sequence[str]) -> str:
    return next(filter(None, map(job.get, names)), "")


def _is_day_number(text: str) -> bool:
    """Unix seconds, which `SLURM_TIME_FORMAT=%s` gives, have more digits."""
    return bool(re.fullmatch(r"\d{1,6}(?:[.,]\d+)?", text))


def _clock(text: str) -> str:
    """In Slurm, two numbers are minutes and seconds."""
    return f"0:{text}" if re.fullmatch(r"\d\d:\d\d(?:\.\d+)?", text) else text


def _bytes(text: str, nodes: int, cpus: int) -> int:
    """Slurm's units are powers of two, and megabytes by default. `4Gn` is for each node, and `4Gc` for each CPU."""
    if (size := _SIZE.fullmatch(text)) is None:
        raise BadRowError(f"the memory is {text[:40]!r}: write it like 500M or 62.50G")
    unit = 1024 ** ("KMGTP".index(size[2].upper() or "M") + 1)
    return int(Decimal(size[1]) * unit) * {"n": nodes, "c": cpus}.get(size[3].lower(), 1)
