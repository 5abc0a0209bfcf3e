"""Opens the state with its key, makes or migrates it, and runs transactions on it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from stoker.store import tables
from stoker.store.backend import Backend
from stoker.store.backend import StoreError as StoreError
from stoker.store.connection import Connection
from stoker.store.key_change import last_key_change
from stoker.store.migrations import Migration, format_after
from stoker.store.migrator import Migrator
from stoker.store.sqlite import SQLite
from stoker.store.vault import Vault, ensure_key, holds_a_key


class _About(NamedTuple):
    format: int
    key_check: bytes


class _Opened(NamedTuple):
    about: _About
    vault: Vault


class Database:
    """Nothing is made until the first write."""

    def __init__(self, location: Path | str, key_file: Path, migrations: Sequence[Migration]) -> None:
        self.backend = _backend(location)
        self.key_file = key_file
        self._migrations = migrations
        self._format = format_after(migrations)
        self._opened: _Opened | None = None

    @property
    def vault(self) -> Vault:
        assert self._opened, "the vault opens with the first transaction"
        return self._opened.vault

    def exists(self) -> bool:
        if self._opened is None:
            with self.explained():
                if not self.backend.is_there():
                    return False
                with self.backend.inspecting() as connection:
                    if (found := self._open(connection)) is None:
                        return False
                self._opened = found if found.about.format == self._format else self._migrate()
        return True

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        self.exists()
        with self.explained(), self.backend.reading() as connection:
            self._check_unchanged(connection)
            yield connection

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        with self.explained():
            if not self.exists():
                self._create()
                self.exists()
            with self.backend.writing() as connection:
                self._check_unchanged(connection)
                yield connection

    def require(self) -> None:
        if not self.exists():
            raise self._absent()

    @contextmanager
    def alone(self) -> Iterator[Connection]:
        """A transaction that waits for every other writer, and keeps them out."""
        with self.explained(), self.backend.reshaping() as connection:
            self._check_unchanged(connection)
            yield connection

    @contextmanager
    def as_it_is(self) -> Iterator[tuple[Connection, Vault, bool]]:
        """One snapshot, of a state that is not migrated for it. Also gives whether it has the current format."""
        with self.explained():
            if self._is_empty():
                raise self._absent()
            with self.backend.inspecting() as connection:
                self._open(connection)  # It refuses a foreign database, which has no table to lock.
            with self.backend.reading() as connection:
                found = self._open(connection)
                assert found
                yield connection, found.vault, found.about.format == self._format

    @contextmanager
    def filling(self) -> Iterator[Connection]:
        """The transaction that makes the tables of an empty database, for the caller to put a state's rows into."""
        hint = "Name a new file or an empty database. If an earlier copy got this far, it is complete."
        occupied = StoreError(f"{self.backend.name} is not empty, and is left as it is. {hint}")
        with self.explained():
            if not self._is_empty():  # Before any lock is taken, since it may be a state that is in use.
                raise occupied
            self.backend.make()
            with self.backend.reshaping() as connection:
                if not self._make_tables(connection):
                    raise occupied
                yield connection

    def opens_with(self, key_file: Path) -> bool:
        with self.explained():
            if not holds_a_key(key_file) or self._is_empty():
                return False
            with self.backend.inspecting() as connection:
                is_a_state = "about" in connection.column(self.backend.dialect.tables)
                return is_a_state and Vault(key_file).opens(self._about(connection).key_check)

    def use_key(self, key_file: Path) -> None:
        self.key_file, self._opened = key_file, None

    def close(self) -> None:
        self.backend.close()

    @contextmanager
    def explained(self) -> Iterator[None]:
        try:
            yield
        except self.backend.errors as error:
            raise self.unusable(error) from error

    def unusable(self, cause: BaseException) -> StoreError:
        """For an error of the driver."""
        return StoreError(f"cannot use the state {self.backend.name}: {_said(cause)}. {self.backend.advice(cause)}")

    def _create(self) -> None:
        self.backend.make()
        with self.backend.reshaping() as connection:
            if not self._make_tables(connection):  # Another process has done the work.
                return
            # Only whoever makes the tables makes a key, so a second machine is told to fetch that one.
            ensure_key(self.key_file)
            connection.run("INSERT INTO about VALUES (?, ?)", self._format, Vault(self.key_file).seal(b""))

    def _make_tables(self, connection: Connection) -> bool:
        """Whether there were none."""
        if connection.column(self.backend.dialect.tables):
            return False
        for statement in tables.schema(self.backend.dialect):
            connection.run(statement)
        return True

    def _is_empty(self) -> bool:
        if not self.backend.is_there():
            return True
        with self.backend.inspecting() as connection:
            return not connection.column(self.backend.dialect.tables)

    def _migrate(self) -> _Opened | None:
        """In one transaction, so a state is never left between two formats."""
        with self.backend.reshaping() as connection:
            found = self._open(connection)
            if found is None or found.about.format == self._format:  # Another process has done the work.
                return found
            try:
                migrator = Migrator(connection, self.backend.dialect, found.vault)
                for migration in self._migrations[found.about.format - 1 :]:
                    migration(migrator)
                connection.run("UPDATE about SET format = ?", self._format)
            except Exception as error:
                message = f"cannot take the state {self.backend.name} to format {self._format}: {_said(error)}"
                hint = "It is unchanged, and the Stoker that wrote it can still use it."
                raise StoreError(f"{message}. {hint}") from error
            return _Opened(self._about(connection), found.vault)

    def _open(self, connection: Connection) -> _Opened | None:
        """None if the database is empty."""
        name, names = self.backend.name, connection.column(self.backend.dialect.tables)
        if not names:
            return None
        if "about" not in names:
            raise self._foreign()
        about = self._about(connection)
        if not self.key_file.exists():
            message = f"the key {self.key_file} is missing, and the state {name} cannot be read without it"
            hint = "Copy it from where the state was made, or name it with STOKER_KEY_FILE."
            raise StoreError(f"{message}. {self._where_the_key_is(connection) or hint}")
        vault = Vault(self.key_file)
        if not vault.opens(about.key_check):
            hint = self._where_the_key_is(connection) or "Use the key that the state was made with."
            raise StoreError(f"the key {self.key_file} does not open the state {name}. {hint}")
        return _Opened(about, vault)

    def _where_the_key_is(self, connection: Connection) -> str | None:
        change = last_key_change(connection, self.backend.dialect)
        return change.advice if change else None

    def _about(self, connection: Connection) -> _About:
        match next(iter(connection.rows("SELECT * FROM about")), None):
            case (int(found), *_) if found > self._format:
                message = f"{self.backend.name} was written by a newer Stoker (format {found})"
                raise StoreError(f"{message}, and is left as it is. Upgrade Stoker.")
            case (int(found), bytes(key_check)) if found > 0:
                return _About(found, key_check)
        raise self._foreign()

    def _check_unchanged(self, connection: Connection) -> None:
        """In every transaction, since another process may migrate the state, or change its key, while this one runs."""
        name, about = self.backend.name, self._about(connection)
        if self._opened and about == self._opened.about:
            return
        if self._opened and not self.vault.opens(about.key_check) and (hint := self._where_the_key_is(connection)):
            raise StoreError(f"the key that this process started with no longer opens the state {name}. {hint}")
        raise StoreError(f"the state {name} was replaced while Stoker ran. Start Stoker again.")

    def _absent(self) -> StoreError:
        return StoreError(f"there is no state in {self.backend.name}. Name one with --state.")

    def _foreign(self) -> StoreError:
        return StoreError(f"{self.backend.name} is not a Stoker state. Give --state a new file or an empty database.")


def _backend(location: Path | str) -> Backend:
    if isinstance(location, Path):
        return SQLite(location)
    from stoker.store.postgres import PostgreSQL

    return PostgreSQL(location)


def _said(cause: BaseException) -> str:
    return str(cause).partition("\n")[0].rstrip(".") or type(cause).__name__
