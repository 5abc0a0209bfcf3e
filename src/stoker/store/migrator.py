"""What a migration works with. Importing this module is slow."""

import json
from collections.abc import Callable
from typing import Any

from alembic.migration import MigrationContext
from alembic.operations import Operations
from sqlalchemy import Connection, MetaData, Table, bindparam, select, text, tuple_

from stoker.store.codec import encode
from stoker.store.vault import Vault

_ROWS_A_READ = 500


class Migrator:
    """Neither `tables` nor the records' classes are for it, since those move on."""

    def __init__(self, connection: Connection, vault: Vault) -> None:
        self.op = Operations(MigrationContext.configure(connection))
        self._connection = connection
        self._vault = vault

    def run(self, statement: str, **values: object) -> None:
        self._connection.execute(text(statement), values)

    def rewrite(self, name: str, change: Callable[[dict[str, Any]], dict[str, Any]]) -> None:
        """Changes every sealed record of a table, as JSON. A field that has its default is absent."""
        table = Table(name, MetaData(), autoload_with=self._connection)
        key = list(table.primary_key)
        page = first = select(table.c.body, *key).order_by(*key).limit(_ROWS_A_READ)
        update = table.update().where(*(column == bindparam(f"old_{column.name}") for column in key))
        while rows := self._connection.execute(page).all():
            changed = [
                {
                    "body": self._vault.seal(encode(change(json.loads(self._vault.unseal(row.body))))),
                    **{f"old_{column.name}": row._mapping[column] for column in key},
                }
                for row in rows
            ]
            self._connection.execute(update, changed)
            page = first.where(tuple_(*key) > tuple(rows[-1][1:]))
