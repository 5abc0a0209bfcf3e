"""A state in a PostgreSQL database, which many processes on many machines write to at once."""

import re
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from threading import Semaphore
from typing import Any, TypeAlias

import psycopg
from psycopg import pq
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from stoker.model.errors import InputError, Problem
from stoker.store.backend import CommitUnanswered, StoreError
from stoker.store.connection import Connection
from stoker.store.tables import Dialect

Driver: TypeAlias = psycopg.Connection[Any]

_CONNECTIONS_A_POOL = 4
_BUSY_SECONDS = 60
_IDLE_WRITER_SECONDS = 20
"""How long a process that hangs in a transaction can keep others from its root."""
_IDLE_READER_SECONDS = 120
_RESHAPING_LOCK = int.from_bytes(b"stoker")

_NO_SERVER_BEHIND_POOLER = re.compile(
    "server_login_retry|cannot connect to server|client_login_timeout|query_wait_timeout|timeout expired"
)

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
# Those for whose sake a vacuum would keep deleted rows. A replica's process has no database.
_OLDER_TRANSACTIONS = """
    SELECT pid FROM pg_stat_activity WHERE pid != pg_backend_pid() AND (
        age(backend_xid) > age(%(now)s::xid)
        OR age(backend_xmin) > age(%(now)s::xid) AND coalesce(datname = current_database(), true)
    )
"""


class Session(Connection):
    def __init__(self, driver: Driver) -> None:
        super().__init__(lambda statement, values: driver.execute(statement.replace("?", "%s"), values))
        self.driver = driver
        """For statements that only PostgreSQL takes."""


class PostgreSQL:
    dialect = Dialect(
        name='VARCHAR COLLATE "C"',
        blob="BYTEA",
        counter="BIGSERIAL NOT NULL PRIMARY KEY",
        for_update="FOR UPDATE",
        tables="SELECT tablename FROM pg_tables WHERE schemaname = ANY(current_schemas(false))",
    )
    errors: tuple[type[Exception], ...] = (psycopg.Error, OSError)

    def __init__(self, url: str) -> None:
        given = _parse(url)
        self.conninfo = make_conninfo(**{**_UNLESS_GIVEN, **given, "client_encoding": "utf8"})
        """It may hold the password."""
        port = f":{given['port']}" if "port" in given else ""
        self.name = f"postgresql://{given.get('host', '')}{port}/{given.get('dbname', '')}"
        # Apart, because a writer may read on the side, and must not wait for a connection that writers have used up.
        self._readers = _Pool(self.connect, "REPEATABLE READ", _IDLE_READER_SECONDS)
        self._writers = _Pool(self.connect, "READ COMMITTED", _IDLE_WRITER_SECONDS)
        self._keeps_sessions = False

    def connect(self) -> Driver:
        """A connection of one's own, which commits each statement."""
        if not self._keeps_sessions:
            self._refuse_transaction_pooler()
            self._keeps_sessions = True
        return psycopg.connect(self.conninfo, autocommit=True)

    def is_there(self) -> bool:
        return True

    def is_away(self) -> bool:
        if pq.PGconn.ping(self.conninfo.encode()) in (pq.Ping.REJECT, pq.Ping.NO_RESPONSE):
            return True
        try:  # PgBouncer answers the ping itself.
            with psycopg.connect(self.conninfo, autocommit=True) as driver:
                _session_of(driver)
        except psycopg.Error as error:
            return bool(_NO_SERVER_BEHIND_POOLER.search(str(error)))
        return False

    def make(self) -> None:
        """The database is its operator's to make."""

    def reading(self) -> AbstractContextManager[Session]:
        return self._readers.transaction(_NO_MIGRATION)

    def writing(self) -> AbstractContextManager[Session]:
        return self._committing(_NO_MIGRATION)

    def inspecting(self) -> AbstractContextManager[Session]:
        return self._writers.transaction("")

    @contextmanager
    def reshaping(self) -> Iterator[Session]:
        with self._committing(
            f"SET LOCAL lock_timeout = 0; SELECT pg_advisory_xact_lock({_RESHAPING_LOCK})"
        ) as session:
            if "about" in session.column(self.dialect.tables):
                session.run("LOCK TABLE about IN ACCESS EXCLUSIVE MODE")
            yield session

    def last_number(self, connection: Connection, table: str) -> int:
        return int(connection.column("SELECT pg_sequence_last_value(pg_get_serial_sequence(?, 'id'))", table)[0] or 0)

    def set_last_number(self, connection: Connection, table: str, number: int) -> None:
        connection.run("SELECT setval(pg_get_serial_sequence(?, 'id'), ?)", table, number)

    def corruption(self, connection: Connection) -> list[str]:
        """PostgreSQL has no such check without an extension. A page that is corrupt fails the read."""
        return []

    def wipe(self, tables: Sequence[str]) -> None:
        """ANALYZE too, since the planner's statistics hold samples of the rows."""
        with self.connect() as driver:
            [(now,)] = driver.execute("SELECT pg_current_xact_id()::xid::text")
            deadline = time.monotonic() + _BUSY_SECONDS
            while older := driver.execute(_OLDER_TRANSACTIONS, {"now": now}).fetchone():
                if time.monotonic() > deadline:
                    raise StoreError(f"PostgreSQL keeps it for an older transaction, in process {older[0]}. End that.")
                time.sleep(0.1)
            warnings: list[str | None] = []  # It only warns of a table that it passes over.
            driver.add_notice_handler(lambda notice: warnings.append(notice.message_primary))
            driver.execute(f"SET client_min_messages = warning; SET lock_timeout = '{_BUSY_SECONDS}s'")
            driver.execute(f"VACUUM (FULL, ANALYZE) {', '.join(tables)}")
        if warnings:
            raise StoreError(f"{warnings[0]}. Make the user of --state the owner of the database.")

    def advice(self, cause: BaseException) -> str:
        if isinstance(cause, psycopg.errors.DiskFull):
            return "Free some space on PostgreSQL's disk, and try again. Nothing that was recorded is lost."
        if isinstance(cause, psycopg.errors.InsufficientPrivilege):
            return "Make the user of --state the owner of the database."
        if isinstance(cause, psycopg.errors.LockNotAvailable):
            return "Another program keeps it locked. Try again when that has ended."
        return "Check that PostgreSQL is running, and has the user and the database of --state."

    def close(self) -> None:
        self._readers.close()
        self._writers.close()

    @contextmanager
    def _committing(self, first: str) -> Iterator[Session]:
        with self._writers.transaction(first) as session:
            yield session
            try:
                session.driver.commit()
            except psycopg.Error as error:
                if not session.driver.closed:
                    raise
                message = f"the state {self.name} did not answer a commit, so the change may or may not be recorded"
                raise CommitUnanswered(f"{message}. Look at the stack before you try again.") from error

    def _refuse_transaction_pooler(self) -> None:
        """Such a pooler moves a client between sessions, or gives two clients the same, so locks would be shared."""
        with psycopg.connect(self.conninfo, autocommit=True) as one:
            if _session_of(one) == one.info.backend_pid:  # A pooler tells its clients a process id of its own making.
                return
            with psycopg.connect(self.conninfo, autocommit=True) as other:
                seen = {(client is one, _session_of(client)) for client in (one, one, other, other) * 3}
        if not len(seen) == len({session for _, session in seen}) == 2:
            message = f"the state {self.name} is behind a pooler in transaction mode, which cannot keep a stack's lock"
            raise StoreError(f"{message}. Set PgBouncer's pool_mode to session, or give --state PostgreSQL's own port.")


