"""Reading the history, without a right to write. Everything here blocks, and raises `HistoryError`."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple, cast

import msgspec
import sqlalchemy as sa

from moorage.history.database import Database
from moorage.history.jobs import Job
from moorage.history.location import Location
from moorage.history.query import Found, Query
from moorage.history.tables import JOBS, NODES, WRITER, as_record
from moorage.history.tally import TEXT_MAX, stored


class PastNode(NamedTuple):
    manifest: dict[str, Any]
    added_s: int
    removed_s: int | None


class Reader:
    def __init__(self, location: Location) -> None:
        self._database = Database(location, writes=False)

    def find(self, query: Query) -> Found:
        order = JOBS.c.submitted_s.desc(), JOBS.c.id.desc()
        # The inner query needs only the index. The table is read for the rows that are left.
        ids = sa.select(JOBS.c.id).where(*_conditions(query)).order_by(*order).limit(query.limit + 1)
        with self._transaction() as connection:
            rows = connection.execute(JOBS.select().where(JOBS.c.id.in_(ids)).order_by(*order)).all()
            seen_s = connection.execute(sa.select(WRITER.c.seen_s)).scalar_one()
        shown = rows[: query.limit]
        jobs = _jobs(shown)
        for job in jobs:
            job.count_up_to(max(seen_s, job.progress.counted_s))
        after = (shown[-1].submitted_s, shown[-1].id) if len(rows) > len(shown) else None
        return Found(jobs, seen_s, after, len(shown) - len(jobs))

    def recent(self, since_s: int, count: int) -> list[Job]:
        """So many of the jobs that have ended since then, and as many that go on after a preemption."""
        ended = JOBS.select().where(JOBS.c.ended_s >= since_s).order_by(JOBS.c.ended_s.desc())
        preempted = JOBS.select().where(JOBS.c.ended_s.is_(None), JOBS.c.preempted_pods > 0)
        with self._transaction() as connection:
            rows = [row for each in (ended, preempted) for row in connection.execute(each.limit(count))]
        return _jobs(rows)

    def nodes(self, since_s: int, until_s: int) -> list[PastNode]:
        """Those that were there at some time in between."""
        wanted = NODES.select().where(
            NODES.c.added_s <= until_s, sa.func.coalesce(NODES.c.removed_s, until_s) >= since_s
        )
        with self._transaction() as connection:
            rows = connection.execute(wanted).all()
        nodes = []
        for row in rows:
            with suppress(msgspec.DecodeError):
                nodes.append(PastNode(msgspec.json.decode(row.manifest, type=dict), row.added_s, row.removed_s))
        return nodes

    def queues(self) -> str | None:
        """The latest queues.yaml."""
        with self._transaction() as connection:
            return cast("str | None", connection.scalar(sa.select(WRITER.c.queues)))

    def close(self) -> None:
        self._database.close()

    @contextmanager
    def _transaction(self) -> Iterator[sa.Connection]:
        with self._database.transaction() as connection:
            self._database.check_revision(connection)
            yield connection


def _jobs(rows: Sequence[sa.Row[Any]]) -> list[Job]:
    return [job for row in rows if (job := as_record(JOBS, row, Job))]


def _conditions(query: Query) -> Iterator[sa.ColumnElement[bool]]:
    job = JOBS.c
    if query.user:
        yield job.user_name == stored(query.user)
    if query.namespace:
        yield job.namespace == stored(query.namespace)
    if query.namespaces is not None:
        yield job.namespace.in_(sorted(query.namespaces))
    if path := stored(query.queue, TEXT_MAX):
        yield sa.and_(job.queue >= path, job.queue < f"{path}/")  # The slash follows the dot.
        yield sa.or_(job.queue == path, job.queue > f"{path}.")
    if query.since_s is not None:
        yield sa.or_(job.ended_s >= query.since_s, job.ended_s.is_(None))
    if query.until_s is not None:
        yield job.submitted_s < query.until_s
    if query.after is not None:
        yield sa.tuple_(job.submitted_s, job.id) < sa.tuple_(*map(sa.literal, query.after))
