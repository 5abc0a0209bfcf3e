"""The note of the last change of the key. It is not encrypted, so that whoever has the old key can be told."""

import json
from pathlib import Path
from typing import NamedTuple

from stoker.model.clock import utc_text
from stoker.store.connection import Connection
from stoker.store.tables import Dialect


class KeyChange(NamedTuple):
    time: float
    key_file: str
    """Where the new key was then, on the machine that made the change."""
    is_wiped: bool
    """Whether the rows that the old key sealed are gone from the database's files too."""

    @property
    def advice(self) -> str:
        told = f"Its key was changed at {utc_text(self.time)}, to the one in {self.key_file}."
        return f"{told} Name that with STOKER_KEY_FILE, and start Stoker again."


def last_key_change(connection: Connection, dialect: Dialect) -> KeyChange | None:
    if "key_changes" in connection.column(dialect.tables):  # Format 1 has none.
        for time, key_file, is_wiped in connection.rows("SELECT time, key_file, wiped FROM key_changes"):
            return KeyChange(time, json.loads(key_file), bool(is_wiped))
    return None


def note_key_change(connection: Connection, time: float, key_file: Path) -> None:
    connection.run("DELETE FROM key_changes")
    # As JSON, since a path need not be valid text.
    connection.execute("INSERT INTO key_changes VALUES (?, ?, 0)", (time, json.dumps(str(key_file))))
