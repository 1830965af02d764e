"""Connecting to SQLite or PostgreSQL, and bringing its tables up to date. Everything here blocks."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

import sqlalchemy as sa

from moorage.history.location import HistoryError, Location, Server
from moorage.history.tables import REVISION, VERSION_TABLE

# A server that has vanished is missed within half a minute. The URL's own options win.
_LIBPQ = {"connect_timeout": "5", "keepalives_idle": "15", "keepalives_interval": "5", "tcp_user_timeout": "30000"}
# For each transaction, since a pooler refuses them for a session. The second frees the lock of a frozen leader.
_TIMEOUTS = (
    "SELECT set_config('statement_timeout', '30s', true), "
    "set_config('idle_in_transaction_session_timeout', '30s', true)"
)


class Database:
    def __init__(self, location: Location, *, writes: bool) -> None:
        """It connects when it is first used. Raises `HistoryError`."""
        self.location, self._writes = location, writes
        self._pool = _sqlite(location, writes=writes) if isinstance(location, Path) else _postgresql(location)

    @contextmanager
    def transaction(self) -> Iterator[sa.Connection]:
        """Raises `HistoryError`. The next attempt then connects anew, so it finds a file that has been replaced."""
        try:
            with self._pool.begin() as connection:
                yield connection
        except (sa.exc.SQLAlchemyError, OSError) as error:
            self.close()
            verb = "write" if self._writes else "read"
            raise HistoryError(f"cannot {verb} the history in {self.location}: {self._cause(error)}") from None

    def close(self) -> None:
        self._pool.dispose()

    def check_revision(self, connection: sa.Connection) -> None:
        """For a reader, which must not migrate."""
        if (found := _revision(connection)) is None:
            raise HistoryError(f"{self.location} holds no history; start `moorage run --history` with it")
        if found != REVISION:
            raise self._other_revision(found)

    def migrate(self) -> None:
        """In one transaction, so a migration that fails or is killed leaves the tables as they were."""
        with self.transaction() as connection:
            if (found := _revision(connection)) == REVISION:
                return
            from alembic import command, config, util  # noqa: PLC0415 - Most starts have nothing to migrate.

            settings = config.Config(attributes={"connection": connection})
            settings.set_main_option("script_location", "moorage.history:migrations")
            try:
                command.upgrade(settings, REVISION)
            except util.CommandError:
                raise self._other_revision(found) from None

    def _other_revision(self, found: str | None) -> HistoryError:
        return HistoryError(
            f"the history in {self.location} has the format {str(found)[:40]!r}, and this Moorage has {REVISION!r}; "
            "use the release that wrote it, or a later one"
        )

    def _cause(self, error: Exception) -> str:
        """The driver's own words. SQLAlchemy's would add the statement, and tenants' data with it."""
        cause = error.strerror if isinstance(error, OSError) else getattr(error, "orig", None)
        text = str(cause or type(error).__name__).partition("\n")[0]
        for secret in self.location.secrets if isinstance(self.location, Server) else ():
            text = text.replace(secret, "***")
        return " ".join(text.split())


def _revision(connection: sa.Connection) -> str | None:
    if not sa.inspect(connection).has_table(VERSION_TABLE):
        return None
    return connection.scalar(sa.select(sa.column("version_num", sa.Text)).select_from(sa.table(VERSION_TABLE)))


def _sqlite(path: Path, *, writes: bool) -> sa.Engine:
    def connect() -> sqlite3.Connection:
        if writes and not path.exists():
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            path.touch(mode=0o600)  # It names every tenant's users and jobs.
        elif not path.exists():
            raise HistoryError(f"there is no history in {path}; name its file, or start `moorage run --history`")
        address = f"{path.as_uri()}?mode={'rw' if writes else 'ro'}"
        connection = sqlite3.connect(address, uri=True, isolation_level=None, check_same_thread=False)
        if writes and not path.stat().st_size:  # Readers then never hold up the writer. The file remembers it.
            connection.execute("PRAGMA journal_mode = WAL")
        return connection

    pool = sa.create_engine("sqlite://", creator=connect, poolclass=sa.QueuePool)
    # The driver would begin a transaction too late for a SELECT, and not at all for a CREATE.
    sa.event.listen(pool, "begin", lambda each: each.exec_driver_sql("BEGIN IMMEDIATE" if writes else "BEGIN"))
    return pool


def _postgresql(server: Server) -> sa.Engine:
    if find_spec("psycopg") is None:
        raise HistoryError("a history in PostgreSQL needs its driver; install moorage[postgresql]")
    options = _LIBPQ | {"application_name": "moorage"} | server.options
    url = sa.URL.create(
        "postgresql+psycopg", server.user, server.password, server.host, server.port, server.database, options
    )
    # A prepared statement would keep one plan for all values, and the best plan depends on the dates asked for.
    pool = sa.create_engine(url, pool_pre_ping=True, connect_args={"prepare_threshold": None})
    sa.event.listen(pool, "begin", lambda each: each.exec_driver_sql(_TIMEOUTS))
    return pool