def _session_of(driver: Driver) -> int:
    [(process,)] = driver.execute("SELECT pg_backend_pid()", prepare=False)
    return int(process)


class _Pool:
    """psycopg's own connects in the background, so a caller would wait out an outage and never learn its cause."""

    def __init__(self, connect: Callable[[], Driver], isolation: str, idle_seconds: int) -> None:
        self._connect = connect
        self._begin = f"BEGIN ISOLATION LEVEL {isolation}"
        self._settings = _SESSION.format(busy=_BUSY_SECONDS, idle=idle_seconds)
        self._unused = Semaphore(_CONNECTIONS_A_POOL)
        self._idle: list[Driver] = []

    @contextmanager
    def transaction(self, first: str) -> Iterator[Session]:
        """It begins with the statement `first`."""
        if not self._unused.acquire(timeout=_BUSY_SECONDS):
            raise TimeoutError(f"no connection came free in {_BUSY_SECONDS} seconds")
        idle, driver = self._idle, None
        try:
            driver = self._take(idle)
            driver.execute(f"{self._begin}; {first}", prepare=False)
            yield Session(driver)
            driver.commit()
        finally:
            if driver:
                with suppress(psycopg.Error):
                    driver.rollback()  # It does nothing after a commit.
                if idle is self._idle and driver.info.transaction_status == pq.TransactionStatus.IDLE:
                    idle.append(driver)
                else:
                    driver.close()
            self._unused.release()

    def close(self) -> None:
        idle, self._idle = self._idle, []
        for driver in idle:
            driver.close()

    def _take(self, idle: list[Driver]) -> Driver:
        with suppress(IndexError):
            while driver := idle.pop():
                try:
                    driver.execute("", prepare=False)  # PostgreSQL may have been restarted since.
                    return driver
                except psycopg.Error:
                    driver.close()
        driver = self._connect()
        driver.execute(self._settings)
        return driver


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
