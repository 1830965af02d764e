"""A log of jobs, whatever its format."""

from dataclasses import dataclass, field
from typing import NamedTuple

from moorage.model.errors import UserError

JOBS_MAX = 2_000_000
PODS_MAX = 100_000  # Of one job.
SECONDS_MAX = 100 * 365 * 24 * 3600  # Of any duration, and of the whole log.
FAULTS_SHOWN_MAX = 100
_LINES_SHOWN_MAX = 10

Amounts = tuple[tuple[str, str], ...]  # Quantities, by resource.


class Entry(NamedTuple):
    """One job."""

    line: int
    name: str
    submit_s: int  # From any origin.
    run_s: int
    pods: int
    request: Amounts  # Of each pod.
    limit_s: int | None = None
    user: str = ""
    group: str = ""
    queue: str = ""
    namespace: str = ""
    priority: int = 0
    gang: bool = True


class BadRowError(ValueError):
    """The message is the cause and the remedy, without the place."""


@dataclass(slots=True)
class Trace:
    name: str
    jobs_max: int | None = None  # Reading stops after so many.
    entries: list[Entry] = field(default_factory=list)
    processors: int | None = None  # Of the machine that it was logged on.
    notes: list[str] = field(default_factory=list)
    _faults: list[str] = field(default_factory=list)
    _fault_count: int = 0
    _remarks: dict[str, list[int]] = field(default_factory=dict)  # The lines that each is about.

    def stops_at(self, line: int) -> bool:
        if len(self.entries) != self.jobs_max:
            return False
        self.notes.append(f"Only the first {self.jobs_max:,} jobs are used. The rest begin on line {line}.")
        return True

    def add(self, entry: Entry) -> None:
        """Raises `BadRowError`."""
        if entry.pods > PODS_MAX:
            raise BadRowError(f"a job may have at most {PODS_MAX:,} pods, and this has {entry.pods:,}")
        if max(entry.run_s, entry.limit_s or 0) > SECONDS_MAX:
            raise BadRowError("the run time or the limit is more than 100 years; check its unit")
        if len(self.entries) == JOBS_MAX:
            raise UserError(f"{self.name} has more than {JOBS_MAX:,} jobs; split it, or use --limit")
        if not entry.run_s:
            self.remark(entry.line, "Left out, since the run time is 0")
            return
        if entry.limit_s is not None and entry.run_s > entry.limit_s:
            self.remark(entry.line, "Cut short at the time limit")
            entry = entry._replace(run_s=entry.limit_s)
        self.entries.append(entry)

    def remark(self, line: int, what: str) -> None:
        """For a row that is in good order, and yet is not replayed as it stands."""
        self._remarks.setdefault(what, []).append(line)

    def fault(self, line: int, why: BadRowError) -> None:
        self._fault_count += 1
        if len(self._faults) < FAULTS_SHOWN_MAX:
            self._faults.append(f"{self.name}, line {line}: {why}")

    def conclude(self, *, skips_bad_rows: bool) -> None:
        """Raises `UserError`."""
        count, faults = self._fault_count, self._faults
        if count > len(faults):
            faults = [*faults, f"{self.name}: {count - len(faults):,} more bad rows"]
        if count and not (skips_bad_rows and self.entries):
            remedy = "correct them, or go on without them with --skip-bad-rows" if self.entries else "correct them"
            raise BadRowsError(f"{self.name} has bad rows ({count:,}); {remedy}", faults)
        self.notes += [f"Left out: {fault}." for fault in faults]
        self.notes += [f"{what}: {_in_words(lines)}." for what, lines in self._remarks.items()]
        if not self.entries:
            raise UserError(" ".join((f"{self.name} holds no job to replay.", *self.notes)))


class BadRowsError(UserError):
    def __init__(self, summary: str, rows: list[str]) -> None:
        super().__init__(summary)
        self.rows = rows  # A line for each, with its place and cause.


def _in_words(lines: list[int]) -> str:
    if len(lines) == 1:
        return f"1 job, on line {lines[0]}"
    more = " and others" if len(lines) > _LINES_SHOWN_MAX else ""
    return f"{len(lines):,} jobs, on lines {', '.join(map(str, lines[:_LINES_SHOWN_MAX]))}{more}"
