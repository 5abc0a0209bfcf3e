"""Gives a state a new key, in one transaction, and then wipes what the old key sealed from the database's files.

The digests are made again too. With the old ones, whoever has the old key could test a guess at a secret.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from msgspec import Struct

from stoker.model.errors import Failure, OperationFailed
from stoker.model.paths import last
from stoker.model.records import Copy, Input
from stoker.store import tables
from stoker.store.backend import StoreError
from stoker.store.codec import encode, parse
from stoker.store.connection import Connection
from stoker.store.damage import Reader, read_json
from stoker.store.database import Database
from stoker.store.history import revision_text
from stoker.store.key_change import last_key_change, note_key_change
from stoker.store.layout import Layout, Page, insert, layouts, pages
from stoker.store.links import is_value_term
from stoker.store.shared_values import SharedValues
from stoker.store.vault import Vault, WrongKey, durable_vault

_NAMED = tables.INPUTS, tables.REVISIONS, tables.SHARED_VALUES
"""The tables whose keys are made by `Vault.name`. Any other row may refer to those, in a column or in its record."""
_NAME_IN_A_RECORD = re.compile(rb'(?<=")[0-9a-f]{32}(?:[0-9a-f]{32})?(?=")')
_NAME_IN_A_COLUMN = re.compile(r"(\w+:)?([0-9a-f]{32}(?:[0-9a-f]{32})?)")
_TAGGED = {it.name: it.tagged for it in tables.RECORDS.values()} | {"events": {"resource": "path"}}
_NO_RECORD = b"\xff"


class Rotated(Struct, frozen=True):
    key_file: str
    records: int = 0
    """How many were sealed again. None were if the state had this key already."""
    damaged: int = 0
    """How many of them the old key did not open. They stay damaged."""


def rotate_key(database: Database, key_file: Path, now: float) -> Rotated:
    """Called again with the same file, it does what is left. From the commit on, `database` uses the new key."""
    rotated, name = Rotated(str(key_file)), database.backend.name
    if not database.opens_with(key_file):
        database.require()  # No key is made for a state that cannot be opened.
        new = durable_vault(key_file)
        with database.alone() as connection:
            rotated = Rotated(str(key_file), *_Resealing(connection, database.vault, new).run())
            connection.run("UPDATE about SET key_check = ?", new.seal(b""))
            note_key_change(connection, now, key_file)
    database.use_key(key_file)
    with database.reading() as connection:
        change = last_key_change(connection, database.backend.dialect)
    if change is None:
        raise StoreError(f"the state {name} was made with the key in {key_file}. Name a file that does not exist yet.")
    if not change.is_wiped:
        _wipe(database)
    return rotated


def _wipe(database: Database) -> None:
    try:
        with database.explained():
            database.backend.wipe(list(layouts()))
        with database.writing() as connection:
            connection.run("UPDATE key_changes SET wiped = 1")
    except StoreError as error:
        done = f"the state now needs the key in {database.key_file}, but its files still hold what the old key sealed"
        raise OperationFailed(Failure("", f"{done}: {error}", "Then run the same command again.")) from error


class _Resealing:
    """It keeps its notes in tables that last only for the transaction, so a large state takes no more memory."""

    def __init__(self, connection: Connection, old: Vault, new: Vault) -> None:
        self._connection, self._old, self._new = connection, old, new
        self._values = SharedValues()
        self._records = self._damaged = 0

    def run(self) -> tuple[int, int]:
        """Returns the numbers of records, and of damaged ones."""
        run = self._connection.run
        run("CREATE TABLE new_names (place VARCHAR NOT NULL PRIMARY KEY, name VARCHAR NOT NULL)")
        for named in _NAMED:
            for page in pages(self._connection, layouts()[named.name]):
                names = [it for row in page for it in self._names_of(named, row)]
                self._connection.run_on("INSERT INTO new_names VALUES {rows} ON CONFLICT DO NOTHING", names)
        for table in layouts().values():
            if table.is_sealed or "root" in table.columns:
                self._rewrite(table)
        run("DROP TABLE new_names")
        return self._records, self._damaged

    def _names_of(self, table: tables.Table, row: dict[str, Any]) -> Iterator[tuple[str, str]]:
        """Each old name with its root, and the new one. The last is for a row that no text leads to: a damaged one."""
        root, key, texts = row["root"], row["key"], []
        if table is tables.SHARED_VALUES:
            texts = [plain] if (plain := self._unseal(row["body"])) else []
        elif wanted := Reader(self._connection, self._old, self._values).read(root, Input, row["body"]):
            texts = [encode(wanted), revision_text(wanted)]
        for text in texts:
            yield f"{root} {self._old.name(text)[: len(key)]}", self._new.name(text)[: len(key)]
        yield f"{root} {key}", self._new.name(key.encode())[: len(key)]

    def _rewrite(self, table: Layout) -> None:
        """From a copy of the table, since a row whose key changes in place would be met twice."""
        run, former = self._connection.run, table._replace(name=f"former_{table.name}")
        run(f"CREATE TABLE {former.name} AS SELECT * FROM {table.name}")
        run(f"CREATE UNIQUE INDEX {former.name}_key ON {former.name} ({', '.join(table.key)})")
        run(f"DELETE FROM {table.name}")
        for page in pages(self._connection, former):
            # Only the engine knows a copy's terms. As after a migration, its tree's next operation stores them again.
            kept = [row for row in page if is_value_term(row["term"])] if table.name == "links" else page
            self._reseal(table, kept)
            insert(self._connection, table, kept)
        run(f"DROP TABLE {former.name}")

    def _reseal(self, table: Layout, page: Page) -> None:
        plains = [self._unseal(row["body"]) if table.is_sealed else None for row in page]
        places = {it for row, plain in zip(page, plains, strict=True) for it in _places(table, row, plain or b"")}
        query = "SELECT place, name FROM new_names WHERE place IN ({rows})"
        names = {row[0]: row[1] for row in self._connection.rows_for(query, places)}
        for row, plain in zip(page, plains, strict=True):
            plain = _rename(table, row, plain, names)
            if table.is_sealed:
                self._seal(table, row, plain)

    def _seal(self, table: Layout, row: dict[str, Any], plain: bytes | None) -> None:
        if tagged := _TAGGED.get(table.name):
            fields = read_json(self._old, row["body"]) or {}
            for column, field in tagged.items():
                text = str(fields.get(field) or "")
                row[column] = self._new.tag(last(text) if table.name == "events" else text)
        if table.name == tables.RECORDS[Copy].name:
            row["at_rest"] = None
        self._records += 1
        if plain is None:  # The old key would still reveal most of it, so it is sealed as it is.
            self._damaged += 1
            plain = _NO_RECORD + (row["body"] if isinstance(row["body"], bytes) else b"")
        elif table.name == "roots" and row["epoch"]:
            plain = _with_next_epoch(row, plain)
        row["body"] = self._new.seal(plain)

    def _unseal(self, body: bytes) -> bytes | None:
        try:
            return self._old.unseal(body)
        except (WrongKey, TypeError):
            return None


def _places(table: Layout, row: dict[str, Any], plain: bytes) -> Iterator[str]:
    """Of whatever in the row looks like a name."""
    root = table.root_of(row)
    yield from (f"{root} {found[2]}" for _, found in _names_in_columns(row))
    yield from (f"{root} {name.decode()}" for name in _NAME_IN_A_RECORD.findall(plain))


def _rename(table: Layout, row: dict[str, Any], plain: bytes | None, names: dict[str, str]) -> bytes | None:
    """Changes the row's columns, and returns its record."""
    root = table.root_of(row)

    def renamed(name: str) -> str:
        return names.get(f"{root} {name}", name)

    row.update({column: (found[1] or "") + renamed(found[2]) for column, found in _names_in_columns(row)})
    if plain is None or table.name == tables.SHARED_VALUES.name:
        return plain
    return _NAME_IN_A_RECORD.sub(lambda found: renamed(found[0].decode()).encode(), plain)


def _names_in_columns(row: dict[str, Any]) -> Iterator[tuple[str, re.Match[str]]]:
    """A link has its table's name in front."""
    for column, value in row.items():
        if isinstance(value, str) and (found := _NAME_IN_A_COLUMN.fullmatch(value)):
            yield column, found


def _with_next_epoch(row: dict[str, Any], plain: bytes) -> bytes:
    """A plan that was made before has the old names in it. This makes it stale."""
    try:
        plain = encode({**parse(plain), "epoch": row["epoch"] + 1})
    except (ValueError, TypeError):
        return plain
    row["epoch"] += 1
    return plain
