"""Copies one stack's records to another state that has the same key."""

from stoker.model.records import Root
from stoker.store import tables
from stoker.store.connection import marks
from stoker.store.store import Store


def copy_root(source: Store, target: Store, root: Root) -> None:
    """As of one moment, and still encrypted. Its events are left out."""
    with source.database.reading() as reading, target.database.writing() as writing:
        for table in ("roots", *tables.OF_A_ROOT):
            # By name, since a migration may have left the columns in another order.
            columns = ", ".join(writing.column("SELECT name FROM pragma_table_info(?)", table))
            owner = "id" if table == "roots" else "root"
            for row in reading.rows(f"SELECT {columns} FROM {table} WHERE {owner} = ?", root.id):
                writing.execute(f"INSERT INTO {table} ({columns}) VALUES {marks(row)}", tuple(row))
