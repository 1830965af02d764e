"""Jobs, their pods that have not ended, nodes, and who writes."""

import sqlalchemy as sa
from alembic import op

revision = "1"
down_revision = None

_Name = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.create_table(
        "moorage_jobs",
        sa.Column("id", _Name, primary_key=True),
        sa.Column("key", _Name),
        sa.Column("name", _Name, nullable=False),
        sa.Column("namespace", _Name, nullable=False),
        sa.Column("application", _Name, nullable=False),
        sa.Column("queue", _Name, nullable=False),
        sa.Column("user_name", _Name, nullable=False),
        sa.Column("user_groups", sa.Text, nullable=False),
        sa.Column("is_gang", sa.Boolean, nullable=False),
        sa.Column("state", sa.Text, nullable=False),
        sa.Column("submitted_s", sa.BigInteger, nullable=False),
        sa.Column("started_s", sa.BigInteger),
        sa.Column("ended_s", sa.BigInteger),
        sa.Column("estimate_s", sa.BigInteger),
        sa.Column("limit_s", sa.BigInteger),
        sa.Column("shapes", sa.Text, nullable=False),
        sa.Column("resource_seconds", sa.Text, nullable=False),
        sa.Column("preempted_pods", sa.BigInteger, nullable=False),
        sa.Column("preemptions", sa.Text, nullable=False),
        sa.Column("progress", sa.Text, nullable=False),
        sa.Index("moorage_jobs_by_submission", "submitted_s", "id", "ended_s", "namespace", "user_name", "queue"),
        sa.Index("moorage_jobs_by_end", "ended_s"),
        sa.Index("moorage_jobs_by_key", "key"),
    )
    op.create_table(
        "moorage_pods",
        sa.Column("uid", _Name, primary_key=True),
        sa.Column("namespace", sa.Text, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("job_id", _Name, nullable=False),
        sa.Column("shape", sa.Integer),
        sa.Column("holding", sa.Text, nullable=False),
        sa.Column("bound_s", sa.BigInteger),
        sa.Column("is_preempted", sa.Boolean, nullable=False),
        sa.Column("vanished_s", sa.BigInteger),
    )
    op.create_table(
        "moorage_nodes",
        sa.Column("uid", _Name, primary_key=True),
        sa.Column("manifest", sa.Text, nullable=False),
        sa.Column("added_s", sa.BigInteger, nullable=False),
        sa.Column("removed_s", sa.BigInteger),
    )
    writer = op.create_table(
        "moorage_writer",
        sa.Column("token", sa.Text, nullable=False),
        sa.Column("batch", sa.BigInteger, nullable=False),
        sa.Column("seen_s", sa.BigInteger, nullable=False),
        sa.Column("queues", sa.Text),
    )
    op.bulk_insert(writer, [{"token": "", "batch": 0, "seen_s": 0}])
