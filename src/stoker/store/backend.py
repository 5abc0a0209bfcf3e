"""What the store needs of a kind of database."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Protocol

from stoker.model.errors import StokerError
from stoker.store.connection import Connection
from stoker.store.tables import Dialect


class StoreError(StokerError):
    """The state cannot be read or written."""


class Overtaken(StoreError):
    """Another process has taken the root since it was read."""


class CommitUnanswered(StoreError):
    """The connection broke during a commit, which may have landed. Nothing that it relies on may be undone."""


class Backend(Protocol):
    dialect: Dialect
    errors: tuple[type[Exception], ...]
    """Those of its driver, and of the system."""

    @property
    def name(self) -> str:
        """For messages. It holds no password."""

    def is_there(self) -> bool:
        """Whether it can be looked into without making anything."""

    def is_away(self) -> bool:
        """Whether its server takes no connections, as during a restart."""

    def make(self) -> None:
        """Makes what an empty state needs before its first transaction."""

    def reading(self) -> AbstractContextManager[Connection]:
        """One snapshot. No migration runs while it lasts. Readers are few, so one must not wait for another."""

    def writing(self) -> AbstractContextManager[Connection]:
        """No migration runs while it lasts, but other writers may."""

    def inspecting(self) -> AbstractContextManager[Connection]:
        """For reading a database that may have no tables."""

    def reshaping(self) -> AbstractContextManager[Connection]:
        """For making or migrating the tables, alone."""

    def last_number(self, connection: Connection, table: str) -> int:
        """The highest that the table's counter has given, or 0."""

    def set_last_number(self, connection: Connection, table: str, number: int) -> None: ...

    def corruption(self, connection: Connection) -> list[str]:
        """What the database itself finds wrong with its files."""

    def wipe(self, tables: Sequence[str]) -> None:
        """Rewrites the tables' files, so that no row which was changed or deleted is left in them."""

    def advice(self, cause: BaseException) -> str:
        """The next step after an error of the driver."""

    def close(self) -> None: ...
