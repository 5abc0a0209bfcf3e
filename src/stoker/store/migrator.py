"""What a migration works with."""

import json
from collections.abc import Callable
from typing import Any

from stoker.store.codec import encode
from stoker.store.connection import Connection, Row, marks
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

    def rewrite(self, table: str, change: Callable[[dict[str, Any]], dict[str, Any]]) -> None:
        """Changes every sealed record of a table, as JSON. A field that has its default is absent."""
        key = "id" if table in ("roots", "events") else "root, key"
        last: Row = ()
        while rows := self._page(table, key, last):
            for body, *last in rows:
                changed = self._vault.seal(encode(change(json.loads(self._vault.unseal(body)))))
                self._connection.execute(f"UPDATE {table} SET body = ? WHERE ({key}) = {marks(last)}", (changed, *last))

    def _page(self, table: str, key: str, after: Row) -> list[Row]:
        where = f"WHERE ({key}) > {marks(after)}" if after else ""
        query = f"SELECT body, {key} FROM {table} {where} ORDER BY {key} LIMIT {_ROWS_A_READ}"
        return list(self._connection.execute(query, tuple(after)))
