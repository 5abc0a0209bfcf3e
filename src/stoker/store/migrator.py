"""What a migration works with."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from stoker.store.codec import encode
from stoker.store.connection import Connection, Row, marks
from stoker.store.damage import read_json
from stoker.store.tables import Dialect
from stoker.store.vault import Vault

_ROWS_A_READ = 500


class Migrator:
    """A migration uses neither the tables' declarations nor the records' classes, since later formats change those."""

    def __init__(self, connection: Connection, dialect: Dialect, vault: Vault) -> None:
        self.dialect = dialect
        self._connection = connection
        self._vault = vault

    def run(self, statement: str, *values: object) -> None:
        """A `?` stands for each value."""
        self._connection.run(statement, *values)

    def run_for(self, statement: str, items: Iterable[object], *values: object) -> None:
        """`{rows}` stands for the items, after the other values."""
        self._connection.run_on(statement, [(it,) for it in items], *values)

    def seal(self, record: dict[str, Any]) -> bytes:
        """The value of a row's `body`."""
        return self._vault.seal(encode(record))

    def tag(self, text: str) -> str:
        """The value of a column that holds a digest."""
        return self._vault.tag(text)

    def rewrite(self, table: str, change: Callable[[dict[str, Any]], dict[str, Any]]) -> list[Row]:
        """Changes every sealed record of a table, as JSON. A field that has its default is absent, and a
        large value may be: see `store/shared_values.py`.

        A damaged record is left as it is, so that the other stacks stay usable. Returns the keys of those.
        """
        key = "id" if table in ("roots", "events") else "root, key"
        damaged: list[Row] = []
        for row_key, record in self._read(table, key):
            if record:
                statement = f"UPDATE {table} SET body = ? WHERE ({key}) = {marks(row_key)}"
                self._connection.execute(statement, (self.seal(change(record)), *row_key))
            else:
                damaged.append(row_key)
        return damaged

    def records(self, table: str) -> Iterator[tuple[str, dict[str, Any]]]:
        """Those that can be read, each with its root's id."""
        return ((root, record) for (root, _), record in self._read(table, "root, key") if record)

    def keys(self, table: str, root: str) -> list[str]:
        return self._connection.column(f"SELECT key FROM {table} WHERE root = ? ORDER BY key", root)

    def all_events(self) -> Iterator[tuple[int, dict[str, Any]]]:
        """Those that can be read, each with its number."""
        return ((number, event) for (number,), event in self._read("events", "id") if event)

    def events(self, stack: str) -> Iterator[dict[str, Any]]:
        """Those of the stack itself that can be read, newest first."""
        rows = self._connection.rows("SELECT body FROM events WHERE stack = ? ORDER BY id DESC", stack)
        events = (read_json(self._vault, body) for (body,) in rows)
        return (event for event in events if event and not event.get("path"))

    def _read(self, table: str, key: str) -> Iterator[tuple[Row, dict[str, Any] | None]]:
        last: Row = ()
        while rows := self._page(table, key, last):
            for body, *last in rows:
                yield last, read_json(self._vault, body)

    def _page(self, table: str, key: str, after: Row) -> list[Row]:
        where = f"WHERE ({key}) > {marks(after)}" if after else ""
        query = f"SELECT body, {key} FROM {table} {where} ORDER BY {key} LIMIT {_ROWS_A_READ}"
        return list(self._connection.execute(query, tuple(after)))
