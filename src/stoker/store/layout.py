"""Whole tables, read and written a page at a time. What tables there are is worked out from their declarations."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import cache
from itertools import chain
from typing import Any, NamedTuple, TypeAlias

from stoker.model.limits import MIB
from stoker.store import tables
from stoker.store.connection import Connection, marks
from stoker.store.sqlite import SQLite

Page: TypeAlias = list[dict[str, Any]]

_ROWS_A_PAGE = 250
_BYTES_A_PAGE = MIB


class Layout(NamedTuple):
    name: str
    columns: tuple[str, ...]
    key: tuple[str, ...]
    is_counted: bool
    """Its key is a counter, which must never give a number twice."""

    @property
    def is_sealed(self) -> bool:
        return "body" in self.columns

    def root_of(self, row: dict[str, Any]) -> str:
        """Empty for a row that belongs to no root."""
        return str(row.get("id" if self.name == "roots" else "root", ""))


@cache
def layouts() -> dict[str, Layout]:
    """Of every table of the current format, by name."""
    with closing(sqlite3.connect(":memory:")) as empty:
        for statement in tables.schema(SQLite.dialect):
            empty.execute(statement)
        return {name: _layout(empty, name) for (name,) in empty.execute(SQLite.dialect.tables).fetchall()}


def _layout(empty: sqlite3.Connection, name: str) -> Layout:
    places = dict(empty.execute("SELECT name, pk FROM pragma_table_info(?)", [name]))
    [(statement,)] = empty.execute("SELECT sql FROM sqlite_master WHERE name = ?", [name])
    key = sorted(filter(places.get, places), key=places.__getitem__)
    return Layout(name, tuple(places), tuple(key), SQLite.dialect.counter in statement)


def pages(connection: Connection, table: Layout) -> Iterator[Page]:
    """In the order of their keys. A page of large rows is short."""
    key, size = ", ".join(table.key), "length(body)" if table.is_sealed else "0"
    after: Sequence[Any] = ()
    while True:
        where = f"WHERE ({key}) > {marks(after)}" if after else ""
        rest = f"FROM {table.name} {where} ORDER BY {key} LIMIT"
        count = total = 0
        for (length,) in list(connection.execute(f"SELECT {size} {rest} {_ROWS_A_PAGE}", tuple(after))):
            if total < _BYTES_A_PAGE:
                count, total = count + 1, total + length
        if not count:
            return
        rows = connection.execute(f"SELECT {', '.join(table.columns)} {rest} {count}", tuple(after))
        page = [dict(zip(table.columns, row, strict=True)) for row in rows]
        after = [page[-1][name] for name in table.key]
        yield page


def insert(connection: Connection, table: Layout, page: Page) -> None:
    """The values are stored exactly as they are given."""
    if page:
        values = tuple(chain.from_iterable([row[name] for name in table.columns] for row in page))
        rows = ", ".join([marks(table.columns)] * len(page))
        connection.execute(f"INSERT INTO {table.name} ({', '.join(table.columns)}) VALUES {rows}", values)
