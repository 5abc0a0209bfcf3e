"""A state in one SQLite file, which has one writer at a time."""

import sqlite3
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from stoker.store.backend import StoreError
from stoker.store.connection import Connection
from stoker.store.tables import Dialect

_BUSY_SECONDS = 60
_MOST_READERS = 8
"""SQLite keeps a descriptor for each connection that was ever open at one time, and thousands of jobs may wake."""

_NO_SPACE = "Free some space on its disk, and try again. Nothing that was recorded is lost."
_NO_ACCESS = "Let this user write to the file and its folder, or give --state another path."
_ADVICE = {
    sqlite3.SQLITE_FULL: _NO_SPACE,
    sqlite3.SQLITE_IOERR: f"Its disk may be full. {_NO_SPACE}",
    sqlite3.SQLITE_READONLY: _NO_ACCESS,
    sqlite3.SQLITE_CANTOPEN: _NO_ACCESS,
    sqlite3.SQLITE_BUSY: "Another program keeps it locked. End that, and try again.",
    sqlite3.SQLITE_CORRUPT: "Restore it from a backup.",
    sqlite3.SQLITE_NOTADB: "Give --state another path, or restore the state from a backup.",
}


class SQLite:
    dialect = Dialect(
        name="VARCHAR",
        blob="BLOB",
        counter="INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT",
        for_update="",
        tables="SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT GLOB 'sqlite_*'",
    )
    errors: tuple[type[Exception], ...] = (sqlite3.Error, OSError)

    def __init__(self, path: Path) -> None:
        self.name = str(path)
        self._path = path
        self._idle: list[sqlite3.Connection] = []
        self._writer = threading.Lock()  # SQLite's own wait for its lock sleeps, and serves nobody in turn.
        self._readers = threading.Semaphore(_MOST_READERS)

    def is_there(self) -> bool:
        return self._path.exists()

    def is_away(self) -> bool:
        return False

    def make(self) -> None:
        self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not self._path.exists():  # Opening and closing the file would drop this process's locks on it.
            self._path.touch(mode=0o600)
        deadline = time.monotonic() + _BUSY_SECONDS
        # SQLite does not wait for its lock here, and another process may be making the same file.
        while True:
            try:
                with closing(self._connect()) as connection:
                    connection.execute("PRAGMA journal_mode = WAL")
                return
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise
                time.sleep(0.01)

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        if not self._readers.acquire(timeout=_BUSY_SECONDS):
            raise TimeoutError(f"no connection came free in {_BUSY_SECONDS} seconds")
        try:
            with self._transaction(lambda driver: driver.execute("BEGIN")) as connection:
                yield connection
        finally:
            self._readers.release()

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        with self._writer, self._transaction(_begin_writing) as connection:
            yield connection

    inspecting = reading
    reshaping = writing

    def last_number(self, connection: Connection, table: str) -> int:
        return int(max(connection.column("SELECT seq FROM sqlite_sequence WHERE name = ?", table), default=0))

    def set_last_number(self, connection: Connection, table: str, number: int) -> None:
        connection.run("DELETE FROM sqlite_sequence WHERE name = ?", table)
        connection.run("INSERT INTO sqlite_sequence VALUES (?, ?)", table, number)

    def corruption(self, connection: Connection) -> list[str]:
        return [it for it in connection.column("PRAGMA integrity_check(10)") if it != "ok"]

    def wipe(self, tables: Sequence[str]) -> None:
        with closing(self._connect()) as driver:
            driver.execute("VACUUM")
            [(is_busy, _, _)] = driver.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        if is_busy:
            raise StoreError(f"another program keeps reading {self.name}. End that.")

    def advice(self, cause: BaseException) -> str:
        primary_code = getattr(cause, "sqlite_errorcode", 0) & 0xFF
        return _ADVICE.get(primary_code, "Check --state, and that its disk has space and can be written to.")

    def close(self) -> None:
        idle, self._idle = self._idle, []
        for driver in idle:
            driver.close()

    def _connect(self) -> sqlite3.Connection:
        connection = sqlite3.connect(self._path, timeout=_BUSY_SECONDS, isolation_level=None, check_same_thread=False)
        connection.execute("PRAGMA synchronous = FULL")
        return connection

    @contextmanager
    def _transaction(self, begin: Callable[[sqlite3.Connection], object]) -> Iterator[Connection]:
        idle = self._idle
        try:
            driver = idle.pop()
        except IndexError:
            driver = self._connect()
        try:
            with driver:
                begin(driver)
                yield Connection(driver.execute)
        finally:
            if driver.in_transaction or idle is not self._idle:
                driver.close()
            else:
                idle.append(driver)


def _begin_writing(driver: sqlite3.Connection) -> None:
    """SQLite's own wait sleeps ever longer, up to 100 ms, during which the other process has often finished."""
    deadline = time.monotonic() + _BUSY_SECONDS
    driver.execute("PRAGMA busy_timeout = 1")
    try:
        while True:
            try:
                driver.execute("BEGIN IMMEDIATE")
                return
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise
    finally:
        driver.execute(f"PRAGMA busy_timeout = {_BUSY_SECONDS * 1000}")
