"""Writing batches, each exactly once. Everything here blocks, and raises `HistoryError`."""

import uuid
from collections.abc import Collection, Iterable, Iterator
from typing import Any, NamedTuple

import msgspec
import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from moorage.config.queues.schema import QueueConfig
from moorage.history.database import Database
from moorage.history.grouping import manifest_of, membership
from moorage.history.jobs import Job
from moorage.history.location import HistoryError, Location
from moorage.history.notes import Batch, NodeNote, PodNote
from moorage.history.tables import JOBS, MEMBERS, NODES, WRITER, as_record, as_row
from moorage.history.tally import Member, Tally
from moorage.model.meta import Object

RIVAL_SILENT_S = 60
FORGOTTEN_AT_ONCE = 2000
_VALUES_MAX = 500  # In one IN list.


class _Holder(NamedTuple):
    token: str
    batch: int
    seen_s: int


class Writer:
    def __init__(self, location: Location) -> None:
        self._database, self._token = Database(location, writes=True), uuid.uuid4().hex
        self._has_written = False

    def take_over(self, now_s: int) -> bool:
        """Shut out all other writers. Returns whether the database may lack something that this one has written.

        A writer that has been shut out takes over again only once the other has fallen silent.
        """
        self._database.migrate()
        with self._database.transaction() as connection:
            token, _, seen_s = self._lock(connection)
            if token != self._token:
                if self._has_written and token and now_s - seen_s < RIVAL_SILENT_S:
                    raise self._shut_out()
                connection.execute(WRITER.update().values(token=self._token, batch=0))
        had_written, self._has_written = self._has_written, True
        return had_written and token != self._token

    def present(self) -> tuple[list[str], list[str]]:
        """The UIDs of the pods, and of the nodes, that the database takes to exist."""
        with self._database.transaction() as connection:
            pods = connection.scalars(sa.select(MEMBERS.c.uid).where(MEMBERS.c.vanished_s.is_(None)))
            return list(pods), list(connection.scalars(sa.select(NODES.c.uid).where(NODES.c.removed_s.is_(None))))

    def named(self, uids: list[str]) -> list[Object]:
        """Enough of these pods to ask the API server about them."""
        with self._database.transaction() as connection:
            return [Object(row.namespace, row.name, row.uid, 0) for row in _rows(connection, MEMBERS.c.uid, uids)]

    def write(self, batch: Batch) -> None:
        with self._database.transaction() as connection:
            token, number, seen_s = self._lock(connection)
            if token != self._token:
                raise self._shut_out()
            if number == batch.number:
                return
            vanished_s = min(seen_s, batch.vanished_by_s or seen_s)
            _write_pods(connection, [note for note in batch.notes if type(note) is PodNote], batch.vanished, vanished_s)
            _write_nodes(
                connection, [each for each in batch.notes if type(each) is NodeNote], batch.vanished, vanished_s
            )
            connection.execute(WRITER.update().values(batch=batch.number, seen_s=max(seen_s, batch.seen_s)))

    def keep_queues(self, config: QueueConfig) -> None:
        document = msgspec.json.encode({"partitions": msgspec.Raw(config.partitions_json)}).decode()
        with self._database.transaction() as connection:
            connection.execute(WRITER.update().where(WRITER.c.token == self._token).values(queues=document))

    def forget(self, before_s: int) -> bool:
        """Delete some of what ended before then. Returns whether there may be more."""
        with self._database.transaction() as connection:
            if self._lock(connection).token != self._token:
                raise self._shut_out()
            old = sa.select(JOBS.c.id).where(JOBS.c.ended_s < before_s).limit(FORGOTTEN_AT_ONCE)
            if connection.execute(JOBS.delete().where(JOBS.c.id.in_(old))).rowcount == FORGOTTEN_AT_ONCE:
                return True
            connection.execute(MEMBERS.delete().where(MEMBERS.c.vanished_s < before_s))
            connection.execute(NODES.delete().where(NODES.c.removed_s < before_s))
            return False

    def close(self) -> None:
        self._database.close()

    def _lock(self, connection: sa.Connection) -> _Holder:
        holder = sa.select(WRITER.c.token, WRITER.c.batch, WRITER.c.seen_s)
        return _Holder(*connection.execute(holder.with_for_update()).one())

    def _shut_out(self) -> HistoryError:
        return HistoryError(
            f"another scheduler has taken over the history in {self._database.location}; "
            "give each a database of its own, unless they are replicas with --leader-elect"
        )


def _write_pods(connection: sa.Connection, notes: list[PodNote], vanished: list[str], vanished_s: int) -> None:
    rows = _rows(connection, MEMBERS.c.uid, {*vanished, *(note.pod.uid for note in notes)})
    members = {each.uid: each for row in rows if (each := as_record(MEMBERS, row, Member))}
    # After a restart nearly every note says what is known already, and then the pod's job is not even read.
    news = [(note, known) for note in notes if (known := members.get(note.pod.uid)) is None or known.lacks(note)]
    ids = {known.job_id for _, known in news if known} | {members[uid].job_id for uid in vanished if uid in members}
    keys = {key for note, known in news if known is None and (key := membership(note).key)}
    rows = [*_rows(connection, JOBS.c.id, ids), *_rows(connection, JOBS.c.key, keys)]
    tally = Tally(members, {job.id: job for row in rows if (job := as_record(JOBS, row, Job))})
    for uid in vanished:
        tally.vanish(uid, vanished_s)
    for note, _ in news:
        tally.take(note)
    changed = tally.changed_members
    _upsert(connection, JOBS, [as_row(JOBS, job) for job in tally.changed_jobs.values()])
    _upsert(connection, MEMBERS, [as_row(MEMBERS, member) for member in changed.values() if member])
    for uids in _parts(uid for uid, member in changed.items() if member is None):
        connection.execute(MEMBERS.delete().where(MEMBERS.c.uid.in_(uids)))


def _write_nodes(connection: sa.Connection, notes: list[NodeNote], vanished: list[str], vanished_s: int) -> None:
    for uids in _parts(vanished):
        connection.execute(NODES.update().where(NODES.c.uid.in_(uids)).values(removed_s=vanished_s))
    rows: dict[str, dict[str, object]] = {}
    for note in notes:
        row = rows.setdefault(note.node.uid, {"uid": note.node.uid, "added_s": note.at_s})
        row["manifest"] = msgspec.json.encode(manifest_of(note.node)).decode()
        row["removed_s"] = note.at_s if note.is_removed else None
    _upsert(connection, NODES, list(rows.values()), keeping="added_s")


def _rows(connection: sa.Connection, column: sa.Column[Any], values: Collection[str]) -> list[sa.Row[Any]]:
    return [row for part in _parts(values) for row in connection.execute(column.table.select().where(column.in_(part)))]


def _upsert(connection: sa.Connection, table: sa.Table, rows: list[dict[str, Any]], keeping: str = "") -> None:
    if rows:
        insert = sqlite.insert(table) if connection.dialect.name == "sqlite" else postgresql.insert(table)
        new = {
            each.name: insert.excluded[each.name] for each in table.c if not each.primary_key and each.name != keeping
        }
        connection.execute(insert.on_conflict_do_update(index_elements=table.primary_key, set_=new), rows)


def _parts(values: Iterable[str]) -> Iterator[list[str]]:
    listed = list(values)
    return (listed[start : start + _VALUES_MAX] for start in range(0, len(listed), _VALUES_MAX))
