"""When each watched stack is due, and which process has claimed it. Nothing here decrypts a record.

A claim moves the due time a little ahead, and its holder keeps doing so. If the holder dies, the stack falls due again.
"""

from collections.abc import Collection

from stoker.store.connection import Connection
from stoker.store.store import Store


def due(store: Store, now: float) -> list[str]:
    """The roots' ids, longest overdue first."""
    with store.database.reading() as connection:
        return connection.column("SELECT root FROM watches WHERE due <= ? ORDER BY due", now)


def claim(store: Store, roots: Collection[str], holder: str, now: float, until: float) -> list[str]:
    """Returns those that were still due."""
    statement = "UPDATE watches SET holder = ?, due = ? WHERE due <= ? AND root IN ({rows}) RETURNING root"
    with store.database.writing() as connection:
        return [root for (root,) in connection.rows_for(statement, roots, holder, until, now)]


def postpone(store: Store, roots: Collection[str], holder: str, until: float) -> None:
    """Those that the holder still has."""
    statement = "UPDATE watches SET due = ? WHERE holder = ? AND root IN ({rows}) RETURNING root"
    with store.database.writing() as connection:
        connection.rows_for(statement, roots, until, holder)


def release(connection: Connection, root: str, holder: str, due_at: float) -> bool:
    """Returns whether the holder still had it."""
    statement = "UPDATE watches SET holder = NULL, due = ? WHERE root = ? AND holder = ?"
    return bool(connection.run(statement, due_at, root, holder).rowcount)


def schedule(connection: Connection, root: str, due_at: float) -> None:
    """It ends any claim, so a step that has begun stores no heal."""
    connection.run("UPDATE watches SET holder = NULL, due = ? WHERE root = ?", due_at, root)
