"""A state in a PostgreSQL database, which many processes on many machines write to at once."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import psycopg
import sqlalchemy
from psycopg import pq
from psycopg.conninfo import conninfo_to_dict, make_conninfo
from sqlalchemy.exc import DBAPIError
from sqlalchemy.exc import TimeoutError as PoolTimeout

from stoker.model.errors import InputError, Problem
from stoker.store.backend import CommitUnanswered
from stoker.store.connection import Connection
from stoker.store.tables import Dialect

_CONNECTIONS_A_POOL = 4
_BUSY_SECONDS = 60
_IDLE_WRITER_SECONDS = 20
"""How long a process that hangs in a transaction can keep others from its root."""
_IDLE_READER_SECONDS = 120
_RESHAPING_LOCK = int.from_bytes(b"stoker")

_UNLESS_GIVEN = {
    "fallback_application_name": "stoker",
    "connect_timeout": 10,
    "keepalives_idle": 5,
    "keepalives_interval": 2,
    "tcp_user_timeout": 15_000,
}
_SESSION = """
    SET lock_timeout = '{busy}s';
    SET idle_in_transaction_session_timeout = '{idle}s';
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'
"""
# Before the first query, so that a transaction which waits for a migration also sees it.
_NO_MIGRATION = "LOCK TABLE about IN ACCESS SHARE MODE"


class Session(Connection):
    def __init__(self, handle: sqlalchemy.Connection) -> None:
        super().__init__(lambda statement, values: handle.exec_driver_sql(statement.replace("?", "%s"), values))
        self.handle = handle
        """For statements that only PostgreSQL takes."""


class PostgreSQL:
    """SQLAlchemy keeps its pools of connections."""

    dialect = Dialect(
        name='VARCHAR COLLATE "C"',
        blob="BYTEA",
        counter="BIGSERIAL NOT NULL PRIMARY KEY",
        for_update="FOR UPDATE",
        tables="SELECT tablename FROM pg_tables WHERE schemaname = ANY(current_schemas(false))",
    )
    errors: tuple[type[Exception], ...] = (DBAPIError, PoolTimeout, OSError)

    def __init__(self, url: str) -> None:
        given = _parse(url)
        self.conninfo = make_conninfo(**{**_UNLESS_GIVEN, **given, "client_encoding": "utf8"})
        """For a connection of one's own. It may hold the password."""
        port = f":{given['port']}" if "port" in given else ""
        self.name = f"postgresql://{given.get('host', '')}{port}/{given.get('dbname', '')}"
        # Apart, because a writer may read on the side, and must not wait for a connection that writers have used up.
        self._readers = self._pool("REPEATABLE READ", _IDLE_READER_SECONDS)
        self._writers = self._pool("READ COMMITTED", _IDLE_WRITER_SECONDS)

    def is_there(self) -> bool:
        return True

    def is_away(self) -> bool:
        return pq.PGconn.ping(self.conninfo.encode()) in (pq.Ping.REJECT, pq.Ping.NO_RESPONSE)

    def make(self) -> None:
        """The database is its operator's to make."""

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        with self._readers.connect() as connection:
            connection.exec_driver_sql(_NO_MIGRATION)
            yield Session(connection)
            connection.commit()  # A rollback would make psycopg forget its prepared statements.

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        with self._committing() as connection:
            connection.exec_driver_sql(_NO_MIGRATION)
            yield Session(connection)

    @contextmanager
    def inspecting(self) -> Iterator[Connection]:
        with self._writers.begin() as connection:
            yield Session(connection)

    @contextmanager
    def reshaping(self) -> Iterator[Session]:
        with self._committing() as connection:
            connection.exec_driver_sql("SET LOCAL lock_timeout = 0")
            connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_RESHAPING_LOCK})")
            if sqlalchemy.inspect(connection).has_table("about"):
                connection.exec_driver_sql("LOCK TABLE about IN ACCESS EXCLUSIVE MODE")
            yield Session(connection)

    @contextmanager
    def migrating(self) -> Iterator[tuple[Connection, sqlalchemy.Connection]]:
        with self.reshaping() as session:
            yield session, session.handle

    def advice(self, cause: BaseException) -> str:
        if isinstance(cause, psycopg.errors.DiskFull):
            return "Free some space on PostgreSQL's disk, and try again. Nothing that was recorded is lost."
        if isinstance(cause, psycopg.errors.InsufficientPrivilege):
            return "Make the user of --state the owner of the database."
        if isinstance(cause, psycopg.errors.LockNotAvailable):
            return "Another program keeps it locked. Try again when that has ended."
        return "Check that PostgreSQL is running, and has the user and the database of --state."

    def close(self) -> None:
        self._readers.dispose()
        self._writers.dispose()

    @contextmanager
    def _committing(self) -> Iterator[sqlalchemy.Connection]:
        with self._writers.connect() as connection:
            yield connection
            try:
                connection.commit()
            except DBAPIError as error:
                if not error.connection_invalidated:
                    raise
                message = f"the state {self.name} did not answer a commit, so the change may or may not be recorded"
                raise CommitUnanswered(f"{message}. Look at the stack before you try again.") from error

    def _pool(self, isolation: str, idle_seconds: int) -> sqlalchemy.Engine:
        def connect() -> psycopg.Connection[Any]:
            connection = psycopg.connect(self.conninfo)
            connection.execute(_SESSION.format(busy=_BUSY_SECONDS, idle=idle_seconds))
            connection.commit()
            return connection

        return sqlalchemy.create_engine(
            "postgresql+psycopg://",
            creator=connect,
            isolation_level=isolation,
            use_native_hstore=False,
            pool_pre_ping=True,
            pool_size=_CONNECTIONS_A_POOL,
            max_overflow=0,
            pool_timeout=_BUSY_SECONDS,
        )


def _parse(url: str) -> dict[str, Any]:
    """libpq's own complaints quote the URL, and it takes a password with a bare `@` or `/` for a host or a name."""
    try:
        given = conninfo_to_dict(url)
        place = f"{given.get('host')}{given.get('dbname')}"
        if "@" not in place and re.fullmatch("[0-9,]*", str(given.get("port", ""))):
            return given
    except (psycopg.Error, UnicodeError):
        pass
    hint = "Write it as postgresql://USER:PASSWORD@HOST:PORT/DATABASE, and percent-encode any @, / or % in a password."
    raise InputError(Problem("the state's URL is not valid", hint=hint))
