"""The tables as the latest migration leaves them, and how a row becomes a record."""

from functools import cache
from typing import Any, TypeVar

import msgspec
import sqlalchemy as sa

REVISION = "1"
VERSION_TABLE = "moorage_version"

_Record = TypeVar("_Record", bound=msgspec.Struct)
# Compared byte by byte, so that the queues below a parent are one range of an index.
_Name = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
_IS_JSON = {"json": True}  # Kept as text, so that one damaged value does not fail a whole query.

metadata = sa.MetaData()

JOBS = sa.Table(
    "moorage_jobs",
    metadata,
    sa.Column("id", _Name, primary_key=True),
    sa.Column("key", _Name),
    sa.Column("name", _Name, nullable=False),
    sa.Column("namespace", _Name, nullable=False),
    sa.Column("application", _Name, nullable=False),
    sa.Column("queue", _Name, nullable=False),
    sa.Column("user_name", _Name, nullable=False),
    sa.Column("user_groups", sa.Text, nullable=False, info=_IS_JSON),
    sa.Column("is_gang", sa.Boolean, nullable=False),
    sa.Column("state", sa.Text, nullable=False),
    sa.Column("submitted_s", sa.BigInteger, nullable=False),
    sa.Column("started_s", sa.BigInteger),
    sa.Column("ended_s", sa.BigInteger),
    sa.Column("estimate_s", sa.BigInteger),
    sa.Column("limit_s", sa.BigInteger),
    sa.Column("shapes", sa.Text, nullable=False, info=_IS_JSON),
    sa.Column("resource_seconds", sa.Text, nullable=False, info=_IS_JSON),
    sa.Column("preempted_pods", sa.BigInteger, nullable=False),
    sa.Column("preemptions", sa.Text, nullable=False, info=_IS_JSON),
    sa.Column("progress", sa.Text, nullable=False, info=_IS_JSON),
    # It has every column that a query filters by. So at worst a query reads this index once, and never the table.
    sa.Index("moorage_jobs_by_submission", "submitted_s", "id", "ended_s", "namespace", "user_name", "queue"),
    sa.Index("moorage_jobs_by_end", "ended_s"),
    sa.Index("moorage_jobs_by_key", "key"),
)

MEMBERS = sa.Table(
    "moorage_pods",
    metadata,
    sa.Column("uid", _Name, primary_key=True),
    sa.Column("namespace", sa.Text, nullable=False),
    sa.Column("name", sa.Text, nullable=False),
    sa.Column("job_id", _Name, nullable=False),
    sa.Column("shape", sa.Integer),
    sa.Column("holding", sa.Text, nullable=False, info=_IS_JSON),
    sa.Column("bound_s", sa.BigInteger),
    sa.Column("is_preempted", sa.Boolean, nullable=False),
    sa.Column("vanished_s", sa.BigInteger),
)

NODES = sa.Table(
    "moorage_nodes",
    metadata,
    sa.Column("uid", _Name, primary_key=True),
    sa.Column("manifest", sa.Text, nullable=False),
    sa.Column("added_s", sa.BigInteger, nullable=False),
    sa.Column("removed_s", sa.BigInteger),
)

# One row, which every batch locks and checks. A leader that has been replaced can therefore write nothing.
WRITER = sa.Table(
    "moorage_writer",
    metadata,
    sa.Column("token", sa.Text, nullable=False),
    sa.Column("batch", sa.BigInteger, nullable=False),
    sa.Column("seen_s", sa.BigInteger, nullable=False),
    sa.Column("queues", sa.Text),  # Its queues.yaml, as JSON.
)


def as_row(table: sa.Table, record: msgspec.Struct) -> dict[str, Any]:
    row = msgspec.structs.asdict(record)
    for name in _json_columns(table):
        row[name] = msgspec.json.encode(row[name]).decode()
    return row


def as_record(table: sa.Table, row: sa.Row[Any], kind: type[_Record]) -> _Record | None:
    """The row has all the table's columns. None if it is damaged."""
    fields = dict(zip(_names(table), row, strict=True))
    try:
        for name in _json_columns(table):
            fields[name] = msgspec.json.decode(fields[name])
        return msgspec.convert(fields, kind)
    except (msgspec.DecodeError, TypeError):
        return None


@cache
def _names(table: sa.Table) -> list[str]:
    return [str(column.name) for column in table.columns]


@cache
def _json_columns(table: sa.Table) -> list[str]:
    return [str(column.name) for column in table.columns if column.info]
