"""A question to the history, and the answer as the API and the commands give it."""

from collections.abc import Mapping
from typing import Self

from msgspec import Struct

from moorage.history.jobs import Amounts, Job, Preemption, Preemptor, State
from moorage.model.errors import UserError
from moorage.model.moments import span_s
from moorage.model.resources import CPU

PATH = "/api/v1/history"
ROWS_USUAL, ROWS_MAX = 50, 2000


class Query(Struct, frozen=True, kw_only=True):
    """The jobs that waited or ran at some time from `since_s` to just before `until_s`, the latest submitted first."""

    user: str = ""
    queue: str = ""  # With the queues below it.
    namespace: str = ""
    namespaces: frozenset[str] | None = None  # Those that the caller may see. None for all.
    since_s: int | None = None
    until_s: int | None = None
    limit: int = ROWS_USUAL
    after: tuple[int, str] | None = None  # The submit time and the id of the previous page's last job.

    @classmethod
    def read(cls, given: Mapping[str, str], now_s: float, namespaces: frozenset[str] | None = None) -> Self:
        """From a URL's query. Raises `UserError`."""
        since_s, until_s = span_s(given, now_s)
        limit, (time, _, job_id) = given.get("limit") or str(ROWS_USUAL), given.get("continue", "").partition(":")
        if not (_is_number(limit) and 0 < int(limit) <= ROWS_MAX):
            raise UserError(f"limit is not a whole number from 1 to {ROWS_MAX}")
        if time and not (_is_number(time) and job_id.isprintable()):
            raise UserError("continue is not what an earlier answer gave")
        return cls(
            user=given.get("user", ""),
            queue=given.get("queue", "").lower(),
            namespace=given.get("namespace", ""),
            namespaces=namespaces,
            since_s=since_s,
            until_s=until_s,
            limit=int(limit),
            after=(int(time), job_id) if time else None,
        )


def _is_number(text: str) -> bool:
    return text.isascii() and text.isdecimal() and len(text) < 16


class Found(Struct, frozen=True):
    jobs: list[Job]  # Those that still run are counted up to `seen_s`.
    seen_s: int  # When a scheduler last wrote.
    after: tuple[int, str] | None  # For the next page, if there is one.
    damaged: int  # Rows that could not be read.


class _Row(Struct, frozen=True, rename="camel", kw_only=True):
    """Times are Unix seconds."""


class ShapeRow(_Row, frozen=True):
    pods: int
    request: Amounts  # Of each.


class PreemptionRow(_Row, frozen=True):
    at: int
    pod: str
    why: str
    by: Preemptor | None  # None too if the caller may not see its namespace.


class JobRow(_Row, frozen=True):
    id: str
    name: str
    namespace: str
    application: str
    queue: str
    user: str
    state: State
    gang: bool
    submitted: int
    estimate: int | None
    started: int | None
    ended: int | None
    limit_seconds: int | None
    pods: int
    shapes: list[ShapeRow]
    resource_seconds: dict[str, float]  # CPU is in core-seconds.
    preempted_pods: int
    preemptions: list[PreemptionRow]


class Page(Struct, frozen=True, rename={"as_of": "asOf", "next": "continue"}):
    as_of: int
    rows: list[JobRow]
    next: str
    damaged: int


def page_of(found: Found, namespaces: frozenset[str] | None) -> Page:
    rows = [_row(job, namespaces) for job in found.jobs]
    return Page(found.seen_s, rows, ":".join(map(str, found.after or ())), found.damaged)


def _row(job: Job, namespaces: frozenset[str] | None) -> JobRow:
    return JobRow(
        id=job.id,
        name=job.name,
        namespace=job.namespace,
        application=job.application,
        queue=job.queue,
        user=job.user_name,
        state=job.state,
        gang=job.is_gang,
        submitted=job.submitted_s,
        estimate=job.estimate_s,
        started=job.started_s,
        ended=job.ended_s,
        limit_seconds=job.limit_s,
        pods=sum(shape.pods for shape in job.shapes),
        shapes=[ShapeRow(pods=shape.pods, request=shape.whole_request) for shape in job.shapes],
        resource_seconds={name: each / 1000 if name == CPU else each for name, each in job.resource_seconds.items()},
        preempted_pods=job.preempted_pods,
        preemptions=[preemption_row(each, namespaces) for each in job.preemptions],
    )


def preemption_row(preemption: Preemption, namespaces: frozenset[str] | None) -> PreemptionRow:
    by = preemption.by
    is_seen = namespaces is None or (by is not None and by.namespace in namespaces)
    why = preemption.why_in_full if is_seen else preemption.why
    return PreemptionRow(at=preemption.at_s, pod=preemption.pod, why=why, by=by if is_seen else None)
