"""Alembic runs this to migrate, in the transaction that `Database.migrate` has begun."""

from alembic import context

from moorage.history.tables import VERSION_TABLE

context.configure(connection=context.config.attributes["connection"], version_table=VERSION_TABLE)
context.run_migrations()
