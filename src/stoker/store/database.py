"""Opens the state with its key, makes or migrates it, and runs transactions on it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from stoker.store import tables
from stoker.store.backend import Backend
from stoker.store.backend import StoreError as StoreError
from stoker.store.connection import Connection
from stoker.store.migrations import Migration, format_after
from stoker.store.migrator import Migrator
from stoker.store.sqlite import SQLite
from stoker.store.vault import Vault, WrongKey, ensure_key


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
            if connection.column(self.backend.dialect.tables):  # Another process has done the work.
                return
            for statement in tables.schema(self.backend.dialect):
                connection.run(statement)
            # Only whoever makes the tables makes a key, so a second machine is told to fetch that one.
            ensure_key(self.key_file)
            connection.run("INSERT INTO about VALUES (?, ?)", self._format, Vault(self.key_file).seal(b""))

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
            raise StoreError(f"{message}. Copy it from where the state was made, or name it with STOKER_KEY_FILE.")
        vault = Vault(self.key_file)
        try:
            vault.unseal(about.key_check)
        except WrongKey:
            message = f"the key {self.key_file} does not open the state {name}"
            raise StoreError(f"{message}. Use the key that the state was made with.") from None
        return _Opened(about, vault)

    def _about(self, connection: Connection) -> _About:
        match next(iter(connection.rows("SELECT * FROM about")), None):
            case (int(found), *_) if found > self._format:
                message = f"{self.backend.name} was written by a newer Stoker (format {found})"
                raise StoreError(f"{message}, and is left as it is. Upgrade Stoker.")
            case (int(found), bytes(key_check)) if found > 0:
                return _About(found, key_check)
        raise self._foreign()

    def _check_unchanged(self, connection: Connection) -> None:
        """In every transaction, since a newer Stoker may migrate the state while this one runs."""
        if self._opened is None or self._about(connection) != self._opened.about:
            raise StoreError(f"the state {self.backend.name} was replaced while Stoker ran. Start Stoker again.")

    def _foreign(self) -> StoreError:
        return StoreError(f"{self.backend.name} is not a Stoker state. Give --state a new file or an empty database.")


def _backend(location: Path | str) -> Backend:
    if isinstance(location, Path):
        return SQLite(location)
    from stoker.store.postgres import PostgreSQL

    return PostgreSQL(location)


def _said(cause: BaseException) -> str:
    return str(cause).partition("\n")[0].rstrip(".") or type(cause).__name__
