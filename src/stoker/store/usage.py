"""What a project uses, for its limits. A request reserves the size that its tree is about to have."""

from zlib import crc32

from stoker.model.records import Root
from stoker.store.store import Store
from stoker.store.transaction import Transaction

_PROJECT_LOCKS = 0x53544B50
_SIZES = """
    SELECT (SELECT count(*) FROM copies WHERE root = roots.id),
           (SELECT max(reserved) FROM requests WHERE root = roots.id)
    FROM roots WHERE project = ? AND name IS NOT NULL AND id != ?
"""


class ProjectUsage:
    """Whoever has one holds the project's lock until the transaction ends, so two cannot take the same room."""

    def __init__(self, store: Store, rows: Transaction, root: Root) -> None:
        self._connection = rows.connection
        self._root = root
        if store.database.backend.dialect.for_update:  # SQLite has one writer at a time.
            number = crc32(root.project.encode()) >> 1
            self._connection.run(f"SELECT pg_advisory_xact_lock({_PROJECT_LOCKS}, {number})")

    def other_stacks(self) -> int:
        query = "SELECT count(*) FROM roots WHERE project = ? AND name IS NOT NULL AND epoch > 0 AND id != ?"
        return int(self._connection.column(query, self._root.project, self._root.id)[0])

    def other_resources(self) -> int:
        return sum(max(it[0], it[1] or 0) for it in self._connection.rows(_SIZES, self._root.project, self._root.id))

    def reserve(self, request: str, size: int) -> None:
        """It ends with the request."""
        self._connection.run(
            "UPDATE requests SET reserved = ? WHERE root = ? AND key = ?", size, self._root.id, request
        )
