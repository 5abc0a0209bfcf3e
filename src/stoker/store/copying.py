"""Copies a whole state, or one stack's records, to another database. The copy has the same key."""

from collections.abc import Generator
from contextlib import closing

from stoker.model.records import Root
from stoker.store import tables
from stoker.store.connection import marks
from stoker.store.database import Database
from stoker.store.layout import Layout, Page, insert, layouts, pages
from stoker.store.store import Store


def copy_state(source: Database, target: Database) -> int:
    """As of one moment, and in one commit, so the target is whole or still empty. Returns the number of rows."""
    source.require()
    rows = 0
    with target.filling() as writing, closing(_contents(source)) as contents:
        for table, page, last_number in contents:
            insert(writing, table, page)
            rows += len(page)
            if last_number:
                target.backend.set_last_number(writing, table.name, last_number)
    return rows


def _contents(source: Database) -> Generator[tuple[Layout, Page, int], None, None]:
    """A generator, so that an error of the target is not put down to the source. A counter follows its table's rows."""
    with source.reading() as reading:
        for table in layouts().values():
            for page in pages(reading, table):
                yield table, page, 0
            if table.is_counted:
                yield table, [], source.backend.last_number(reading, table.name)


def copy_root(source: Store, target: Store, root: Root) -> None:
    """As of one moment, and still encrypted. Its events are left out."""
    with source.database.reading() as reading, target.database.writing() as writing:
        for table in ("roots", *tables.OF_A_ROOT):
            # By name, since a migration may have left the columns in another order.
            columns = ", ".join(writing.column("SELECT name FROM pragma_table_info(?)", table))
            owner = "id" if table == "roots" else "root"
            for row in reading.rows(f"SELECT {columns} FROM {table} WHERE {owner} = ?", root.id):
                writing.execute(f"INSERT INTO {table} ({columns}) VALUES {marks(row)}", tuple(row))
